// Read from the bottom up: fit, then search, then explore, then Exploration. A search has these
// stages, of which most problems need only some:
//
//   1. If another problem is better searched instead, search that, climb from its best, and stop.
//   2. Under a heavy prior, explore briefly.
//   3. Explore under a light prior: first a sample of large data, then the whole. To explore is to
//      fill a pool of fits from random starts, and then to improve it by moves.
//   4. Climb from the best fit to convergence, under the full prior.
#include "em/search.hpp"

#include <algorithm>

#include "em/budget.hpp"
#include "em/trials.hpp"

namespace trailmix::em {
namespace {

// Trials only have to rank optima, so they stop well before the winner's last climb would.
constexpr double kTrialTolerance = 1e-6;

// The search ends after this many trials in a row without a gain, for each cluster and each unit
// of effort. More clusters have more moves to try.
constexpr Index kFailuresAllowed = 7;

// Where trials are costly, an optimum that draws one in this many of them is taken for the best.
constexpr Index kTrialsPerHit = 3;

// Fits compete under this share of the prior; see explore.
constexpr double kExploringPrior = 0.25;
// From this many pseudo-counts for each event, the prior decides which optimum is best.
constexpr double kHeavyPrior = 0.1;
constexpr Index kBriefEffortDivisor = 4;  // a brief search has a quarter of the effort

// A stage may use this share of the time left to it. The rest lets the winner converge.
constexpr double kExploringTime = 0.8;

// How far the progress bar has come after each stage.
constexpr double kShareAfterBriefSearch = 0.2;
constexpr double kShareAfterExploring = 0.95;
constexpr double kShareOfSample = 0.7;  // of the exploration that it begins

// Each stage has random numbers of its own, and so has each sample that it explores first.
constexpr std::uint64_t kBriefStream = 1 << 8;
constexpr std::uint64_t kMainStream = 2 << 8;

bool has_empty_cluster(const Fit& fit) { return std::ranges::min(fit.statistics.clusters()) <= 0; }

Outcome best_of(Trials& trials) {
  Pool& pool = trials.pool();
  const Index n_best = pool.n_trials_at_best();
  return {std::move(pool.fits().front()), pool.objectives(), n_best,
          static_cast<Index>(trials.n_passes())};
}

// Fills a pool with fits to one problem, and improves it by moves.
class Exploration {
 public:
  Exploration(const Problem& problem, const Settings& settings, std::uint64_t stream,
              Progress& progress)
      : problem_(problem),
        settings_(settings),
        stream_(stream),
        progress_(progress),
        sample_(problem.warm_up_sample(Random(settings.seed), settings.n_threads)),
        budget_(problem.pass_cost(), settings.effort, sample_.has_value()),
        stopping_{.max_steps = std::min(settings.max_steps, budget_.steps_per_trial),
                  .tolerance = std::max(settings.tolerance, kTrialTolerance),
                  .accelerate = true},
        trials_(problem,
                {.pool_size = budget_.pool_size,
                 .single_start = settings.effort == 1,
                 .seed = settings.seed,
                 .stream = stream,
                 .n_threads = settings.n_threads},
                progress) {}

  // Takes the progress bar up to `final_share`.
  Trials& run(std::vector<Fit> starts, double final_share) {
    const bool one_cluster = problem_.shape().n_clusters == 1;  // then there is one optimum
    const bool has_sample = sample_.has_value();
    Index n_random = one_cluster ? 1 : budget_.n_random_starts;
    if (sample_) {
      add_best_fits_of(*sample_, starts, kShareOfSample * final_share);
      sample_.reset();
      n_random = 0;
    }
    climb_from(std::move(starts), n_random);
    // After a sample, a random start has no chance against the pool.
    if (!one_cluster && !settled_) improve(/*restarts=*/!has_sample, final_share);
    progress_.share_done = final_share;
    return trials_;
  }

 private:
  void add_best_fits_of(const StandIn& sample, std::vector<Fit>& starts, double final_share) {
    Exploration smaller(*sample.problem, settings_, stream_ + 1, progress_);
    std::vector<Fit>& found = smaller.run({}, final_share).pool().fits();
    settled_ = smaller.settled_ && sample.has_same_optima;
    found.resize(std::min(std::ssize(found), budget_.n_starts_from_sample));
    for (Fit& fit : found) starts.push_back(sample.carry_back(std::move(fit)));
  }

  void climb_from(std::vector<Fit> starts, Index n_random) {
    const int n_threads = trials_.threads_per_trial();
    const auto starter = [&](Index i, Random& random) -> Proposal {
      if (i >= std::ssize(starts)) return {problem_.random_start(random, n_threads)};
      if (has_empty_cluster(starts[i]) && problem_.shape().n_clusters > 1) {
        return {problem_.fill_empty_cluster(starts[i], random, n_threads)};
      }
      return {std::move(starts[i])};
    };
    trials_.run(std::ssize(starts) + n_random, budget_.round_size, stopping_, starter);
  }

