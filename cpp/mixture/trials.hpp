// Runs of EM on one set of counts, in rounds, and the best distinct fits that they have found.
#pragma once

#include <memory>

#include "mixture/em.hpp"

namespace trailmix::mixture {

struct Settings {
  bool search;  // otherwise plain EM from each start
  Index n_starts;
  Index max_steps;
  double tolerance;
  std::uint64_t seed;
  int n_threads;
};

// Whether two objectives are those of one optimum.
bool same_optimum(double a, double b);

Index count_at(double optimum, const std::vector<double>& objectives);

class Trials {
 public:
  // Makes a start, and may add to the passes that the trial has cost.
  using Start = std::function<Fit(Index i, Random& random, Em& em, double& passes)>;

  Trials(const Model& model, const Counts& counts, const Settings& settings, Watch& watch);

  // Makes n trials, `round` at a time. Each one's random stream and rival are fixed before its
  // round, so threads change nothing.
  void run(Index n, Index round, Stopping stopping, const Start& start);

  // Lets the pool hold n fits, as far as memory allows.
  void keep(Index n) { pool_size_ = std::min(n, room_); }

  Em& em(int thread = 0);

  const double pass_cost;    // in the units of SparseRows::cost
  const bool shares_passes;  // threads share a large pass, and run small ones side by side
  const int inner_threads;
  std::vector<Fit> pool;  // best first
  std::vector<double> objectives;
  double passes = 0;
  Index last_gain = 0;  // the number of trials when the best last improved

 private:
  [[nodiscard]] std::vector<double> shape_of(const Fit& fit) const;
  void admit(Fit fit);

  const Model& model_;
  const Counts& counts_;
  const Settings& settings_;
  Watch& watch_;
  Index room_;  // for fits in the pool, and as many in a round
  Index pool_size_ = 1;
  std::vector<std::unique_ptr<Em>> ems_;
};

}  // namespace trailmix::mixture
