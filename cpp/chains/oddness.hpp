// How unlikely each sequence is, step by step.
//
// A step's loss is -log p, where p is the lower of two forecasts of it. One mixes the clusters by
// their posteriors given the events before it, and so notices a sequence that changes its kind. The
// other mixes them by their shares, so that odd sequences that were among the fitted data cannot
// vouch for each other by forming a small cluster of their own.
#pragma once

#include "chains/chains.hpp"

namespace trailmix::chains {

// One value of each for each sequence.
struct Oddness {
  std::vector<Index> n_steps;  // that were judged; the end, where it is scored, is one of them
  std::vector<double> mean_loss;
  // The worst step has the highest loss plus rarity, which is -log of its state's frequency.
  std::vector<double> worst_score;
  std::vector<Index> worst_step;     // from 0; the length stands for the end, and -1 for none
  std::vector<double> worst_chance;  // its p, which is 0 for an unknown state
};

// `given` holds the same events in the data's own alphabet: a gap in `sequences` that is no gap
// there is a state that the chains do not know. `shares` has a value for each cluster.
Oddness oddness(const Chains& chains, const TimedSequences& sequences, std::span<const Code> given,
                std::span<const double> shares, int n_threads);

}  // namespace trailmix::chains
