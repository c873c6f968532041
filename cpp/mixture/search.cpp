#include "mixture/search.hpp"

#include <algorithm>
#include <cmath>

#include "mixture/anneal.hpp"
#include "mixture/moves.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::mixture {
namespace {

double env(const char* n, double d) { return getenv(n) ? atof(getenv(n)) : d; }

// Effort is counted in passes and not in seconds, so that a seed gives one answer on any machine.
// These are for each start asked for.
const double kMostPasses = env("MOST", 800);
const double kLeastPasses = env("LEAST", 12);
const double kWork = env("WORK", 1.2e8);  // in the units of SparseRows::cost
const double kStale = env("STALE", 1);

const double kTrialTolerance = env("TTOL", 1e-6);
const double kSame = env("SAME", 1e-5);  // relative difference within which two optima are one
const double kHard = env("HARD", 0.9);
const double kSweeps = env("SWEEPS", 60);
const double kHeat = env("HEAT", 0.3);
const double kAnnealShare = env("ASHARE", 0.5);
const double kFresh = env("FRESH", 0.1);
const Index kPool = (Index)env("POOL", 4);
const Index kRound = (Index)env("ROUND", 16);
constexpr double kSweepCost = 6;  // in passes
const double kSampleCost = env("SAMPLE", 200'000);
constexpr double kSampleStep = 10;           // between one sample and the next larger
constexpr double kSharedPassCost = 600'000;  // from here on, threads share each pass
constexpr double kFitBytes = 200e6;          // for the fits that are held at once

// Runs of EM on one set of counts, in rounds, and the best distinct fits that they have found.
class Trials {
 public:
  // Makes a start, and may add to the passes that the trial has cost.
  using Start = std::function<Fit(Index i, Random& random, Em& em, double& passes)>;

  Trials(const Model& model, const Counts& counts, const Settings& settings, Watch& watch)
      : pass_cost(static_cast<double>((counts.rows().cost() + 6 * model.n_cells() + 1000) *
                                      std::max(model.stride(), Index{6})) /
                  8),
        inner_threads(pass_cost >= kSharedPassCost || settings.n_starts == 1 ? settings.n_threads
                                                                             : 1),
        room(std::max(Index{2}, static_cast<Index>(kFitBytes / 8) / model.table_size())),
        model_(model),
        counts_(counts),
        settings_(settings),
        watch_(watch),
        ems_(settings.n_threads / inner_threads) {}

  const double pass_cost;
  const int inner_threads;
  const Index room;       // how many fits may be held
  std::vector<Fit> pool;  // best first
  std::vector<double> objectives;
  double passes = 0;
  Index last_gain = 0;  // the number of trials when the best last improved

  Em& em(int thread = 0) {
    if (!ems_[thread]) ems_[thread] = std::make_unique<Em>(model_, counts_, watch_, inner_threads);
    return *ems_[thread];
  }

  // Each trial's stream and rival are fixed before its round, so threads change nothing.
  void run(Index n, Index round, Stopping stopping, const Start& start) {
    round = std::min(round, room / 2);
    for (Index first = 0; first < n && (pool.empty() || !watch_.should_stop()); first += round) {
      std::vector<Fit> fits(std::min(round, n - first));
      std::vector<double> costs(fits.size());
      if (settings_.search && std::ssize(pool) == pool_size())
        stopping.rival = pool.back().objective;
      parallel_for(std::ssize(fits), static_cast<int>(ems_.size()), [&](Index i, int thread) {
        if (i > 0 && watch_.should_stop()) return;
        Random random(settings_.seed, counts_.n_units(), objectives.size() + i);
        fits[i] = start(first + i, random, em(thread), costs[i]);
        costs[i] += static_cast<double>(em(thread).climb(fits[i], stopping));
      });
      for (std::size_t i = 0; i < fits.size(); ++i) {
        passes += costs[i];
        if (costs[i] > 0) admit(std::move(fits[i]));
      }
      watch_.best = pool.front().log_likelihood;
    }
  }

  [[nodiscard]] static bool same(double a, double b) {
    return std::abs(a - b) <= kSame * std::abs(a) + 1e-9;
  }

 private:
  [[nodiscard]] Index pool_size() const { return settings_.search ? std::min(kPool, room / 2) : 1; }

  void admit(Fit fit) {
    if (std::isnan(fit.objective)) fit.objective = kWorst;
    objectives.push_back(fit.objective);
    const auto twin = std::ranges::find_if(
        pool, [&](const Fit& other) { return same(other.objective, fit.objective); });
    if (twin == pool.end()) {
      if (pool.empty() || fit.objective > pool.front().objective)
        last_gain = std::ssize(objectives);
      pool.push_back(std::move(fit));
    } else if (fit.objective > twin->objective) {
      *twin = std::move(fit);
    }
    std::ranges::stable_sort(pool, std::greater{}, &Fit::objective);
    if (std::ssize(pool) > pool_size()) pool.pop_back();
  }

  const Model& model_;
  const Counts& counts_;
  const Settings& settings_;
  Watch& watch_;
  std::vector<std::unique_ptr<Em>> ems_;
};

Fit start_at(Table counts) {
  Fit fit;
  fit.counts = std::move(counts);
  return fit;
}

// Fills the pool of `trials`: from a search of a sample if the data is large, else from random
// starts; then improves it by moves. Reports progress up to `share`.
void search(const Model& model, const Counts& counts, std::vector<Table> given,
            const Settings& settings, Watch& watch, Trials& trials, double share) {
  const auto effort = static_cast<double>(settings.n_starts);
  const double budget = effort * std::clamp(kWork / trials.pass_cost, kLeastPasses, kMostPasses);
  const Index round = std::clamp(static_cast<Index>(budget / 400), Index{2},
                                 std::max(kRound, settings.n_starts * kRound / 16));
  const Stopping stopping{std::min(settings.max_steps, static_cast<Index>(budget / 4) + 8),
                          std::max(settings.tolerance, kTrialTolerance), true};
  const Moves moves(model, counts, settings.n_threads);
  const int threads = trials.inner_threads;

  // A sample must still have many events for each parameter, and many units for each cluster.
  const auto cost = static_cast<double>(counts.rows().cost());
  const double sample_share =
      std::max({kSampleCost / cost, 1 / kSampleStep,
                10.0 * model.n_clusters * static_cast<double>(model.n_cells()) / cost,
                300.0 * model.n_clusters / static_cast<double>(counts.n_units())});
  Index n_random = std::min(settings.n_starts, static_cast<Index>(budget / 100) + 1);
  if (model.n_clusters == 1) n_random = 1;
  if (sample_share < 0.4 && model.n_clusters > 1) {
    Model plain = model;  // covariates are left to the whole data
    plain.covariates = nullptr;
    const Counts sample = counts.sample(sample_share, static_cast<Code>(model.n_cells()),
                                        Random(settings.seed), settings.n_threads);
    Trials smaller(plain, sample, settings, watch);
    search(plain, sample, {}, settings, watch, smaller, share * 0.6);
    for (Fit& found : smaller.pool) {
      found.counts.insert(found.counts.begin() + plain.sizes_at(),
                          model.sizes_at() - plain.sizes_at(), 0.0);
      given.push_back(moves.loosened(std::move(found.counts), settings.n_threads).counts);
    }
    n_random = 0;
  }
  trials.run(std::ssize(given) + n_random, round, stopping,
             [&](Index i, Random& random, Em&, double&) {
               if (i >= std::ssize(given)) return moves.start(random, threads);
               Fit fit = start_at(std::move(given[i]));
               const auto sizes = std::span(fit.counts).subspan(model.sizes_at(), model.n_clusters);
               if (model.n_clusters > 1 && std::ranges::min(sizes) == 0)
                 return moves.reseat(fit, random, threads);
               return fit;
             });
  if (model.n_clusters == 1) return;

  std::optional<Annealer> annealer;
  const auto sweeps = static_cast<Index>(std::min(kSweeps, budget / kSweepCost / 8));
  const double first_share = watch.share_done;
  const auto enough_failures = static_cast<Index>(kStale * effort * model.n_clusters);
  if (sweeps >= 10 &&
      assign(model, counts, trials.em().logs(trials.pool[0]), settings.n_threads).certainty >
          kHard) {
    annealer.emplace(model, counts);
  }
  while (trials.passes < budget && !watch.should_stop() &&
         std::ssize(trials.objectives) - trials.last_gain < enough_failures) {
    watch.share_done = first_share + (share - first_share) * trials.passes / budget;
    trials.run(round, round, stopping, [&](Index, Random& random, Em& em, double& passes) {
      const double pick = random.uniform();
      const Fit& from =
          trials.pool[static_cast<Index>(pick * pick * static_cast<double>(trials.pool.size()))];
      if (annealer && random.uniform() < kAnnealShare) {
        auto clusters =
            assign(model, counts,
                   em.logs(random.uniform() < 0.5 ? from : moves.reseat(from, random, threads)),
                   threads)
                .clusters;
        passes += kSweepCost * static_cast<double>(sweeps);
        const double heat = kHeat * (0.3 + random.uniform());
        return moves.loosened(annealer->run(std::move(clusters), heat, sweeps, random, watch),
                              threads);
      }
      if (n_random > 0 && random.uniform() < kFresh) return moves.start(random, threads);
      return moves.reseat(from, random, threads);
    });
  }
  watch.share_done = share;
}

}  // namespace

Outcome fit(const Model& model, const Counts& counts, std::vector<Table> given,
            const Settings& settings, Watch& watch) {
  Trials trials(model, counts, settings, watch);
  const Stopping stopping{settings.max_steps, settings.tolerance, settings.search};
  if (settings.search) {
    watch.allowance = 0.8;  // the rest is for the winner to converge
    search(model, counts, std::move(given), settings, watch, trials, 0.95);
  } else if (given.empty()) {
    const Moves moves(model, counts, settings.n_threads);
    trials.run(settings.n_starts, settings.n_starts, stopping,
               [&](Index, Random& random, Em&, double&) {
                 return moves.start(random, trials.inner_threads);
               });
  } else {
    trials.run(std::ssize(given), 1, stopping,
               [&](Index i, Random&, Em&, double&) { return start_at(std::move(given[i])); });
  }

  Outcome outcome{std::move(trials.pool.front()), trials.objectives};
  trials.pool.clear();
  outcome.n_best = std::ranges::count_if(
      outcome.trials, [&](double end) { return Trials::same(outcome.best.objective, end); });
  outcome.n_passes = static_cast<Index>(trials.passes);
  if (settings.search) {
    watch.allowance = 1;
    outcome.n_passes += trials.em().climb(outcome.best, stopping);
  }
  return outcome;
}

}  // namespace trailmix::mixture
