#include "em/trials.hpp"

#include <algorithm>

#include "runtime/parallel.hpp"

namespace trailmix::em {
namespace {

// Nanoseconds. From here on, a pass dwarfs the cost of handing its parts to threads.
constexpr double kLargePass = 600'000;

// 100 MB of fits, so that a large alphabet does not multiply its tables by the size of the pool.
constexpr Index kDoublesHeld = 12'500'000;

}  // namespace

Trials::Trials(const Problem& problem, const Options& options, Progress& progress)
    : problem_(problem),
      options_(options),
      progress_(progress),
      large_passes_(problem.pass_cost() >= kLargePass),
      threads_per_trial_(large_passes_ || options.single_start ? options.n_threads : 1),
      most_fits_(std::max(Index{1}, kDoublesHeld / problem.shape().n_doubles())),
      pool_(std::min(options.pool_size, most_fits_)),
      climbers_(options.n_threads / threads_per_trial_) {}

Climber& Trials::climber(int thread) {
  std::unique_ptr<Climber>& own = climbers_[thread];
  if (!own) own = std::make_unique<Climber>(problem_, progress_, threads_per_trial_);
  return *own;
}

void Trials::run(Index n, Index round_size, Stopping stopping, const Starter& starter) {
  round_size = std::min(round_size, most_fits_);
  for (Index first = 0; first < n; first += round_size) {
    if (!pool_.fits().empty() && progress_.should_stop()) return;
    // Plain EM runs every start to its end, as its users expect.
    if (stopping.accelerate) stopping.rival = pool_.entry_level();

    std::vector<Proposal> round(std::min(round_size, n - first));
    parallel_for(std::ssize(round), static_cast<int>(climbers_.size()), [&](Index i, int thread) {
      if (i > 0 && progress_.should_stop()) return;
      Random random(options_.seed, options_.stream, pool_.n_trials() + i);
      round[i] = starter(first + i, random);
      round[i].passes += static_cast<double>(climber(thread).climb(round[i].fit, stopping));
    });

    for (Proposal& trial : round) {
      n_passes_ += trial.passes;
      if (trial.passes > 0) pool_.offer(std::move(trial.fit));
    }
    progress_.best = pool_.fits().front().log_likelihood;
  }
}

}  // namespace trailmix::em
