// The E-step, for a sparse matrix X of counts with a row for each unit:
//
//   scores = X log(theta), posteriors = softmax(scores), sums = X' posteriors.
//
// The two products run with clusters in the lanes. The softmax runs with rows in the lanes, where
// it needs no sums across lanes and wastes none on padding. Both products gather, the second from
// a transposed copy of X: adding into a table at random costs three times as much as reading one.
#include "chains/kernels.hpp"
#include "simd/math.hpp"
#include "simd/strips.hpp"
#include "simd/transpose.hpp"

namespace trailmix::chains::TRAILMIX_ISA {
namespace {

using namespace simd::TRAILMIX_ISA;
using Wide = Vec<double>;
constexpr int kRows = kLanes<double>;  // rows in flight

// One strip of the lines of kRows rows.
template <class Strip>
struct Registers {
  using V = typename Strip::V;
  V at[kRows][Strip::count];

  // Calls work(row, lane offset, vector).
  template <class Work>
  void each(const Work& work) {
    unrolled<kRows>([&](int r) {
      unrolled<Strip::count>([&](int s) { work(r, s * Strip::width, at[r][s]); });
    });
  }

  // To and from a batch that is laid out [cluster][row].
  void store_transposed(double* batch) const {
    unrolled<Strip::count>([&](int s) {
      Wide square[kRows];
      unrolled<kRows>([&](int r) { square[r] = resize<kRows>(at[r][s]); });
      transpose(square);
      unrolled<Strip::width>(
          [&](int k) { store(batch + (s * Strip::width + k) * kBatch, square[k]); });
    });
  }
  void load_transposed(const double* batch) {
    unrolled<Strip::count>([&](int s) {
      Wide square[kRows] = {};
      unrolled<Strip::width>(
          [&](int k) { square[k] = load<Wide>(batch + (s * Strip::width + k) * kBatch); });
      transpose(square);
      unrolled<kRows>([&](int r) { at[r][s] = resize<Strip::width>(square[r]); });
    });
  }
};

// Adds the held's rows, times the table, to the held.
template <class Strip>
void gather(const BlockRange& rows, Index row, const double* table, Index stride,
            Registers<Strip>& held) {
  using V = typename Strip::V;
  constexpr int kAhead = 64 * kBlock;  // entries to prefetch ahead, about a memory latency's worth
  const Block block = rows.blocks[row / kBlock];
  const std::uint32_t* columns = rows.columns + block.first_column + row % kBlock;
  const double* counts = rows.counts + block.first_count + row % kBlock;
  const auto add = [&](int r, double count) {
    const double* line = table + columns[r] * stride;
    unrolled<Strip::count>(
        [&](int s) { held.at[r][s] += count * load<V>(line + s * Strip::width); });
  };
  const std::uint32_t* end = columns + kBlock * block.n_entries;
  for (const auto* plain = columns + kBlock * block.n_counted; columns != plain;
       columns += kBlock, counts += kBlock) {
    __builtin_prefetch(columns + kAhead);
    __builtin_prefetch(counts + kAhead / 2);
    unrolled<kRows>([&](int r) { add(r, counts[r]); });
  }
  for (; columns != end; columns += kBlock) {
    __builtin_prefetch(columns + kAhead);
    unrolled<kRows>([&](int r) { add(r, 1.0); });
  }
}

// Scores become posteriors times `weights`. Returns the log of their normaliser.
Wide softmax_columns(double* batch, int n_clusters, Wide weights) {
  Wide top = load<Wide>(batch);
  for (int k = 1; k < n_clusters; ++k) top = max(top, load<Wide>(batch + k * kBatch));
  Wide sum{};
  for (int k = 0; k < n_clusters; ++k) {
    const Wide odds = exp_negative(load<Wide>(batch + k * kBatch) - top);
    store(batch + k * kBatch, odds);
    sum += odds;
  }
  const Wide scale = weights / sum;
  for (int k = 0; k < n_clusters; ++k) {
    store(batch + k * kBatch, load<Wide>(batch + k * kBatch) * scale);
  }
  return top + log(sum);
}

// Each phase is a function of its own, to have the registers to itself.
template <class Strip>
[[gnu::flatten, gnu::noinline]] void score(const BlockRange rows, Index first, Index n,
                                           const double* table, const double* log_weights,
                                           Index stride, double* batch) {
  using V = typename Strip::V;
  for (Index r = 0; r < n; r += kRows) {
    Registers<Strip> held;
    held.each([&](int, int k, V& sum) { sum = load<V>(log_weights + k); });
    gather(rows, first + r, table, stride, held);
    held.store_transposed(batch + r);
  }
}

template <class Strip>
[[gnu::flatten, gnu::noinline]] void unpack(const double* batch, Index n, Index stride,
                                            double* posteriors, double* sizes) {
  using V = typename Strip::V;
  V sum[Strip::count] = {};
  for (Index r = 0; r < n; r += kRows) {
    Registers<Strip> held;
    held.load_transposed(batch + r);
    held.each(
        [&](int i, int k, V& posterior) { store(posteriors + (r + i) * stride + k, posterior); });
    unrolled<Strip::count>([&](int s) {
      V part = held.at[0][s];
      unrolled<kRows - 1>([&](int i) { part += held.at[i + 1][s]; });
      sum[s] += part;
    });
  }
  unrolled<Strip::count>(
      [&](int s) { store(sizes + s * Strip::width, load<V>(sizes + s * Strip::width) + sum[s]); });
}

double expect(BlockRange rows, Pass pass, int n_clusters) {
  const Index stride = padded_width(n_clusters);
  Wide log_likelihood{};
  for (Index first = rows.begin * kBlock; first < rows.end * kBlock; first += kBatch) {
    const Index n = min(kBatch, rows.end * kBlock - first);
    for_each_strip(n_clusters, [&]<class Strip>(Strip, int lane) {
      score<Strip>(rows, first, n, pass.table + lane, pass.log_weights + lane, stride,
                   pass.scratch + lane * kBatch);
    });
    for (Index r = 0; r < n; r += kRows) {
      const Wide weights = load<Wide>(pass.weights + first + r);
      log_likelihood += weights * softmax_columns(pass.scratch + r, n_clusters, weights);
      for (Index k = n_clusters; k < stride; ++k) store(pass.scratch + k * kBatch + r, Wide{});
    }
    for_each_strip(n_clusters, [&]<class Strip>(Strip, int lane) {
      unpack<Strip>(pass.scratch + lane * kBatch, n, stride, pass.posteriors + lane,
                    pass.sizes + lane);
    });
    pass.posteriors += n * stride;
  }
  double total = 0;
  unrolled<kRows>([&](int r) { total += log_likelihood[r]; });
  return total;
}

template <class Strip>
[[gnu::flatten, gnu::noinline]] void multiply_strip(const BlockRange rows, const double* table,
                                                    const Code* out_lines, double* out, bool add,
                                                    Index stride) {
  using V = typename Strip::V;
  for (Index r = rows.begin * kBlock; r < rows.end * kBlock; r += kRows) {
    Registers<Strip> held{};
    gather(rows, r, table, stride, held);
    held.each([&](int i, int k, V sum) {
      if (out_lines[r + i] < 0) return;
      double* line = out + out_lines[r + i] * stride + k;
      store(line, add ? load<V>(line) + sum : sum);
    });
  }
}

void multiply(BlockRange rows, const double* table, const Code* out_lines, double* out, bool add,
              int n_clusters) {
  for_each_strip(n_clusters, [&]<class Strip>(Strip, int lane) {
    multiply_strip<Strip>(rows, table + lane, out_lines, out + lane, add, padded_width(n_clusters));
  });
}

[[gnu::flatten]] void softmax(const double* scores, Index n, int n_clusters, double* scratch,
                              double* posteriors, double* totals) {
  const Index stride = padded_width(n_clusters);
  for (Index r = 0; r < n; r += kRows) {
    for_each_strip(n_clusters, [&]<class Strip>(Strip, int lane) {
      using V = typename Strip::V;
      Registers<Strip> held;
      held.each([&](int i, int k, V& v) { v = load<V>(scores + (r + i) * stride + lane + k); });
      held.store_transposed(scratch + lane * kBatch + r);
    });
    const Wide total = softmax_columns(scratch + r, n_clusters, broadcast<Wide>(1.0));
    for (int i = 0; i < kRows && r + i < n; ++i) totals[r + i] = total[i];
  }
  if (posteriors == nullptr) return;
  for (Index r = 0; r < n; ++r) {
    for (int k = 0; k < n_clusters; ++k) posteriors[r * n_clusters + k] = scratch[k * kBatch + r];
  }
}

}  // namespace

const PassKernels pass_kernels{expect, multiply, softmax};

}  // namespace trailmix::chains::TRAILMIX_ISA
