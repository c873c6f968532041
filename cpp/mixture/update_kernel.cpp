// From one set of parameters to the next: the M-step and SQUAREM's extrapolation.
#include "mixture/kernels.hpp"
#include "simd/math.hpp"
#include "simd/strips.hpp"

namespace trailmix::mixture::TRAILMIX_ISA {
namespace {

using namespace simd::TRAILMIX_ISA;

// theta = (n + strength * target) / (row's n + strength); a row with neither is its target.
template <class V>
V maximise_row(const RowRange& rows, Index row, const double* counts, double* table, Index stride) {
  constexpr double kTiny = 1e-300;
  const Index begin = rows.offsets[row];
  const Index end = rows.offsets[row + 1];
  const double strength = rows.strengths[row];
  V total = broadcast<V>(strength);
  for (Index c = begin; c < end; ++c) total += load<V>(counts + c * stride);
  const V scale = 1.0 / max(total, broadcast<V>(kTiny));
  const V shrinkage = total > kTiny ? strength * scale : broadcast<V>(1.0);
  const V own = total > kTiny ? scale : V{};
  V penalty{};
  for (Index c = begin; c < end; ++c) {
    const V theta = load<V>(counts + c * stride) * own + rows.targets[c] * shrinkage;
    const V log_theta = log(theta);
    store(table + c * stride, theta > kTiny ? log_theta : broadcast<V>(kLogZero));
    penalty += rows.targets[c] * log_theta;
  }
  return strength * penalty;
}

[[gnu::flatten]] double maximise(RowRange rows, const double* counts, double* table,
                                 int n_clusters) {
  const Index stride = padded_width(n_clusters);
  double total = 0;
  for_each_strip(n_clusters, [&]<class Strip>(Strip, int first) {
    using V = typename Strip::V;
    V penalty[Strip::count] = {};
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (int s = 0, lane = first; s < Strip::count; ++s, lane += Strip::width) {
        penalty[s] += maximise_row<V>(rows, row, counts + lane, table + lane, stride);
      }
    }
    for (int k = 0; k < min(Strip::count * Strip::width, n_clusters - first); ++k) {
      total += penalty[k / Strip::width][k % Strip::width];
    }
  });
  return total;
}

StepLengths measure(double* __restrict x0, double* __restrict x1, const double* __restrict x2,
                    Index n) {
  for (Index i = 0; i < n; ++i) {
    x0[i] = __builtin_sqrt(x0[i]);
    x1[i] = __builtin_sqrt(x1[i]);
  }
  // Sums side by side, which a compiler may vectorise without reordering any of them.
  constexpr int kSums = 16;
  double first[kSums] = {};
  double curvature[kSums] = {};
  const auto add = [&](Index i, int lane) {
    const double r = x1[i] - x0[i];
    const double v = __builtin_sqrt(x2[i]) - x1[i] - r;
    first[lane] += r * r;
    curvature[lane] += v * v;
  };
  Index i = 0;
  for (; i + kSums <= n; i += kSums) {
#pragma GCC unroll 1
    for (int lane = 0; lane < kSums; ++lane) add(i + lane, lane);
  }
  for (; i < n; ++i) add(i, 0);
  StepLengths lengths{0, 0};
  for (int lane = 0; lane < kSums; ++lane) {
    lengths.first += first[lane];
    lengths.curvature += curvature[lane];
  }
  return lengths;
}

void extrapolate(double* __restrict x0, const double* __restrict x1, const double* __restrict x2,
                 Index n, double step) {
  for (Index i = 0; i < n; ++i) {
    const double r = x1[i] - x0[i];
    const double v = __builtin_sqrt(x2[i]) - x1[i] - r;
    const double root = x0[i] + step * (2 * r + step * v);
    x0[i] = root * root;
  }
}

}  // namespace

const UpdateKernels update_kernels{maximise, measure, extrapolate};

}  // namespace trailmix::mixture::TRAILMIX_ISA
