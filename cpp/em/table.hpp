// How a mixture's numbers are stored: expected counts, and also the logs of its parameters.
#pragma once

#include <numeric>
#include <span>

#include "runtime/types.hpp"
#include "simd/aligned.hpp"

namespace trailmix::em {

// Doubles of a table in one task: three tables' worth fit a core's cache.
inline constexpr Index kPieceSize = 1 << 15;

// A cell is one probability of a cluster's model, such as that of going from state a to state b.
// The features of the data are its cells, followed by its covariates.
struct Shape {
  int n_clusters = 0;
  Code n_cells = 0;
  Code n_covariates = 0;

  bool operator==(const Shape&) const = default;

  [[nodiscard]] Code n_features() const { return n_cells + n_covariates; }
  // From one line to the next. Lines are padded with zeros to whole vectors.
  [[nodiscard]] Index stride() const { return padded_width(n_clusters); }
  [[nodiscard]] Index n_doubles() const { return (n_features() + 2) * stride(); }
};

// A line is K numbers side by side, one for each cluster. A table has these lines:
//
//   line                  in statistics              in parameters
//   one for each cell     its expected count         its log-probability
//   one for each covariate  its sum over members     its slope in the logit
//   clusters()            the clusters' sizes        their log weights, or the logit's intercepts
//   a last line of zeros, at which the padding of sparse matrices points
class Table {
 public:
  Table() = default;
  explicit Table(Shape shape) : shape_(shape), values_(shape.n_doubles()) {}

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] bool empty() const { return values_.empty(); }

  // The line of a feature.
  double* operator[](Index feature) { return &values_[feature * shape_.stride()]; }
  const double* operator[](Index feature) const { return &values_[feature * shape_.stride()]; }

  // The lines of all cells, or of all covariates, end to end.
  std::span<double> cells() { return {(*this)[0], (*this)[shape_.n_cells]}; }
  std::span<double> covariates() { return {(*this)[shape_.n_cells], (*this)[shape_.n_features()]}; }
  [[nodiscard]] std::span<const double> cells() const {
    return {(*this)[0], (*this)[shape_.n_cells]};
  }
  [[nodiscard]] std::span<const double> covariates() const {
    return {(*this)[shape_.n_cells], (*this)[shape_.n_features()]};
  }

  std::span<double> clusters() { return {(*this)[shape_.n_features()], n_clusters()}; }
  [[nodiscard]] std::span<const double> clusters() const {
    return {(*this)[shape_.n_features()], n_clusters()};
  }

  // Everything, padding included.
  Doubles& values() { return values_; }
  [[nodiscard]] const Doubles& values() const { return values_; }

 private:
  [[nodiscard]] std::size_t n_clusters() const { return shape_.n_clusters; }

  Shape shape_;
  Doubles values_;
};

inline double sum(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

}  // namespace trailmix::em