  // Round after round, moves away from fits of the pool and climbs from there.
  void improve(bool restarts, double final_share) {
    const Pool& pool = trials_.pool();
    const MoveOptions options{.budget = budget_.passes,
                              .restarts = restarts,
                              .large_passes = trials_.large_passes(),
                              .n_threads = trials_.threads_per_trial()};
    const auto moves = problem_.moves(pool.fits().front(), options, progress_);
    const auto starter = [&](Index /*i*/, Random& random) {
      return moves->propose(pool.draw(random), random);
    };
    const Index most_failures = kFailuresAllowed * settings_.effort * problem_.shape().n_clusters;
    const double first_share = progress_.share_done;

    while (!settled_ && trials_.n_passes() < budget_.passes &&
           pool.n_trials_since_gain() < most_failures && !progress_.should_stop()) {
      const double spent = trials_.n_passes() / budget_.passes;
      progress_.share_done = first_share + (final_share - first_share) * spent;
      trials_.run(budget_.round_size, budget_.round_size, stopping_, starter);

      const Index hits = pool.n_trials_at_best();
      const bool stands_out = hits >= settings_.effort && kTrialsPerHit * hits >= pool.n_trials();
      settled_ = budget_.costly_trials && stands_out;
    }
  }

  const Problem& problem_;
  Settings settings_;
  std::uint64_t stream_;
  Progress& progress_;
  std::optional<StandIn> sample_;
  Budget budget_;
  Stopping stopping_;
  Trials trials_;
  bool settled_ = false;  // one optimum stands out, so more trials would be wasted
};

// The prior charges each cluster for differing from the data as a whole. At the strength that
// predicts best, it would rank a merger of distinct clusters on sparse data above the truth, so
// fits compete under a lighter one. But under that, random starts stick on noise; a brief search
// under the full prior gives a better start, unless one was given.
Outcome explore(const Problem& problem, std::vector<Fit> starts, Settings settings,
                Progress& progress) {
  const bool has_whole_start = !std::ranges::all_of(starts, has_empty_cluster);
  if (!has_whole_start && problem.shape().n_clusters > 1 && problem.prior_weight() > kHeavyPrior) {
    Settings brief = settings;
    brief.effort = (settings.effort + kBriefEffortDivisor - 1) / kBriefEffortDivisor;
    Exploration first(problem, brief, kBriefStream, progress);
    Fit& best = first.run({}, kShareAfterBriefSearch).pool().fits().front();
    starts.emplace_back(std::move(best.statistics));
    settings.effort = std::max(Index{1}, settings.effort - brief.effort);
  }
  const auto lighter = problem.with_prior_scaled(kExploringPrior);
  Exploration exploration(*lighter, settings, kMainStream, progress);
  Outcome outcome = best_of(exploration.run(std::move(starts), kShareAfterExploring));
  // Objectives under another prior do not belong in the winner's trace.
  if (problem.prior_weight() > 0) outcome.best.trace.clear();
  return outcome;
}

// Climbs from each of the starts, or else from random ones, and keeps the best.
Outcome climb_each(const Problem& problem, std::vector<Fit> starts, const Settings& settings,
                   Progress& progress) {
  const Index n = starts.empty() ? settings.effort : std::ssize(starts);
  const Stopping stopping{settings.max_steps, settings.tolerance, settings.accelerate};
  Trials trials(problem,
                {.pool_size = 1,
                 .single_start = n == 1,
                 .seed = settings.seed,
                 .stream = 0,
                 .n_threads = settings.n_threads},
                progress);
  trials.run(n, n, stopping, [&](Index i, Random& random) -> Proposal {
    if (starts.empty()) return {problem.random_start(random, trials.threads_per_trial())};
    return {std::move(starts[i])};
  });
  return best_of(trials);
}

Outcome search(const Problem& problem, std::vector<Fit> starts, const Settings& settings,
               Progress& progress) {
  const double deadline = progress.deadline;
  progress.deadline = kExploringTime * deadline;

  if (std::optional<StandIn> substitute = problem.search_instead(settings.n_threads)) {
    std::vector<Fit> its_starts;
    if (substitute->has_same_optima) its_starts = starts;
    Outcome found = search(*substitute->problem, std::move(its_starts), settings, progress);
    progress.deadline = deadline;
    std::erase_if(starts, has_empty_cluster);  // only a search could fill it
    starts.insert(starts.begin(), substitute->carry_back(std::move(found.best)));
    substitute.reset();
    Outcome climbed = climb_each(problem, std::move(starts), settings, progress);
    return {std::move(climbed.best), std::move(found.trials), found.n_best, climbed.n_passes};
  }

  Outcome outcome = explore(problem, std::move(starts), settings, progress);
  progress.deadline = deadline;
  const Stopping to_convergence{settings.max_steps, settings.tolerance, /*accelerate=*/true};
  Climber climber(problem, progress, settings.n_threads);
  outcome.n_passes += climber.climb(outcome.best, to_convergence);
  return outcome;
}

}  // namespace

Outcome fit(const Problem& problem, std::vector<Fit> starts, const Settings& settings,
            Progress& progress) {
  if (settings.search) return search(problem, std::move(starts), settings, progress);
  return climb_each(problem, std::move(starts), settings, progress);
}

}  // namespace trailmix::em
