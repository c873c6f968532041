#include "chains/evaluation.hpp"

#include <algorithm>
#include <cmath>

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

Evaluation evaluate(const Chains& chains, const SequenceView& sequences,
                    std::span<const double> weights, const LogPriors& priors, int n_threads) {
  const StateSpace& space = chains.space();
  require(sequences.n_states <= space.n_observable(), "the data has too many states");
  require(std::ssize(weights) == sequences.size(), "there must be one weight a sequence");
  const int n_clusters = chains.n_clusters();
  const Index stride = padded_width(n_clusters);
  const auto pieces =
      Units(sequences, {})
          .pieces(std::max<Index>(kLeastEventsPerTask, std::ssize(sequences.codes) / kMostTasks));
  std::vector<Evaluation> parts(pieces.size() - 1);

  parallel_for(std::ssize(parts), n_threads, [&](Index piece, int /*thread*/) {
    Evaluation sums{0, 0, std::vector<double>(space.n_states)};
    // Events wait, with the log-scores from before them, until they fill a batch.
    Doubles running(stride), scores(kBatch * stride), batch(kBatch * stride);
    std::vector<double> posteriors(kBatch * n_clusters), totals(kBatch), forecast(space.n_states);
    std::vector<std::pair<Key, double>> waiting;
    auto scratch = chains.make_scratch();
    const auto settle = [&] {
      pass_kernels().softmax(scores.data(), std::ssize(waiting), n_clusters, batch.data(),
                             posteriors.data(), totals.data());
      for (std::size_t e = 0; e < waiting.size(); ++e) {
        const auto [cell, weight] = waiting[e];
        chains.next_state(space.context_of(cell), &posteriors[e * n_clusters], forecast.data(),
                          scratch.data());
        const double truth = forecast[space.state_of(cell)];
        sums.n_events += weight;
        sums.log_loss -= weight * std::log(truth);
        add_rank(forecast, truth, weight, sums.ranks);
      }
      waiting.clear();
    };
    for (Index i = pieces[piece]; i < pieces[piece + 1]; ++i) {
      if (weights[i] <= 0) continue;
      std::copy_n(priors[i], n_clusters, running.begin());
      const auto codes = sequences[i];
      space.walk(codes.data(), codes.data() + codes.size(), true, [&](Key cell) {
        if (space.context_of(cell) != kStart) {
          std::ranges::copy(running, &scores[waiting.size() * stride]);
          waiting.emplace_back(cell, weights[i]);
          if (std::ssize(waiting) == kBatch) settle();
        }
        chains.add_logs(cell, running.data());
      });
    }
    settle();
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
