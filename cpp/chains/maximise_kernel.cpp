// The M-step of the chains.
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

}  // namespace

const MaximiseKernels maximise_kernels{maximise<true>, maximise<false>};

}  // namespace trailmix::chains::TRAILMIX_ISA
