// The experts that forecast the next state.
#include "forecast/next_state.hpp"

#include "bindings/arrays.hpp"
#include "chains/two_steps.hpp"
#include "forecast/examples.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::bindings {
namespace {

using namespace forecast;
using chains::Chains;

constexpr Index kLevelSize = Index{kRegimes} * kWidth;

// It holds the arrays that the log points into.
struct HeldLog {
  EventLog log;
  int n_clusters;
  py::tuple arrays;
};

HeldLog make_log(const chains::Units& units, const Array<Micros>& instants,
                 const Array<Micros>& local_times, const Array<bool>& began_earlier,
                 const Array<bool>& unfinished, const Array<double>& log_priors) {
  require(log_priors.ndim() == 2, "log_priors must be a matrix");
  const auto n_clusters = static_cast<int>(log_priors.shape(1));
  const chains::LogPriors priors(view(log_priors), units.sequences.size(), n_clusters);
  return {{units.sequences, view(instants), view(local_times), view(began_earlier),
           view(unfinished), priors},
          n_clusters,
          py::make_tuple(instants, local_times, began_earlier, unfinished, log_priors)};
}

struct HeldUsers {
  const HeldLog& log;
  const HeldLog& history;
  Array<Index> order;
  Array<Index> runs;
  bool share_cluster;

