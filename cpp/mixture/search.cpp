#include "mixture/search.hpp"

#include <algorithm>
#include <numeric>

#include "mixture/anneal.hpp"
#include "mixture/moves.hpp"

namespace trailmix::mixture {
namespace {

// Effort is counted in passes and not in seconds, so that a seed gives one answer on any machine.
// These are for each start asked for; work is in the units of SparseRows::cost.
constexpr double kMostPasses = 1400;
constexpr double kLeastPasses = 12;
constexpr double kExploringWork = 4.8e8;
constexpr double kRefiningWork = 1.4e8;  // where a sample has been explored
constexpr double kFailures = 7;          // in a row, for each cluster, that end the search

constexpr double kExploringPrior = 0.25;  // of the full strength
constexpr double kHeavyPrior = 0.1;       // pseudo-counts for each event
constexpr double kTrialTolerance = 1e-6;
constexpr Index kRound = 16;  // trials at once, unless more starts are asked for
constexpr double kDearPass = 150'000;
constexpr Index kSmallPool = 3;
constexpr Index kLargePool = 8;

constexpr double kHard = 0.9;  // the mean top posterior from which annealing pays
constexpr double kSweeps = 60;
constexpr double kSweepCost = 16;  // in passes

constexpr double kLeastSampleCost = 200'000;
constexpr double kLeastSampleShare = 0.2;  // a smaller one ranks optima unlike the whole does
constexpr double kMostSampleShare = 0.4;

// A sample must still have many events for each parameter, and many units for each cluster.
double sample_share(const Model& model, const Counts& counts) {
  const auto cost = static_cast<double>(counts.rows().cost());
  return std::max({kLeastSampleCost / cost, kLeastSampleShare,
                   10.0 * model.n_clusters * static_cast<double>(model.n_cells()) / cost,
                   300.0 * model.n_clusters / static_cast<double>(counts.n_units())});
}

// The search of one set of counts. It fills the pool from a search of a sample if the data is
// large, else from random starts, and then improves the pool by moves.
class Search {
 public:
  Search(const Model& model, const Counts& counts, std::vector<double> pooled,
         const Settings& settings, Watch& watch, Trials& trials)
      : model_(model),
        counts_(counts),
        settings_(settings),
        watch_(watch),
        trials_(trials),
        moves_(model, std::move(pooled)),
        sampled_(model.n_clusters > 1 && sample_share(model, counts) < kMostSampleShare),
        budget_(static_cast<double>(settings.n_starts) *
                std::clamp((sampled_ ? kRefiningWork : kExploringWork) / trials.pass_cost,
                           kLeastPasses, kMostPasses)),
        round_(std::clamp(per(400), Index{2}, std::max(kRound, settings.n_starts))),
        stopping_{std::min(settings.max_steps, per(4) + 8),
                  std::max(settings.tolerance, kTrialTolerance), true} {}

  // Reports progress up to `share`.
  void run(std::vector<Table> given, double share) {
    // With few trials to make, a small pool spends them on the best and gives up sooner on others.
    trials_.keep(!dear() ? std::clamp(per(2700), kSmallPool, kLargePool) : kSmallPool);
    Index n_random = model_.n_clusters == 1 ? 1 : std::min(settings_.n_starts, per(100) + 1);
    if (sampled_) {
      add_best_of_sample(given, 0.7 * share);
      n_random = 0;
    }
    trials_.run(std::ssize(given) + n_random, round_, stopping_,
                [&](Index i, Random& random, Em& /*em*/, double& /*passes*/) {
                  return i < std::ssize(given) ? filled(std::move(given[i]), random)
                                               : moves_.start(random, trials_.inner_threads);
                });
    if (model_.n_clusters > 1 && !settled_) improve(share);
    watch_.share_done = share;
  }

 private:
  [[nodiscard]] bool dear() const { return trials_.pass_cost >= kDearPass; }

  // How many jobs of this many passes the budget allows.
  [[nodiscard]] Index per(double passes) const { return static_cast<Index>(budget_ / passes); }

