// Many runs of EM on one problem, spread over threads. A trial is a start and its climb.
#pragma once

#include "em/climb.hpp"
#include "em/pool.hpp"

namespace trailmix::em {

class Trials {
 public:
  // Makes the start of the i-th trial of a call to `run`.
  using Starter = std::function<Proposal(Index i, Random& random)>;

  struct Options {
    Index pool_size;
    bool single_start;  // then no trials run side by side
    std::uint64_t seed;
    std::uint64_t stream;  // keeps the random numbers of a search's stages apart
    int n_threads;
  };

  Trials(const Problem& problem, const Options& options, Progress& progress);

  // Makes n trials, in rounds of `round_size`, and offers them to the pool. Each one's random
  // stream and rival are fixed before its round, so threads change nothing.
  void run(Index n, Index round_size, Stopping stopping, const Starter& starter);

  [[nodiscard]] Pool& pool() { return pool_; }
  [[nodiscard]] double n_passes() const { return n_passes_; }

  // Threads share a large pass, and run small ones side by side.
  [[nodiscard]] bool large_passes() const { return large_passes_; }
  [[nodiscard]] int threads_per_trial() const { return threads_per_trial_; }

 private:
  Climber& climber(int thread);

  const Problem& problem_;
  Options options_;
  Progress& progress_;
  bool large_passes_;
  int threads_per_trial_;
  Index most_fits_;  // that memory allows in the pool, and again in a round
  Pool pool_;
  double n_passes_ = 0;
  std::vector<std::unique_ptr<Climber>> climbers_;  // by thread
};

}  // namespace trailmix::em
