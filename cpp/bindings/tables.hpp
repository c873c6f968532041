// Tables to and from Python, which holds one as three arrays without padding: (cells, K),
// (covariates, K) and (K).
#pragma once

#include <algorithm>
#include <tuple>

#include "bindings/arrays.hpp"
#include "em/table.hpp"

namespace trailmix::bindings {

template <class T>
using Shared = std::shared_ptr<const T>;

using TableArrays = std::tuple<Array<double>, Array<double>, Array<double>>;

inline constexpr int kMaxClusters = 1 << 16;  // guards memory; users' limit is in settings.py

// The table must have this many features.
inline em::Table to_table(const TableArrays& arrays, Code n_features) {
  const auto& [cells, covariates, clusters] = arrays;
  const Index n = clusters.size();
  require(n >= 1 && n <= kMaxClusters, "the number of clusters is out of range");
  require(cells.ndim() == 2 && covariates.ndim() == 2 && cells.shape(1) == n &&
              covariates.shape(1) == n && cells.shape(0) + covariates.shape(0) == n_features,
          "a table has the wrong shape");
  const em::Shape shape{static_cast<int>(n), static_cast<Code>(cells.shape(0)),
                        static_cast<Code>(covariates.shape(0))};
  em::Table table(shape);
  for (Index i = 0; i < shape.n_cells; ++i) std::copy_n(cells.data() + i * n, n, table[i]);
  for (Index j = 0; j < shape.n_covariates; ++j) {
    std::copy_n(covariates.data() + j * n, n, table[shape.n_cells + j]);
  }
  std::copy_n(clusters.data(), n, table.clusters().begin());
  return table;
}

// A table of any size.
inline em::Table to_table(const TableArrays& arrays) {
  const auto& [cells, covariates, clusters] = arrays;
  require(cells.ndim() == 2 && covariates.ndim() == 2, "a table has the wrong shape");
  return to_table(arrays, static_cast<Code>(cells.shape(0) + covariates.shape(0)));
}

// The table must have this very shape.
inline em::Table to_table(const TableArrays& arrays, const em::Shape& shape) {
  em::Table table = to_table(arrays, shape.n_features());
  require(table.shape().n_clusters == shape.n_clusters && table.shape().n_cells == shape.n_cells,
          "a table has the wrong shape");
  return table;
}

inline TableArrays to_arrays(const em::Table& table) {
  const em::Shape shape = table.shape();
  const Index n = shape.n_clusters;
  const auto lines = [&](Index first, Index count) {
    Array<double> array({count, n});
    double* out = array.mutable_data();
    for (Index i = 0; i < count; ++i) std::copy_n(table[first + i], n, out + i * n);
    return array;
  };
  return {lines(0, shape.n_cells), lines(shape.n_cells, shape.n_covariates),
          Array<double>(n, table.clusters().data())};
}

}  // namespace trailmix::bindings
