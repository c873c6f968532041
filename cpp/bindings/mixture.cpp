// Fitting the mixture. Python's tables have a column a cluster and no padding.
#include "bindings/arrays.hpp"
#include "mixture/counting.hpp"
#include "mixture/search.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::bindings {
namespace {

using namespace mixture;

constexpr int kMaxClusters = 1 << 16;

int clusters_in(const Array<double>& table) {
  require(table.ndim() == 2 && table.shape(1) >= 1 && table.shape(1) <= kMaxClusters,
          "a table must have a column for each cluster");
  return static_cast<int>(table.shape(1));
}

// From a table with a row for each line and one for the clusters themselves.
Table padded(const Array<double>& table, Index n_lines, int n_clusters) {
  require(clusters_in(table) == n_clusters && table.shape(0) == n_lines + 1,
          "a table has the wrong shape");
  const Index stride = padded_width(n_clusters);
  Table lines((n_lines + kExtraLines) * stride);
  for (Index line = 0; line <= n_lines; ++line) {
    std::copy_n(table.data() + line * n_clusters, n_clusters, &lines[line * stride]);
  }
  return lines;
}

Array<double> unpadded(const double* lines, Index n_lines, int n_clusters) {
  Array<double> table({n_lines + 1, Index{n_clusters}});
  double* out = table.mutable_data();
  for (Index line = 0; line <= n_lines; ++line) {
    std::copy_n(lines + line * padded_width(n_clusters), n_clusters, out + line * n_clusters);
  }
  return table;
}

Model make_model(int n_clusters, const Lent<Index>& row_offsets, const Lent<double>& strengths,
                 const Lent<double>& targets, const Counts* covariates, double ridge) {
  require(n_clusters >= 1 && n_clusters <= kMaxClusters, "the number of clusters is out of range");
  require_offsets(view(row_offsets), targets.size());
  require(strengths.size() == row_offsets.size() - 1, "there must be one strength a row");
  return {n_clusters, view(row_offsets), view(strengths), view(targets), covariates, ridge};
}

// Python handles Ctrl-C when it is next called.
Watch make_watch(const py::function& report, double time_limit) {
  return {[&report](double share, double best) {
            const py::gil_scoped_acquire gil;
            if (PyErr_CheckSignals() != 0) throw py::error_already_set();
            report(share, best);
          },
          time_limit};
}

py::dict describe(const Model& model, const Outcome& outcome) {
  const Fit& best = outcome.best;
  py::dict result;
  result["counts"] = unpadded(best.counts.data(), model.n_lines(), model.n_clusters);
  result["coefficients"] = py::none();
  if (model.covariates != nullptr) {
    result["coefficients"] =
        unpadded(best.coefficients.data(), model.covariates->n_lines(), model.n_clusters);
  }
  result["log_likelihood"] = best.log_likelihood;
  result["converged"] = best.converged;
  result["trace"] = to_array(best.trace);
  result["trials"] = to_array(outcome.trials);
  result["n_best"] = outcome.n_best;
  result["n_passes"] = outcome.n_passes;
  return result;
}

std::vector<Table> padded_starts(const Model& model, const std::vector<Array<double>>& starts) {
  std::vector<Table> given;
  given.reserve(starts.size());
  for (const auto& start : starts)
    given.push_back(padded(start, model.n_lines(), model.n_clusters));
  return given;
}

py::dict fit_counts(const Model& model, const Counts& counts,
                    const std::vector<Array<double>>& starts, bool search, Index n_starts,
                    Index max_steps, double tolerance, std::uint64_t seed, double time_limit,
                    const py::function& report, int n_threads) {
  require(counts.n_lines() == model.n_lines(), "the counts belong to another model");
  require(counts.n_units() > 0 && n_starts >= 1 && n_starts <= 1 << 20,
          "a fit needs data and a start");
  std::vector<Table> given = padded_starts(model, starts);
  const Settings settings{search, n_starts, max_steps, tolerance, seed, resolve_threads(n_threads)};
  Watch watch = make_watch(report, time_limit);
  return describe(
      model, without_gil([&] { return fit(model, counts, std::move(given), settings, watch); }));
}

// EM whose E-step is a Python function from a table of logs to (log-likelihood, sums).
py::dict fit_elsewhere(const Model& model, const py::function& expect, const Array<double>& pooled,
                       const std::vector<Array<double>>& starts, bool accelerate, Index n_starts,
                       Index max_steps, double tolerance, std::uint64_t seed, double time_limit,
                       const py::function& report) {
  require(pooled.size() == model.n_lines() + 1, "the pooled counts belong to another model");
  require(n_starts >= 1, "a fit needs a start");
  Watch watch = make_watch(report, time_limit);
  const auto remote = [&](const double* table, double* sums) {
    const auto [log_likelihood, result] = expect(unpadded(table, model.n_lines(), model.n_clusters))
                                              .cast<std::pair<double, Array<double>>>();
    std::ranges::copy(padded(result, model.n_lines(), model.n_clusters), sums);
    return log_likelihood;
  };
  const Settings settings{accelerate, n_starts, max_steps, tolerance, seed, 1};
  return describe(model, fit_remote(model, remote, {pooled.data(), pooled.data() + pooled.size()},
                                    padded_starts(model, starts), settings, watch));
}

Counts count_units(const Grammar& grammar, const Units& units, const Array<double>& weights,
                   const Array<Key>& keys, const Array<double>& covariates, int n_threads) {
  require(covariates.ndim() == 2, "covariates must be a matrix");
  const auto n_covariates = static_cast<Code>(covariates.shape(1));
  return without_gil([&] {
    return count(grammar, units, view(weights), KeyIndex(grammar, view(keys)), view(covariates),
                 n_covariates, resolve_threads(n_threads));
  });
}

py::tuple expect(const Counts& counts, const Array<double>& logs, int n_threads) {
  const int n_clusters = clusters_in(logs);
  Table table = padded(logs, counts.n_lines(), n_clusters);
  Table sums(table.size());
  const double log_likelihood = without_gil([&] {
    Counts::Scratch scratch;
    return counts.expect(table.data(), sums.data(), n_clusters, scratch,
                         resolve_threads(n_threads));
  });
  table = {};
  return py::make_tuple(log_likelihood, unpadded(sums.data(), counts.n_lines(), n_clusters));
}

}  // namespace

