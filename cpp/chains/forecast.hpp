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
void forecast(const Chains& chains, const SequenceView& prefixes, const double* weights,
              Index steps, double* out, int n_threads, Progress& progress);

}  // namespace trailmix::chains
