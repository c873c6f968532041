// The E-step: scores = X log(theta), posteriors = softmax(scores), sums = X' posteriors.
//
// The two products run with clusters in the lanes. The softmax runs with rows in the lanes, where
// it needs no sums across lanes and wastes none on padding.
#include "mixture/kernels.hpp"
#include "simd/math.hpp"
#include "simd/strips.hpp"
#include "simd/transpose.hpp"

namespace trailmix::mixture::TRAILMIX_ISA {
namespace {

using namespace simd::TRAILMIX_ISA;
using Wide = Vec<double>;
constexpr int kRows = kLanes<double>;  // rows in flight

// One strip of the lines of kRows rows.
template <class Strip>
struct Tile {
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

// Calls work(address in the table, count, tile vector) for each entry of the tile's rows.
template <class Strip, class Number, class Work>
void for_each_entry(const BlockRange& rows, Index row, Number* table, Index stride,
                    Tile<Strip>& tile, const Work& work) {
  const Block block = rows.blocks[row / kBlock];
  const std::uint32_t* lines = rows.lines + block.first_line + row % kBlock;
  const double* counts = rows.counts + block.first_count + row % kBlock;
  const auto visit = [&](int r, double count) {
    Number* line = table + lines[r] * stride;
    unrolled<Strip::count>([&](int s) { work(line + s * Strip::width, count, tile.at[r][s]); });
  };
  Code j = 0;
  for (; j < block.n_counted; ++j, lines += kBlock, counts += kBlock) {
    unrolled<kRows>([&](int r) { visit(r, counts[r]); });
  }
  for (; j < block.n_entries; ++j, lines += kBlock) {
    unrolled<kRows>([&](int r) { visit(r, 1.0); });
  }
}

template <class Strip>
void gather(const BlockRange& rows, Index row, const double* table, Index stride,
            Tile<Strip>& tile) {
  using V = typename Strip::V;
  for_each_entry(rows, row, table, stride, tile,
                 [](const double* line, double count, V& sum) { sum += count * load<V>(line); });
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

[[gnu::flatten]] double expect(BlockRange rows, Pass pass, int n_clusters) {
  const Index stride = padded_width(n_clusters);
  Wide log_likelihood{};
  for (Index first = rows.begin * kBlock; first < rows.end * kBlock; first += kBatch) {
    const Index n = min(kBatch, rows.end * kBlock - first);

    for_each_strip(n_clusters, [&]<class Strip>(Strip, int lane) {
      using V = typename Strip::V;
      for (Index r = 0; r < n; r += kRows) {
        Tile<Strip> tile;
        tile.each([&](int, int k, V& score) { score = load<V>(pass.prior + lane + k); });
        gather(rows, first + r, pass.table + lane, stride, tile);
        tile.store_transposed(pass.scratch + lane * kBatch + r);
      }
    });

    for (Index r = 0; r < n; r += kRows) {
      const Wide weights = load<Wide>(pass.weights + first + r);
      log_likelihood += weights * softmax_columns(pass.scratch + r, n_clusters, weights);
      for (Index k = n_clusters; k < stride; ++k) store(pass.scratch + k * kBatch + r, Wide{});
    }

    for_each_strip(n_clusters, [&]<class Strip>(Strip, int lane) {
      using V = typename Strip::V;
      for (Index r = 0; r < n; r += kRows) {
        Tile<Strip> tile;
        tile.load_transposed(pass.scratch + lane * kBatch + r);
        unrolled<Strip::count>([&](int s) {
          V size{};
          unrolled<kRows>([&](int i) { size += tile.at[i][s]; });
          double* sizes = pass.sizes + lane + s * Strip::width;
          store(sizes, load<V>(sizes) + size);
        });
        if (pass.sums == nullptr) {
          double* out = pass.posteriors + (first + r) * stride + lane;
          tile.each([&](int i, int k, V& posterior) { store(out + i * stride + k, posterior); });
        } else {
          for_each_entry(rows, first + r, pass.sums + lane, stride, tile,
                         [](double* line, double count, V& posterior) {
                           store(line, load<V>(line) + count * posterior);
                         });
        }
      }
    });
  }
  double total = 0;
  unrolled<kRows>([&](int r) { total += log_likelihood[r]; });
  return total;
}

[[gnu::flatten]] void multiply(BlockRange rows, const double* table, const Code* targets,
                               double* out, int n_clusters) {
  const Index stride = padded_width(n_clusters);
  for (Index r = rows.begin * kBlock; r < rows.end * kBlock; r += kRows) {
    for_each_strip(n_clusters, [&]<class Strip>(Strip, int lane) {
      Tile<Strip> tile{};
      gather(rows, r, table + lane, stride, tile);
      tile.each([&](int i, int k, auto sum) {
        if (targets[r + i] >= 0) store(out + targets[r + i] * stride + lane + k, sum);
      });
    });
  }
}

[[gnu::flatten]] void softmax(const double* scores, Index n, int n_clusters, double* scratch,
                              double* posteriors, double* totals) {
  const Index stride = padded_width(n_clusters);
  for (Index r = 0; r < n; r += kRows) {
    for_each_strip(n_clusters, [&]<class Strip>(Strip, int lane) {
      using V = typename Strip::V;
      Tile<Strip> tile;
      tile.each([&](int i, int k, V& v) { v = load<V>(scores + (r + i) * stride + lane + k); });
      tile.store_transposed(scratch + lane * kBatch + r);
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

}  // namespace trailmix::mixture::TRAILMIX_ISA
