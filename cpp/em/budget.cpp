// The figures were tuned on the public data sets of docs/benchmarks/mixture.md, for the best median
// log-likelihood at a given time.
#include "em/budget.hpp"

#include <algorithm>

namespace trailmix::em {
namespace {

// For each unit of effort: the nanoseconds to spend, and bounds on the passes that they buy.
constexpr double kExploringWork = 4.8e8;
constexpr double kRefiningWork = 1.4e8;  // after a sample, most of the exploring is done
constexpr double kMostPasses = 1400;     // small data stops gaining about here
constexpr double kFewestPasses = 12;     // even huge data gets a few trials

constexpr double kCostlyPass = 150'000;  // nanoseconds

// A large pool keeps more kinds of fit alive, but each needs many trials to come to anything.
// With few trials, a small pool spends them on the best and gives up sooner on the rest.
constexpr double kPassesPerPoolFit = 2700;
constexpr Index kSmallPool = 3;
constexpr Index kLargePool = 8;

// Trials of one round run side by side and can't build on each other, so a small budget has small
// rounds. Sixteen keep that many threads busy.
constexpr double kPassesPerRoundPlace = 400;
constexpr Index kSmallRound = 2;
constexpr Index kLargeRound = 16;

// No trial may take more than a quarter of the budget, beyond the steps that show its promise.
constexpr double kFewestTrials = 4;
constexpr Index kStepsToShowPromise = 8;

// About what a trial costs from each kind of start, and so how many of them are affordable.
constexpr double kPassesPerRandomStart = 100;
constexpr double kPassesPerStartFromSample = 150;

}  // namespace

Budget::Budget(double pass_cost, Index effort, bool after_sample)
    : costly_trials(pass_cost >= kCostlyPass) {
  const double work = after_sample ? kRefiningWork : kExploringWork;
  passes = static_cast<double>(effort) * std::clamp(work / pass_cost, kFewestPasses, kMostPasses);
  const auto affordable = [&](double passes_each) {
    return static_cast<Index>(passes / passes_each);
  };

  pool_size = std::clamp(affordable(kPassesPerPoolFit), kSmallPool, kLargePool);
  if (costly_trials) pool_size = kSmallPool;
  round_size =
      std::clamp(affordable(kPassesPerRoundPlace), kSmallRound, std::max(kLargeRound, effort));
  steps_per_trial = affordable(kFewestTrials) + kStepsToShowPromise;
  n_random_starts = std::min(effort, affordable(kPassesPerRandomStart) + 1);
  n_starts_from_sample = affordable(kPassesPerStartFromSample) + 1;
}

}  // namespace trailmix::em
