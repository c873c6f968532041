// How much work a search may do, and how it divides that work.
//
// Effort is counted in passes over the data and not in seconds, so that a seed gives one answer
// on any machine.
#pragma once

#include "runtime/types.hpp"

namespace trailmix::em {

struct Budget {
  // `effort` is the number of starts asked for. `after_sample` says that a sample of the data has
  // been searched already.
  Budget(double pass_cost, Index effort, bool after_sample);

  double passes;  // in all
  // Whether a trial costs so much that it pays to stop as soon as one optimum stands out.
  bool costly_trials;
  Index pool_size;
  Index round_size;
  Index steps_per_trial;
  Index n_random_starts;
  Index n_starts_from_sample;
};

}  // namespace trailmix::em
