// The prior, personal chains, and the learning of their strengths.
#include "bindings/tables.hpp"
#include "chains/left_out.hpp"
#include "chains/strengths.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::bindings {
namespace {

using namespace chains;

Contexts make_contexts(const Cells& observed, const Array<Key>& forbidden) {
  return without_gil([&] { return Contexts(observed, view(forbidden)); });
}

Array<Key> keys_of_rows(const Contexts& contexts) {
  std::vector<Key> keys(contexts.n_rows());
  for (Code row = 0; row < contexts.n_rows(); ++row) keys[row] = contexts.cells().context(row);
  return to_array(std::move(keys));
}

Prior make_prior(const Shared<Contexts>& contexts, const TableArrays& totals,
                 const Array<double>& back_off, const Array<double>& smoothing) {
  const Table counts = to_table(totals);
  return without_gil([&] { return Prior(contexts, counts, view(back_off), view(smoothing)); });
}

Array<double> back_off_for(const Shared<Contexts>& contexts,
                           const std::vector<std::pair<TableArrays, TableArrays>>& given,
                           bool by_row, int n_threads) {
  std::vector<Split> splits;
  splits.reserve(given.size());
  for (const auto& [fitted, held_out] : given)
    splits.push_back({to_table(fitted), to_table(held_out)});
  return to_array(without_gil(
      [&] { return learn_back_off(contexts, splits, by_row, resolve_threads(n_threads)); }));
}

Array<double> habits_for(const Contexts& contexts, const TableArrays& parameters,
                         const Repeats& held_out, const Array<double>& present, bool by_row,
                         int n_threads) {
  const Table logs = to_table(parameters);
  return to_array(without_gil([&] {
    return learn_habits(contexts, logs, held_out, view(present), by_row,
                        resolve_threads(n_threads));
  }));
}

Repeats make_repeats(const Cells& cells, const Counts& counts, int n_threads) {
  return without_gil([&] { return Repeats(cells, counts, resolve_threads(n_threads)); });
}

Counts draws_under(const Repeats& repeats, const TableArrays& parameters,
                   const Array<double>& strengths, int n_threads) {
  const Table logs = to_table(parameters);
  return without_gil(
      [&] { return repeats.draws(logs, view(strengths), resolve_threads(n_threads)); });
}

PersonalCounts make_personal(Shared<Repeats> repeats, const Array<double>& strengths) {
  return {std::move(repeats), copy_of(strengths)};
}

Array<double> left_out_for(const Shared<Contexts>& contexts, const Units& units,
                           const Array<double>& back_off, const Array<double>& smoothing,
                           const Array<double>& habits, const Array<double>& chances,
                           const Array<double>& weights, const Array<double>& left_out,
                           const Array<double>& log_priors, const Array<double>& posteriors,
                           int n_threads) {
  require(posteriors.ndim() == 2 && posteriors.shape(1) <= kMaxClusters,
          "the posteriors have the wrong shape");
  const auto n_clusters = static_cast<int>(posteriors.shape(1));
  const FittedRows fitted{view(back_off), view(smoothing), view(habits), view(chances)};
  const Memberships memberships{n_clusters, view(weights), view(left_out), view(log_priors),
                                view(posteriors)};
  std::vector<double> result = without_gil([&] {
    return left_out_posteriors(contexts, units, fitted, memberships, resolve_threads(n_threads));
  });
  return to_array(std::move(result), {units.size(), n_clusters});
}

}  // namespace

void bind_priors(py::module_& module) {
  using py::arg;
  py::classh<Contexts>(module, "Contexts")
      .def(py::init(&make_contexts), arg("observed"), arg("forbidden"))
      .def_property_readonly("keys", &keys_of_rows)
      .def_property_readonly(
          "observed_rows",
          [](const Contexts& contexts) { return to_array(contexts.observed_rows()); })
      .def_property_readonly(
          "cell_keys", [](const Contexts& contexts) { return to_array(contexts.cells().keys()); })
      .def("left_out_posteriors", &left_out_for, arg("units"), arg("back_off"), arg("smoothing"),
           arg("habits"), arg("chances"), arg("weights"), arg("left_out"), arg("log_priors"),
           arg("posteriors"), arg("n_threads"))
      .def("learn_back_off", &back_off_for)
      .def("learn_habits", &habits_for);
  py::classh<Prior>(module, "Prior")
      .def(py::init(&make_prior), arg("contexts").none(false), arg("totals"), arg("back_off"),
           arg("smoothing"))
      .def("pooled_logs", [](const Prior& prior) { return to_arrays(prior.pooled_logs()); });

  py::classh<Repeats>(module, "Repeats")
      .def(py::init(&make_repeats), arg("cells"), arg("counts"), arg("n_threads"))
      .def("draws", &draws_under);
  py::classh<PersonalCounts, Data>(module, "PersonalCounts")
      .def(py::init(&make_personal), arg("repeats").none(false), arg("strengths"));
}

}  // namespace trailmix::bindings
