// Learning how strongly each row is pulled towards a simpler one, from units that were held out.
//
// Each row's held-out log-likelihood is worked out on a grid of strengths, an octave apart. Most
// rows have too little data to choose alone, so the logs of their strengths share a normal prior,
// whose mean and spread are fitted to all the rows. Each row then takes its posterior mean.
//
// Results have a number for each row of the Contexts. Without `by_row`, the rows of a tier
// get the same number; that fits so little to the held-out units that they can still
// score the result.
#pragma once

#include "chains/personal.hpp"
#include "chains/problem.hpp"

namespace trailmix::chains {

// The total counts of the units that are fitted, and of those held out. Both have one cluster.
struct Split {
  Table fitted;
  Table held_out;
};

// Multipliers of the pooled chain's pull towards shorter contexts, which suit all the splits.
std::vector<double> learn_back_off(const std::shared_ptr<const Contexts>& contexts,
                                   std::span<const Split> splits, bool by_row, int n_threads);

// Multipliers of the clusters' pull towards the pooled chain. `statistics` are a fit to `problem`.
// `held_out` has its cells, and no covariates.
std::vector<double> learn_smoothing(const ChainProblem& problem, const Table& statistics,
                                    const Data& held_out, bool by_row, int n_threads);

// The strengths of personal chains around the clusters in `logs`. It is one step of EM from the
// `present` strengths of the observed rows.
std::vector<double> learn_habits(const Contexts& contexts, const Table& logs,
                                 const Repeats& held_out, std::span<const double> present,
                                 bool by_row, int n_threads);

}  // namespace trailmix::chains
