// One run of EM, plain or accelerated, up to the nearest optimum.
#pragma once

#include "em/problem.hpp"

namespace trailmix::em {

struct Stopping {
  Index max_steps;        // for the fit's whole trace
  double tolerance;       // on the relative gain in the objective; 0 never stops
  bool accelerate;        // by SQUAREM
  double rival = kWorst;  // give up once this objective is out of reach
};

// Holds the working memory of a run, so that many runs can share it in turn.
class Climber {
 public:
  Climber(const Problem& problem, Progress& progress, int n_threads);

  // Always scores the fit, which is the first entry of a new trace. Returns the number of passes.
  Index climb(Fit& fit, const Stopping& stopping);

 private:
  void score(Fit& fit, Table& next);
  void plain_step(Fit& fit);
  void try_jump(Fit& fit, double& longest_jump);
  double extrapolate(Table& x0, Table& x1, const Table& x2, double longest_jump) const;

  std::unique_ptr<Steps> steps_;
  Progress& progress_;
  int n_threads_;
  Index n_passes_ = 0;
  // Between steps, the iterates on either side of the fit's own statistics.
  Table previous_;
  Table next_;
};

}  // namespace trailmix::em
