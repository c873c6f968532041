// Fitting the mixture.
#include "bindings/tables.hpp"
#include "chains/duplicates.hpp"
#include "chains/information.hpp"
#include "chains/strengths.hpp"
#include "em/search.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::bindings {
namespace {

using namespace chains;

constexpr Index kMaxStarts = 1 << 20;  // guards memory; users' limit is in settings.py

em::Outcome fit(const em::Problem& problem, const std::vector<TableArrays>& given, bool search,
                bool accelerate, Index effort, Index max_steps, double tolerance,
                std::uint64_t seed, double time_limit, const py::function& report, int n_threads) {
  require(effort >= 1 && effort <= kMaxStarts, "the number of starts is out of range");
  std::vector<em::Fit> starts;
  starts.reserve(given.size());
  for (const TableArrays& start : given) starts.emplace_back(to_table(start, problem.shape()));
  const em::Settings settings{
      search, accelerate, effort, max_steps, tolerance, seed, resolve_threads(n_threads)};
  Progress progress =
      watch_for_ctrl_c([&](double share, double best) { report(share, best); }, time_limit);
  return without_gil([&] { return em::fit(problem, std::move(starts), settings, progress); });
}

py::object coefficients_of(const em::Outcome& outcome) {
  if (outcome.best.coefficients.empty()) return py::none();
  return py::cast(to_arrays(outcome.best.coefficients));
}

Dataset make_dataset(Shared<Cells> cells, Shared<Data> whole, Shared<Counts> local,
                     bool local_is_sample, Shared<Counts> covariates) {
  return {std::move(cells), std::move(whole), std::move(local), local_is_sample,
          std::move(covariates)};
}

ChainProblem make_problem(const Dataset& data, Shared<Prior> prior, int n_clusters,
                          double slope_precision) {
  require(n_clusters >= 1 && n_clusters <= kMaxClusters, "the number of clusters is out of range");
  return {data, std::move(prior), n_clusters, slope_precision};
}

py::tuple chains_of(const ChainProblem& problem, const TableArrays& statistics) {
  const Table counts = to_table(statistics, problem.shape());
  ChainValues chains = without_gil([&] { return problem.prior().chains(counts); });
  const Index n_cells = std::ssize(chains.keys);
  return py::make_tuple(to_array(std::move(chains.keys)),
                        to_array(std::move(chains.values), {n_cells, counts.shape().n_clusters}));
}

TableArrays logs_of(const ChainProblem& problem, const TableArrays& statistics, int n_threads) {
  return to_arrays(
      problem.logs_of(to_table(statistics, problem.shape()), resolve_threads(n_threads)));
}

Array<double> smoothing_for(const ChainProblem& problem, const TableArrays& statistics,
                            const Data& held_out, bool by_row, int n_threads) {
  const Table counts = to_table(statistics, problem.shape());
  return to_array(without_gil([&] {
    return learn_smoothing(problem, counts, held_out, by_row, resolve_threads(n_threads));
  }));
}

py::tuple spare_of(const ChainProblem& problem, const TableArrays& statistics) {
  const Table counts = to_table(statistics, problem.shape());
  const Spare spare = without_gil([&] { return spare_clusters(problem, counts); });
  return py::make_tuple(spare.empty, spare.duplicates);
}

py::tuple information_lost(const ChainProblem& problem, const TableArrays& parameters,
                           int n_threads) {
  const Table logs = to_table(parameters, problem.shape());
  Progress progress = watch_for_ctrl_c();
  LostInformation lost = without_gil(
      [&] { return lost_information(problem, logs, resolve_threads(n_threads), progress); });
  py::list responses;
  for (Table& response : lost.responses) {
    responses.append(std::get<0>(to_arrays(response)));
    response = Table();  // so that only one is held twice
  }
  return py::make_tuple(to_array(std::move(lost.matrix)), responses);
}

}  // namespace

void bind_fitting(py::module_& module) {
  using em::Outcome;
  using py::arg;
  py::class_<Outcome>(module, "Outcome")
      .def_property_readonly("statistics",
                             [](const Outcome& o) { return to_arrays(o.best.statistics); })
      .def_property_readonly("coefficients", &coefficients_of)
      .def_property_readonly("log_likelihood",
                             [](const Outcome& o) { return o.best.log_likelihood; })
      .def_property_readonly("converged", [](const Outcome& o) { return o.best.converged; })
      .def_property_readonly("trace", [](const Outcome& o) { return to_array(o.best.trace); })
      .def_property_readonly("trials", [](const Outcome& o) { return to_array(o.trials); })
      .def_readonly("n_best", &Outcome::n_best)
      .def_readonly("n_passes", &Outcome::n_passes);
  py::class_<em::Problem>(module, "Problem")
      .def("fit", &fit, arg("starts"), py::kw_only(), arg("search"), arg("accelerate"),
           arg("effort"), arg("max_steps"), arg("tolerance"), arg("seed"), arg("time_limit"),
           arg("report"), arg("n_threads"));

  py::class_<Dataset>(module, "Dataset")
      .def(py::init(&make_dataset), arg("cells").none(false), arg("whole").none(false),
           arg("local").none(false), arg("local_is_sample"), arg("covariates"))
      .def_property_readonly("is_thin_for_its_order", &Dataset::is_thin_for_its_order);
  py::class_<ChainProblem, em::Problem>(module, "ChainProblem")
      .def(py::init(&make_problem), arg("data"), arg("prior").none(false), arg("n_clusters"),
           arg("slope_precision"))
      .def("chains", &chains_of)
      .def("logs_of", &logs_of)
      .def("learn_smoothing", &smoothing_for)
      .def("spare_clusters", &spare_of)
      .def("lost_information", &information_lost);
}

}  // namespace trailmix::bindings