  [[nodiscard]] Users for_model(const Knowledge& knowledge) const {
    const int n_clusters = knowledge.chains.n_clusters();
    require(log.n_clusters == n_clusters && history.n_clusters == n_clusters,
            "each cluster needs a prior");
    return {log.log, history.log, view(order), view(runs), share_cluster};
  }
};

Product product_of(const Knowledge& knowledge, const Array<float>& exponents) {
  require(exponents.size() == kLevelSize || exponents.size() == kLevels * kLevelSize,
          "there must be exponents for the first level, or for all");
  return {knowledge, view(exponents)};
}

Knowledge count(const Chains& chains, const HeldLog& held, const Array<double>& weights,
                int n_threads) {
  Progress progress = watch_for_ctrl_c();
  return without_gil([&] {
    return Knowledge(chains, count_pooled(held.log, view(weights), chains.space(), progress),
                     resolve_threads(n_threads));
  });
}

Knowledge restore(const Chains& chains, const Array<Hash>& keys, const Array<double>& counts,
                  const Array<double>& frequencies, double chance_of_stay) {
  require(keys.size() == counts.size(), "each key needs a count");
  Pooled pooled{{}, copy_of(frequencies), chance_of_stay};
  for (Index i = 0; i < keys.size(); ++i) pooled.table.add(keys.data()[i], counts.data()[i]);
  return {chains, std::move(pooled), 1};
}

// The arguments of `restore`. Keys are sorted: in the table's order they would pile up in a new
// one.
py::tuple contents(const Knowledge& knowledge) {
  const Pooled& pooled = knowledge.pooled;
  std::vector<CountTable::Slot> slots = pooled.table.slots();
  std::erase_if(slots, [](const CountTable::Slot& slot) { return slot.key == 0; });
  std::ranges::sort(slots, {}, &CountTable::Slot::key);
  std::vector<Hash> keys;
  std::vector<double> counts;
  for (const auto [key, count] : slots) {
    keys.push_back(key);
    counts.push_back(count);
  }
  return py::make_tuple(to_array(std::move(keys)), to_array(std::move(counts)),
                        to_array(pooled.frequencies), pooled.chance_of_stay);
}

KnownChoices make_examples(const Knowledge& knowledge, const HeldUsers& users,
                           const Array<double>& weights, double one_in, int n_threads) {
  Progress progress = watch_for_ctrl_c();
  return without_gil([&] {
    return KnownChoices(knowledge, users.for_model(knowledge), view(weights), one_in,
                        resolve_threads(n_threads), progress);
  });
}

py::tuple derivatives(const KnownChoices& examples, int level, const Array<float>& exponents,
                      int n_threads) {
  require(level >= 0 && level < kLevels && exponents.size() == kLevelSize,
          "there must be exponents for one level");
  Derivatives sums = without_gil([&] {
    return examples.derivatives(static_cast<Level>(level), exponents.data(),
                                resolve_threads(n_threads));
  });
  return py::make_tuple(sums.loss, to_array(std::move(sums.gradients), {kRegimes, kWidth}),
                        to_array(std::move(sums.hessians), {kRegimes, kWidth, kWidth}));
}

Array<double> chances_after(const Knowledge& knowledge, const Array<float>& exponents,
                            const HeldUsers& users, const Array<Micros>& instants,
                            const Array<Micros>& local_times, int n_threads) {
  Array<double> out({users.log.log.sequences.size(), Index{knowledge.chains.space().n_states}});
  Progress progress = watch_for_ctrl_c();
  without_gil([&] {
    all_chances(product_of(knowledge, exponents), users.for_model(knowledge),
                {view(instants), view(local_times)}, out.mutable_data(), resolve_threads(n_threads),
                progress);
  });
  return out;
}

py::tuple likeliest_after(const Knowledge& knowledge, const Array<float>& exponents,
                          const HeldUsers& users, const Array<Micros>& instants,
                          const Array<Micros>& local_times, Index top, int n_threads) {
  Array<Code> states({users.log.log.sequences.size(), top});
  Array<double> chances({users.log.log.sequences.size(), top});
  Progress progress = watch_for_ctrl_c();
  without_gil([&] {
    likeliest(product_of(knowledge, exponents), users.for_model(knowledge),
              {view(instants), view(local_times)}, top, states.mutable_data(),
              chances.mutable_data(), resolve_threads(n_threads), progress);
  });
  return py::make_tuple(states, chances);
}

py::tuple two_steps_after(const Chains& chains, const Array<Code>& last,
                          const Array<double>& weights, Index top, int n_threads) {
  require(weights.size() == last.size() * chains.n_clusters(),
          "there must be one row of weights a prefix");
  Array<Code> states({Index{last.size()}, top});
  Array<double> chances({Index{last.size()}, top});
  Progress progress = watch_for_ctrl_c();
  without_gil([&] {
    likeliest_in_two_steps(chains, view(last), weights.data(), top, states.mutable_data(),
                           chances.mutable_data(), resolve_threads(n_threads), progress);
  });
  return py::make_tuple(states, chances);
}

py::list evaluate_users(const Knowledge& knowledge, const Array<float>& exponents,
                        const HeldUsers& users, const Array<double>& weights, Index n_ranks,
                        int n_threads) {
  Progress progress = watch_for_ctrl_c();
  auto methods = without_gil([&] {
    return evaluate(product_of(knowledge, exponents), users.for_model(knowledge), view(weights),
                    n_ranks, resolve_threads(n_threads), progress);
  });
  py::list rows;
  for (chains::Evaluation& sums : methods) {
    rows.append(py::make_tuple(sums.n_events, sums.log_loss, to_array(std::move(sums.ranks))));
  }
  return rows;
}

}  // namespace

void bind_next_state(py::module_& module) {
  module.def("likeliest_in_two_steps", &two_steps_after);
  py::class_<HeldLog>(module, "EventLog").def(py::init(&make_log), py::keep_alive<1, 2>());
  py::class_<HeldUsers>(module, "Users")
      .def(py::init<const HeldLog&, const HeldLog&, Array<Index>, Array<Index>, bool>(),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>());
  py::class_<Knowledge> knowledge(module, "Knowledge");
  knowledge.def(py::init(&restore), py::keep_alive<1, 2>())
      .def_static("count", &count, py::keep_alive<0, 1>())
      .def("contents", &contents)
      .def("chances", &chances_after)
      .def("likeliest", &likeliest_after)
      .def("evaluate", &evaluate_users);
  knowledge.attr("EXPERTS_AT") = kExpertsAt;
  knowledge.attr("REGIMES") = kRegimes;
  knowledge.attr("WIDTH") = kWidth;
  knowledge.attr("MOST_CANDIDATES") = kMostCandidates;
  py::class_<KnownChoices>(module, "KnownChoices")
      .def(py::init(&make_examples))
      .def("derivatives", &derivatives);
}

}  // namespace trailmix::bindings
