// Using a fitted mixture.
#include "bindings/arrays.hpp"
#include "chains/evaluation.hpp"
#include "chains/flow.hpp"
#include "chains/forecast.hpp"
#include "chains/long_run.hpp"
#include "chains/oddness.hpp"
#include "chains/sampling.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::bindings {
namespace {

using namespace chains;

Chains make_chains(const StateSpace& space, const Array<Key>& keys, const Borrowed<double>& values,
                   const Array<double>& habits) {
  require(values.ndim() == 2, "values must be a matrix");
  const auto n_clusters = static_cast<int>(values.shape(1));
  return without_gil(
      [&] { return Chains(space, view(keys), view(values), n_clusters, copy_of(habits)); });
}

py::tuple forward(const Chains& chains, const Units& units, const Array<double>& log_priors,
                  bool whole, bool with_posteriors, int n_threads) {
  const Index n = units.sequences.size();
  const LogPriors priors(view(log_priors), n, chains.n_clusters());
  Array<double> posteriors({with_posteriors ? n : 0, Index{chains.n_clusters()}});
  Array<double> totals(n);
  without_gil([&] {
    chains.forward(units, priors, whole, with_posteriors ? posteriors.mutable_data() : nullptr,
                   totals.mutable_data(), resolve_threads(n_threads));
  });
  return py::make_tuple(posteriors, totals);
}

Array<double> cell_logs(const Chains& chains, const Array<Key>& keys) {
  const Index n_clusters = chains.n_clusters();
  Array<double> logs({Index{keys.size()}, n_clusters});
  double* out = logs.mutable_data();
  Doubles line(padded_width(chains.n_clusters()));
  for (const Key key : view(keys)) {
    std::ranges::fill(line, 0.0);
    // A row's cell for other states never occurs, so any value will do for it.
    if (!chains.space().is_other(key)) chains.add_logs(key, line.data());
    out = std::copy_n(line.begin(), n_clusters, out);
  }
  return logs;
}

Array<double> after_contexts(const Chains& chains, const Array<Key>& contexts,
                             const Array<double>& weights, int n_threads) {
  require(weights.size() == contexts.size() * chains.n_clusters(),
          "there must be one row of weights a context");
  Array<double> out({Index{contexts.size()}, Index{chains.space().n_states}});
  without_gil([&] {
    next_states(chains, view(contexts), weights.data(), out.mutable_data(),
                resolve_threads(n_threads));
  });
  return out;
}

Array<double> after_prefixes(const Chains& chains, const Units& prefixes,
                             const Array<double>& weights, Index steps, int n_threads) {
  require(weights.size() == prefixes.sequences.size() * chains.n_clusters(),
          "there must be one row of weights a prefix");
  Array<double> out({prefixes.sequences.size(), Index{chains.space().n_states}});
  Progress progress = watch_for_ctrl_c();
  without_gil([&] {
    forecast(chains, prefixes.sequences, weights.data(), steps, out.mutable_data(),
             resolve_threads(n_threads), progress);
  });
  return out;
}

Array<double> after_each_prefix(const Chains& chains, const Units& prefixes, const Units& earlier,
                                const Array<Code>& unit_of, const Array<double>& log_priors,
                                Index steps, int n_threads) {
  const LogPriors priors(view(log_priors), prefixes.sequences.size(), chains.n_clusters());
  Array<double> out({prefixes.sequences.size(), Index{chains.space().n_states}});
  Progress progress = watch_for_ctrl_c();
  without_gil([&] {
    forecast_each(chains, prefixes.sequences, {earlier, view(unit_of)}, priors, steps,
                  out.mutable_data(), resolve_threads(n_threads), progress);
  });
  return out;
}

// A row for each cluster, from a function that gives a number for each state.
template <class ByState>
Array<double> by_cluster(const Chains& chains, int n_threads, const ByState& by_state) {
  const Index n_states = chains.space().n_states;
  Array<double> out({Index{chains.n_clusters()}, n_states});
  double* rows = out.mutable_data();
  without_gil([&] {
    parallel_for(chains.n_clusters(), resolve_threads(n_threads), [&](Index k, int /*thread*/) {
      std::ranges::copy(by_state(static_cast<int>(k)), rows + k * n_states);
    });
  });
  return out;
}

Array<double> long_run(const Chains& chains, const std::vector<Code>& restart_after,
                       int n_threads) {
  Progress progress = watch_for_ctrl_c();
  return by_cluster(chains, n_threads,
                    [&](int k) { return long_run_shares(chains, k, restart_after, progress); });
}

Array<double> sums_of_columns(const Chains& chains, int n_threads) {
  return by_cluster(chains, n_threads, [&](int k) { return column_sums(chains, k); });
}

py::tuple dense_chains(const StateSpace& space, const Array<double>& rows) {
  require(rows.ndim() == 3, "rows must have three axes");
  ChainValues chains = from_dense(space, view(rows), static_cast<int>(rows.shape(0)));
  const Index n_cells = std::ssize(chains.keys);
  return py::make_tuple(to_array(std::move(chains.keys)),
                        to_array(std::move(chains.values), {n_cells, rows.shape(0)}));
}

py::tuple evaluate_units(const Chains& chains, const Units& units, const Array<double>& weights,
                         const Array<double>& log_priors, Index n_ranks, int n_threads) {
  const LogPriors priors(view(log_priors), units.sequences.size(), chains.n_clusters());
  Progress progress = watch_for_ctrl_c();
  Evaluation sums = without_gil([&] {
    return evaluate(chains, units, view(weights), priors, n_ranks, resolve_threads(n_threads),
                    progress);
  });
  return py::make_tuple(sums.n_events, sums.log_loss, to_array(std::move(sums.ranks)));
}

py::tuple oddness_of(const Chains& chains, const Units& units, const Units& given,
                     const Array<double>& shares, int n_threads) {
  Oddness found = without_gil([&] {
    return oddness(chains, units.sequences, given.sequences.codes, view(shares),
                   resolve_threads(n_threads));
  });
  return py::make_tuple(to_array(std::move(found.n_steps)), to_array(std::move(found.mean_loss)),
                        to_array(std::move(found.worst_score)),
                        to_array(std::move(found.worst_step)),
                        to_array(std::move(found.worst_chance)));
}

py::tuple draw(const Chains& chains, const Array<Code>& clusters, const Array<Index>& lengths,
               std::uint64_t seed, int n_threads) {
  Sample drawn = without_gil([&] {
    return sample(chains, view(clusters), view(lengths), seed, resolve_threads(n_threads));
  });
  return py::make_tuple(to_array(std::move(drawn.codes)), to_array(std::move(drawn.offsets)));
}

// As `draw`, with the events of sequence i at the times of those of sequence rows[i] in `units`.
py::tuple draw_at_times(const Chains& chains, const Array<Code>& clusters,
                        const Array<Index>& lengths, const Units& units, const Array<Code>& rows,
                        std::uint64_t seed, int n_threads) {
  Sample drawn = without_gil([&] {
    units.sequences.require_within(chains.space());
    require_range(view(rows), 0, units.sequences.size(), "there is no such sequence");
    std::vector<Events> timetables;
    for (const Code row : view(rows)) timetables.push_back(units.sequences[row]);
    return sample(chains, view(clusters), view(lengths), seed, resolve_threads(n_threads),
                  timetables);
  });
  return py::make_tuple(to_array(std::move(drawn.codes)), to_array(std::move(drawn.offsets)));
}

}  // namespace

void bind_chains(py::module_& module) {
  using py::arg;
  py::class_<Chains>(module, "Chains")
      .def(py::init(&make_chains), arg("space"), arg("keys"), arg("values").noconvert(),
           arg("habits"), py::keep_alive<1, 4>())
      .def("forward", &forward, arg("units"), arg("log_priors"), arg("finished"), arg("posteriors"),
           arg("n_threads"))
      .def("cell_logs", &cell_logs)
      .def("check_probabilities", &Chains::check_probabilities)
      .def("next_states", &after_contexts)
      .def("forecast", &after_prefixes)
      .def("forecast_each", &after_each_prefix)
      .def("long_run_shares", &long_run)
      .def("column_sums", &sums_of_columns)
      .def("evaluate", &evaluate_units)
      .def("oddness", &oddness_of)
      .def("sample_at_times", &draw_at_times)
      .def("sample", &draw);
  module.def("chains_from_dense", &dense_chains);
}

}  // namespace trailmix::bindings
