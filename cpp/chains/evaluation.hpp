// Scoring one-step forecasts against what happened.
#pragma once

#include "chains/ranking.hpp"
#include "runtime/progress.hpp"

namespace trailmix::chains {

// Weighted sums over forecasts, each made from the events before it in its sequence.
struct Evaluation {
  double n_events = 0;
  double log_loss = 0;
  std::vector<double> ranks;  // how often the true state came first, second, ...; ties are shared

  // One forecast, which gave the true state this chance and this place.
  void add(double chance, NextState::Place place, double weight);
  void add(const Evaluation& other);
};

// Forecasts every transition. A sequence's first state only informs the posterior. Weights and
// priors are by sequence; a personal chain learns from the earlier sequences of the unit.
Evaluation evaluate(const Chains& chains, const Units& units, std::span<const double> weights,
                    const LogPriors& priors, Index n_ranks, int n_threads, Progress& progress);

}  // namespace trailmix::chains
