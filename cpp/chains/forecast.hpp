// What comes next, for many sequences at once.
#pragma once

#include "chains/chains.hpp"
#include "runtime/progress.hpp"

namespace trailmix::chains {

// Row i of `out` is the next state's distribution after context i, mixed by row i of `weights`.
void next_states(const Chains& chains, std::span<const Key> contexts, const double* weights,
                 double* out, int n_threads);

// Row i of `out` is the distribution of the state `steps` after prefix i, mixed by row i of
// `weights`. A prefix's trailing gaps count as steps.
void forecast(const Chains& chains, const TimedSequences& prefixes, const double* weights,
              Index steps, double* out, int n_threads, Progress& progress);

// What a unit did before its prefix: `earlier` has the units, and `unit_of` gives each prefix's, or
// -1 for none.
struct History {
  Units earlier;
  std::span<const Code> unit_of;
};

// The same from priors, where prefixes cannot share their work: with personal chains or a clock.
// Beyond one step, each unit's own chain is held at its posterior mean.
void forecast_each(const Chains& chains, const TimedSequences& prefixes, const History& history,
                   const LogPriors& priors, Index steps, double* out, int n_threads,
                   Progress& progress);

}  // namespace trailmix::chains
