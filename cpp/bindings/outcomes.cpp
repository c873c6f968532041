// The prefixes of cases, and the forests that learn their outcomes.
#include "bindings/arrays.hpp"
#include "forecast/forest.hpp"
#include "forecast/prefixes.hpp"

namespace trailmix::bindings {
namespace {

using forecast::Examples;
using forecast::Forest;
using forecast::Prefixes;
using Bins = Array<std::uint8_t>;

forecast::BinnedRows rows_of(const Bins& bins) {
  require(bins.ndim() == 2, "the bins must be a matrix");
  return {view(bins), bins.shape(0), bins.shape(1)};
}

py::tuple as_arrays(Forest forest, py::ssize_t values_per_leaf) {
  const py::ssize_t n_leaves = std::ssize(forest.values) / values_per_leaf;
  return py::make_tuple(to_array(std::move(forest.roots)), to_array(std::move(forest.features)),
                        to_array(std::move(forest.left_bins)), to_array(std::move(forest.children)),
                        to_array(std::move(forest.values), {n_leaves, values_per_leaf}));
}

template <class Describe>
auto of_prefixes(Describe describe) {
  return [describe](const Array<Code>& codes, const Array<Index>& offsets,
                    const Array<Index>& cases, const Array<Index>& lengths,
                    const Array<Code>& state_bins, Code n_main) {
    const SequenceView sequences(view(codes), view(offsets), static_cast<Code>(state_bins.size()));
    return describe(Prefixes{sequences, view(cases), view(lengths), view(state_bins), n_main});
  };
}

py::tuple pasts_of(const Prefixes& prefixes) {
  auto pasts = without_gil([&] { return forecast::describe_pasts(prefixes); });
  const py::ssize_t n = std::ssize(prefixes.cases);
  return py::make_tuple(
      to_array(std::move(pasts.bins), {n, forecast::kStateFeatures + prefixes.n_main}),
      to_array(std::move(pasts.landmarks), {n, forecast::kLandmarks}));
}

py::tuple futures_of(const Prefixes& prefixes) {
  auto futures = without_gil([&] { return forecast::describe_futures(prefixes); });
  return py::make_tuple(
      to_array(std::move(futures.main_ahead)), to_array(std::move(futures.n_others_ahead)),
      to_array(std::move(futures.n_before)), to_array(std::move(futures.n_after)));
}

py::tuple grow_means(const Bins& bins, const Array<Code>& groups, const Array<double>& targets,
                     Index n_trees, std::uint64_t seed) {
  const Examples examples{rows_of(bins), forecast::kStateFeatures, view(groups), view(targets)};
  return as_arrays(without_gil([&] { return forecast::grow_means(examples, n_trees, seed); }), 1);
}

// The forest, and by row and tree whether the row was kept out of the tree.
py::tuple grow_durations(const Bins& bins, const Array<Code>& groups, const Array<double>& targets,
                         const Array<double>& remaining, const Array<double>& elapsed,
                         Index n_points, Index n_trees, std::uint64_t seed) {
  require(n_points > 0 && n_trees > 0, "a forest needs trees and quantiles");
  const Examples examples{rows_of(bins), forecast::kStateFeatures, view(groups), view(targets)};
  Forest forest = without_gil([&] {
    return forecast::grow_durations(examples, view(remaining), view(elapsed), n_points, n_trees,
                                    seed);
  });
  Array<bool> kept_out({groups.size(), static_cast<py::ssize_t>(n_trees)});
  bool* flag = kept_out.mutable_data();
  for (const Code group : examples.groups) {
    for (Index tree = 0; tree < n_trees; ++tree) *flag++ = !forecast::grows_tree(group, tree, seed);
  }
  return py::make_tuple(as_arrays(std::move(forest), 1 + n_points), kept_out);
}

Array<Code> find_leaves(const Array<Code>& roots, const Array<Code>& features,
                        const Array<std::uint64_t>& left_bins, const Array<Code>& children,
                        const Bins& bins) {
  const forecast::BinnedRows rows = rows_of(bins);
  auto leaves = without_gil([&] {
    return forecast::find_leaves(view(roots), view(features), view(left_bins), view(children),
                                 rows);
  });
  return to_array(std::move(leaves), {rows.n_rows, roots.size()});
}

}  // namespace

void bind_outcomes(py::module_& module) {
  module.attr("N_BINS") = forecast::kBins;
  module.def("describe_pasts", of_prefixes(&pasts_of));
  module.def("describe_futures", of_prefixes(&futures_of));
  module.def("grow_means", &grow_means);
  module.def("grow_durations", &grow_durations);
  module.def("find_leaves", &find_leaves);
}

}  // namespace trailmix::bindings
