#include "chains/evaluation.hpp"

#include <algorithm>
#include <cmath>

#include "chains/habits.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::chains {
namespace {

// Each task keeps a count for every rank, so there must not be too many.
constexpr Index kLeastEventsPerTask = 4096;
constexpr Index kMostTasks = 256;

// Adds `weight`, shared evenly, to the ranks that the true state might have.
void add_rank(const std::vector<double>& forecast, double truth, double weight,
              std::vector<double>& ranks) {
  Index above = 0;
  Index tied = 0;
  for (const double chance : forecast) {
    above += chance > truth ? 1 : 0;
    tied += chance == truth ? 1 : 0;
  }
  for (Index rank = above; rank < above + tied; ++rank) {
    ranks[rank] += weight / static_cast<double>(tied);
  }
}

}  // namespace

Evaluation evaluate(const Chains& chains, const Units& units, std::span<const double> weights,
                    const LogPriors& priors, int n_threads) {
  const StateSpace& space = chains.space();
  const SequenceView& sequences = units.sequences;
  require(sequences.n_states <= space.n_observable(), "the data has too many states");
  require(std::ssize(weights) == sequences.size(), "there must be one weight a sequence");
  const int n_clusters = chains.n_clusters();
  const auto pieces =
      units.pieces(std::max<Index>(kLeastEventsPerTask, std::ssize(sequences.codes) / kMostTasks));
  std::vector<Evaluation> parts(pieces.size() - 1);

  parallel_for(std::ssize(parts), n_threads, [&](Index piece, int /*thread*/) {
    Evaluation sums{0, 0, std::vector<double>(space.n_states)};
    Doubles scores(padded_width(n_clusters));
    std::vector<double> posterior(n_clusters), forecast(space.n_states);
    auto scratch = chains.make_scratch();
    Habits habits(chains);
    const auto score_forecast = [&](Key cell, double weight) {
      posterior_of(scores.data(), posterior);
      chains.next_state(space.context_of(cell), posterior.data(), forecast.data(), scratch.data());
      habits.personalise(space.context_of(cell), forecast.data());
      const double truth = forecast[space.state_of(cell)];
      sums.n_events += weight;
      sums.log_loss -= weight * std::log(truth);
      add_rank(forecast, truth, weight, sums.ranks);
    };
    for (Index unit = pieces[piece]; unit < pieces[piece + 1]; ++unit) {
      habits.clear();
      for (Index i = units.first_sequence(unit); i < units.first_sequence(unit + 1); ++i) {
        if (weights[i] <= 0) continue;
        std::copy_n(priors[i], n_clusters, scores.begin());
        space.walk(sequences[i], true, [&](Key cell) {
          if (space.context_of(cell) != kStart) score_forecast(cell, weights[i]);
          habits.observe(cell, scores.data());
        });
      }
    }
    parts[piece] = std::move(sums);
  });

  Evaluation total{0, 0, std::vector<double>(space.n_states)};
  for (const Evaluation& part : parts) {
    total.n_events += part.n_events;
    total.log_loss += part.log_loss;
    for (Code rank = 0; rank < space.n_states; ++rank) total.ranks[rank] += part.ranks[rank];
  }
  return total;
}

}  // namespace trailmix::chains
