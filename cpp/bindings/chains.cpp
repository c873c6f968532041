// Using a fitted mixture.
#include "bindings/arrays.hpp"
#include "mixture/forecast.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::bindings {
namespace {

using namespace mixture;

Chains make_chains(const Grammar& grammar, const Array<Key>& keys, const Lent<double>& values) {
  require(values.ndim() == 2, "values must be a matrix");
  const auto n_clusters = static_cast<int>(values.shape(1));
  return without_gil([&] { return Chains(grammar, view(keys), view(values), n_clusters); });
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
  Table line(padded_width(chains.n_clusters()));
  for (const Key key : view(keys)) {
    std::ranges::fill(line, 0.0);
    chains.add_logs(key, line.data());
    out = std::copy_n(line.begin(), n_clusters, out);
  }
  return logs;
}

py::tuple contexts_of(const Chains& chains, const Units& units, int n_threads) {
  Array<Key> contexts(units.sequences.size());
  Array<Index> gaps(units.sequences.size());
  without_gil([&] {
    last_contexts(chains.grammar(), units.sequences, contexts.mutable_data(), gaps.mutable_data(),
                  resolve_threads(n_threads));
  });
  return py::make_tuple(contexts, gaps);
}

Array<double> forecast(const Chains& chains, const Array<Key>& contexts,
                       const Array<double>& weights, int n_threads) {
  require(weights.size() == contexts.size() * chains.n_clusters(),
          "there must be one row of weights a context");
  Array<double> out({Index{contexts.size()}, Index{chains.grammar().n_states}});
  without_gil([&] {
    next_states(chains, view(contexts), weights.data(), out.mutable_data(),
                resolve_threads(n_threads));
  });
  return out;
}

Array<double> mix(const Array<double>& tables, const Array<Code>& which,
                  const Array<double>& weights, int n_threads) {
  require(
      tables.ndim() == 3 && tables.size() > 0 && weights.size() == which.size() * tables.shape(1),
      "there must be one row of weights for each choice of table");
  require_range(view(which), 0, tables.shape(0), "there is no such table");
  Array<double> out({which.size(), tables.shape(2)});
  without_gil([&] {
    mix_tables(tables.data(), view(which), weights.data(), static_cast<int>(tables.shape(1)),
               tables.shape(2), out.mutable_data(), resolve_threads(n_threads));
  });
  return out;
}

py::tuple evaluate_units(const Chains& chains, const Units& units, const Array<double>& weights,
                         const Array<double>& log_priors, int n_threads) {
  const LogPriors priors(view(log_priors), units.sequences.size(), chains.n_clusters());
  Evaluation sums = without_gil([&] {
    return evaluate(chains, units.sequences, view(weights), priors, resolve_threads(n_threads));
  });
  return py::make_tuple(sums.n_events, sums.log_loss, to_array(std::move(sums.ranks)));
}

py::tuple draw(const Chains& chains, const Array<Code>& clusters, const Array<Index>& lengths,
               std::uint64_t seed, int n_threads) {
  Sample drawn = without_gil([&] {
    return sample(chains, view(clusters), view(lengths), seed, resolve_threads(n_threads));
  });
  return py::make_tuple(to_array(std::move(drawn.codes)), to_array(std::move(drawn.offsets)));
}

}  // namespace

void bind_chains(py::module_& module) {
  using py::arg;
  py::class_<Chains>(module, "Chains")
      .def(py::init(&make_chains), arg("grammar"), arg("keys"), arg("values").noconvert(),
           py::keep_alive<1, 4>())
      .def("forward", &forward)
      .def("cell_logs", &cell_logs)
      .def("last_contexts", &contexts_of)
      .def("next_states", &forecast)
      .def("evaluate", &evaluate_units)
      .def("sample", &draw);
  module.def("mix_tables", &mix);
}

}  // namespace trailmix::bindings
