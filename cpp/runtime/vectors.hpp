// The two operations on long vectors that iterative solvers need.
#pragma once

#include <numeric>
#include <span>

namespace trailmix {

inline double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

// a += scale * b
inline void add_scaled(std::span<double> a, double scale, std::span<const double> b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += scale * b[i];
}

}  // namespace trailmix
