#include "em/kernels.hpp"

namespace trailmix::em::TRAILMIX_ISA {
namespace {

SquaredNorms measure(double* __restrict x0, double* __restrict x1, const double* __restrict x2,
                     Index n) {
  for (Index i = 0; i < n; ++i) {
    x0[i] = __builtin_sqrt(x0[i]);
    x1[i] = __builtin_sqrt(x1[i]);
  }
  // Sums side by side, which a compiler may vectorise without reordering any of them.
  constexpr int kSums = 16;
  double change[kSums] = {};
  double curvature[kSums] = {};
  const auto add = [&](Index i, int lane) {
    const double r = x1[i] - x0[i];
    const double v = __builtin_sqrt(x2[i]) - x1[i] - r;
    change[lane] += r * r;
    curvature[lane] += v * v;
  };
  Index i = 0;
  for (; i + kSums <= n; i += kSums) {
#pragma GCC unroll 1
    for (int lane = 0; lane < kSums; ++lane) add(i + lane, lane);
  }
  for (; i < n; ++i) add(i, 0);
  SquaredNorms norms{0, 0};
  for (int lane = 0; lane < kSums; ++lane) {
    norms.change += change[lane];
    norms.curvature += curvature[lane];
  }
  return norms;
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

const SquaremKernels squarem_kernels{measure, extrapolate};

}  // namespace trailmix::em::TRAILMIX_ISA
