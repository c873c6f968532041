// What comes next, for many sequences at once.
#pragma once

#include "mixture/chains.hpp"

namespace trailmix::mixture {

// Each sequence's context before its trailing gaps, and how many of those there are.
void last_contexts(const Grammar& grammar, const SequenceView& sequences, Key* contexts,
                   Index* gaps, int n_threads);

// Row i of `out` is the next state's distribution after context i, mixed by row i of `weights`.
void next_states(const Chains& chains, std::span<const Key> contexts, const double* weights,
                 double* out, int n_threads);

// Row i of `out` is proportional to row i of `weights` times table `which[i]`, which is
// n_clusters x n_states, and sums to one.
void mix_tables(const double* tables, std::span<const Code> which, const double* weights,
                int n_clusters, Index n_states, double* out, int n_threads);

// Weighted sums over forecasts, each made from the events before it in its sequence.
struct Evaluation {
  double n_events = 0;
  double log_loss = 0;
  std::vector<double> ranks;  // how often the true state came first, second, ...; ties are shared
};

// Forecasts every transition. A sequence's first state only informs the posterior.
Evaluation evaluate(const Chains& chains, const SequenceView& sequences,
                    std::span<const double> weights, const LogPriors& priors, int n_threads);

struct Sample {
  std::vector<Code> codes;
  std::vector<Index> offsets;
};

// Sequence i follows chain clusters[i] for lengths[i] steps, or until the end state.
Sample sample(const Chains& chains, std::span<const Code> clusters, std::span<const Index> lengths,
              std::uint64_t seed, int n_threads);

}  // namespace trailmix::mixture