  void add_best_of_sample(std::vector<Table>& given, double share) {
    Model plain = model_;  // covariates are left to the whole data
    plain.covariates = nullptr;
    const Counts sample =
        counts_.sample(sample_share(model_, counts_), static_cast<Code>(model_.n_cells()),
                       Random(settings_.seed), settings_.n_threads);
    Trials smaller(plain, sample, settings_, watch_);
    Search search(plain, sample, sample.pooled(settings_.n_threads), settings_, watch_, smaller);
    search.run({}, share);
    settled_ = search.settled_ && model_.covariates == nullptr;
    smaller.pool.resize(std::min<Index>(std::ssize(smaller.pool), per(150) + 1));
    for (Fit& found : smaller.pool) {
      found.counts.insert(found.counts.begin() + plain.sizes_at(),
                          model_.sizes_at() - plain.sizes_at(), 0.0);
      given.push_back(moves_.loosened(std::move(found.counts), settings_.n_threads).counts);
    }
  }

  // A start at these counts, with an empty cluster put to use.
  Fit filled(Table counts, Random& random) const {
    Fit fit(std::move(counts));
    const auto sizes = std::span(fit.counts).subspan(model_.sizes_at(), model_.n_clusters);
    if (model_.n_clusters == 1 || std::ranges::min(sizes) > 0) return fit;
    return moves_.reseat(fit, random, trials_.inner_threads);
  }

  void improve(double share) {
    sweeps_ = std::min(static_cast<Index>(kSweeps), per(8 * kSweepCost));
    if (sweeps_ >= 10 && !watch_.should_stop()) {
      const Table& logs = trials_.em().logs(trials_.pool[0]);
      if (assign(model_, counts_, logs, settings_.n_threads).certainty > kHard) {
        annealer_.emplace(model_, counts_, trials_.shares_passes, trials_.inner_threads);
      }
    }
    const double first_share = watch_.share_done;
    const auto enough_failures =
        static_cast<Index>(kFailures * static_cast<double>(settings_.n_starts) * model_.n_clusters);
    while (!settled_ && trials_.passes < budget_ && !watch_.should_stop() &&
           std::ssize(trials_.objectives) - trials_.last_gain < enough_failures) {
      watch_.share_done = first_share + (share - first_share) * trials_.passes / budget_;
      trials_.run(round_, round_, stopping_,
                  [&](Index /*i*/, Random& random, Em& em, double& passes) {
                    return propose(random, em, passes);
                  });
      // Where trials are dear, an optimum that draws a third of them is taken for the best.
      const Index hits = count_at(trials_.pool[0].objective, trials_.objectives);
      settled_ = dear() && hits >= settings_.n_starts && 3 * hits >= std::ssize(trials_.objectives);
    }
  }

  // A move from one of the pool, the better ones more often. Each kind finds optima that the
  // others miss.
  Fit propose(Random& random, Em& em, double& passes) const {
    const int threads = trials_.inner_threads;
    const double pick = random.uniform();
    const Fit& from =
        trials_.pool[static_cast<Index>(pick * pick * static_cast<double>(trials_.pool.size()))];
    if (annealer_ && random.uniform() < 0.5) {
      const Table& logs =
          random.uniform() < 0.5 ? em.logs(from) : em.logs(moves_.reseat(from, random, threads));
      const double heat = 0.1 + 0.3 * random.uniform();
      passes += kSweepCost * static_cast<double>(sweeps_);
      auto clusters = assign(model_, counts_, logs, threads).clusters;
      return moves_.loosened(annealer_->run(std::move(clusters), heat, sweeps_, random, watch_),
                             threads);
    }
    const double kind = random.uniform();
    if (kind < 0.1 && !sampled_) return moves_.start(random, threads);
    if (kind < 0.33) return moves_.shake(from, random, threads);
    if (kind < 0.53) return moves_.reseed(from, counts_, em.logs(from), random, threads);
    return moves_.reseat(from, random, threads);
  }