void bind_mixture(py::module_& module) {
  using py::arg;
  module.attr("LOG_ZERO") = kLogZero;
  py::class_<Grammar>(module, "Grammar").def(py::init<Code, int, bool>());

  py::class_<Units>(module, "Units")
      .def(py::init([](const Lent<Code>& codes, const Lent<Index>& offsets, Code n_states,
                       const Lent<Index>& runs) {
             return Units({view(codes), view(offsets), n_states}, view(runs));
           }),
           arg("codes").noconvert(), arg("offsets").noconvert(), arg("n_states"),
           arg("runs").noconvert(), py::keep_alive<1, 2>(), py::keep_alive<1, 3>(),
           py::keep_alive<1, 5>());
  module.def("observed_cells", [](const Grammar& grammar, const Units& units,
                                  const Array<double>& weights, int n_threads) {
    return to_array(without_gil(
        [&] { return observed_cells(grammar, units, view(weights), resolve_threads(n_threads)); }));
  });
  py::class_<Counts>(module, "Counts")
      .def(py::init(&count_units))
      .def("expect", &expect)
      .def_property_readonly("n_units", &Counts::n_units);

  py::class_<Model>(module, "Mixture")
      .def(py::init(&make_model), arg("n_clusters"), arg("row_offsets").noconvert(),
           arg("strengths").noconvert(), arg("targets").noconvert(), arg("covariates"),
           arg("ridge"), py::keep_alive<1, 3>(), py::keep_alive<1, 4>(), py::keep_alive<1, 5>(),
           py::keep_alive<1, 6>())
      .def("fit", &fit_counts)
      .def("fit_remote", &fit_elsewhere);
}

}  // namespace trailmix::bindings
