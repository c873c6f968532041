// The kernels of a product of experts, which is a softmax over candidates (a conditional logit).
#pragma once

#include "forecast/experts.hpp"
#include "simd/dispatch.hpp"

namespace trailmix::forecast {

// One forecast: a line of the experts' log ratios for each candidate.
struct Choice {
  const float* lines;
  int n_candidates;
};

struct ProductKernels {
  // Replaces the ratios in some lines, which must be positive, by their logs.
  void (*take_logs)(float* lines, int n_lines);

  // Writes each candidate's chance under a line of exponents.
  void (*chances)(Choice choice, const float* exponents, double* out);

  // Adds the derivatives of -weight log chances[truth] by the first `n_experts` exponents. The
  // Hessian has kWidth lines, and only its lower triangle is complete.
  void (*add_derivatives)(Choice choice, const double* chances, int truth, float weight,
                          int n_experts, double* gradient, float* hessian);
};
TRAILMIX_KERNELS(ProductKernels, product_kernels)

}  // namespace trailmix::forecast