  const Model& model_;
  const Counts& counts_;
  const Settings& settings_;
  Watch& watch_;
  Trials& trials_;
  Moves moves_;
  bool sampled_;
  double budget_;  // in passes
  Index round_;
  Stopping stopping_;
  bool settled_ = false;
  Index sweeps_ = 0;
  std::optional<Annealer> annealer_;
};

Outcome best_of(Trials& trials) {
  Outcome outcome{std::move(trials.pool.front()), std::move(trials.objectives)};
  outcome.n_best = count_at(outcome.best.objective, outcome.trials);
  outcome.n_passes = static_cast<Index>(trials.passes);
  return outcome;
}

// The prior charges each cluster for differing from the pooled chain. At the strength that predicts
// best, it would rank a merger of distinct clusters on sparse data above the truth, so fits compete
// under a lighter one. But under that, random starts stick on noise; a short search under the full
// prior gives better ones.
Outcome explore(const Model& model, const Counts& counts, std::vector<Table> given,
                Settings settings, Watch& watch) {
  std::vector<double> strengths(model.strengths.begin(), model.strengths.end());
  const double n_pseudo =
      model.n_clusters * std::accumulate(strengths.begin(), strengths.end(), 0.0);
  const std::vector<double> pooled = counts.pooled(settings.n_threads);
  if (model.n_clusters > 1 &&
      n_pseudo > kHeavyPrior * std::accumulate(&pooled[0], &pooled[model.n_cells()], 0.0)) {
    Settings brief = settings;
    brief.n_starts = (settings.n_starts + 3) / 4;
    Trials first(model, counts, brief, watch);
    Search(model, counts, pooled, brief, watch, first).run({}, 0.2);
    given.push_back(std::move(first.pool.front().counts));
    settings.n_starts = std::max(Index{1}, settings.n_starts - brief.n_starts);
  }
  for (double& strength : strengths) strength *= kExploringPrior;
  Model lighter = model;
  lighter.strengths = strengths;
  Trials trials(lighter, counts, settings, watch);
  Search(lighter, counts, pooled, settings, watch, trials).run(std::move(given), 0.95);
  Outcome outcome = best_of(trials);
  if (!std::ranges::equal(strengths, model.strengths)) outcome.best.trace.clear();
  return outcome;
}

}  // namespace

Outcome fit(const Model& model, const Counts& counts, std::vector<Table> given,
            const Settings& settings, Watch& watch) {
  const Stopping stopping{settings.max_steps, settings.tolerance, settings.search};
  if (settings.search) {
    watch.allowance = 0.8;  // the rest is for the winner to converge
    Outcome outcome = explore(model, counts, std::move(given), settings, watch);
    watch.allowance = 1;
    outcome.n_passes += Em(model, counts, watch, settings.n_threads).climb(outcome.best, stopping);
    return outcome;
  }
  Trials trials(model, counts, settings, watch);
  if (given.empty()) {
    const Moves moves(model, counts.pooled(settings.n_threads));
    trials.run(settings.n_starts, settings.n_starts, stopping,
               [&](Index /*i*/, Random& random, Em& /*em*/, double& /*passes*/) {
                 return moves.start(random, trials.inner_threads);
               });
  } else {
    trials.run(std::ssize(given), 1, stopping,
               [&](Index i, Random& /*random*/, Em& /*em*/, double& /*passes*/) {
                 return Fit(std::move(given[i]));
               });
  }
  return best_of(trials);
}

Outcome fit_remote(const Model& model, const Expect& expect, std::vector<double> pooled,
                   std::vector<Table> given, const Settings& settings, Watch& watch) {
  const Moves moves(model, std::move(pooled));
  Em em(model, expect, watch, 1);
  Outcome outcome;
  const Index n = given.empty() ? settings.n_starts : std::ssize(given);
  for (Index i = 0; i < n && (i == 0 || !watch.should_stop()); ++i) {
    Random random(settings.seed, 0, i);  // the starts of plain EM in one process
    Fit fit = given.empty() ? moves.start(random, 1) : Fit(std::move(given[i]));
    outcome.n_passes += em.climb(fit, {settings.max_steps, settings.tolerance, settings.search});
    outcome.trials.push_back(fit.objective);
    if (i == 0 || fit.objective > outcome.best.objective) outcome.best = std::move(fit);
  }
  outcome.n_best = count_at(outcome.best.objective, outcome.trials);
  return outcome;
}

}  // namespace trailmix::mixture
