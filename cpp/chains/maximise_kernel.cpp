// The M-step of the chains, and how well it predicts held-out counts.
#include "chains/kernels.hpp"
#include "simd/math.hpp"
#include "simd/strips.hpp"

namespace trailmix::chains::TRAILMIX_ISA {
namespace {

using namespace simd::TRAILMIX_ISA;

// theta = (n + strength * target) / (row's n + strength); a row with neither is its target.
template <bool InLogs, class V>
V maximise_row(const RowRange& rows, Index row, const double* counts, double* table, Index stride) {
  const Index begin = rows.offsets[row];
  const Index end = rows.offsets[row + 1];
  const double strength = rows.strengths[row];
  V total = broadcast<V>(strength);
  for (Index c = begin; c < end; ++c) total += load<V>(counts + c * stride);
  const V scale = 1.0 / max(total, broadcast<V>(kTiny));
  const V shrinkage = total > kTiny ? strength * scale : broadcast<V>(1.0);
  const V own = total > kTiny ? scale : V{};
  V log_prior{};
  for (Index c = begin; c < end; ++c) {
    const V theta = load<V>(counts + c * stride) * own + rows.targets[c] * shrinkage;
    if constexpr (InLogs) {
      const V log_theta = log(theta);
      store(table + c * stride, theta > kTiny ? log_theta : broadcast<V>(kLogZero));
      log_prior += rows.targets[c] * log_theta;
    } else {
      store(table + c * stride, theta);
    }
  }
  return strength * log_prior;
}

template <bool InLogs>
[[gnu::flatten]] double maximise(RowRange rows, const double* counts, double* table,
                                 int n_clusters) {
  const Index stride = padded_width(n_clusters);
  double total = 0;
  for_each_strip(n_clusters, [&]<class Strip>(Strip, int first) {
    using V = typename Strip::V;
    V log_prior[Strip::count] = {};
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (int s = 0, lane = first; s < Strip::count; ++s, lane += Strip::width) {
        log_prior[s] += maximise_row<InLogs, V>(rows, row, counts + lane, table + lane, stride);
      }
    }
    for (int k = 0; k < min(Strip::count * Strip::width, n_clusters - first); ++k) {
      total += log_prior[k / Strip::width][k % Strip::width];
    }
  });
  return total;
}

// curve(m) = sum over cells of h log(n + m a t), less the row's h times log(row's n + m a).
[[gnu::flatten]] void add_curve(RowRange rows, const double* counts, const double* held_out,
                                int n_clusters, const double* multipliers, double* curve) {
  using V = Vec<double>;
  constexpr double kNegligible = 1e-6;  // an expected count; most are, where posteriors are sharp
  const Index stride = padded_width(n_clusters);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const auto add = [&](double weight, double count, double pseudo_count) {
      for (int g = 0; g < kGrid; g += kLanes<double>) {
        const V total = count + pseudo_count * load<V>(multipliers + g);
        store(curve + g, load<V>(curve + g) + weight * log(total));
      }
    };
    const double strength = rows.strengths[row];
    if (strength <= 0) continue;  // the row has no counts, so it is its target at any strength
    for (int k = 0; k < n_clusters; ++k) {
      double row_count = 0;
      double row_held_out = 0;
      for (Index c = rows.offsets[row]; c < rows.offsets[row + 1]; ++c) {
        const double count = counts[c * stride + k];
        const double held = held_out[c * stride + k];
        row_count += count;
        if (held < kNegligible) continue;
        row_held_out += held;
        add(held, count, strength * rows.targets[c]);
      }
      if (row_held_out > 0) add(-row_held_out, row_count, strength);
    }
  }
}

}  // namespace

const MaximiseKernels maximise_kernels{maximise<true>, maximise<false>, add_curve};

}  // namespace trailmix::chains::TRAILMIX_ISA
