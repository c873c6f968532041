// SQUAREM's arithmetic, compiled once per instruction set. See Climber::extrapolate.
#pragma once

#include "runtime/types.hpp"
#include "simd/dispatch.hpp"

namespace trailmix::em {

// For the square roots x0, x1 and x2 of three successive iterates.
struct SquaredNorms {
  double change = 0;     // |r|^2, where r = x1 - x0
  double curvature = 0;  // |v|^2, where v = x2 - 2 x1 + x0
};

struct SquaremKernels {
  // Replaces x0 and x1 by their roots, and measures r and v.
  SquaredNorms (*measure)(double* x0, double* x1, const double* x2, Index n);
  // After `measure`, puts (x0 + 2 step r + step^2 v)^2 in x0.
  void (*extrapolate)(double* x0, const double* x1, const double* x2, Index n, double step);
};
TRAILMIX_KERNELS(SquaremKernels, squarem_kernels)

}  // namespace trailmix::em
