// The likeliest states two steps ahead, without writing out a probability for every state.
#pragma once

#include "chains/chains.hpp"
#include "runtime/progress.hpp"

namespace trailmix::chains {

// For first-order chains without time or habits. Prefix i ends in the state last[i], and row i of
// `weights` mixes its clusters. Row i of the outputs is a TopList.
void likeliest_in_two_steps(const Chains& chains, std::span<const Code> last, const double* weights,
                            Index top, Code* states, double* chances, int n_threads,
                            Progress& progress);

}  // namespace trailmix::chains
