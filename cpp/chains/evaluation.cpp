#include "chains/evaluation.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/parallel.hpp"
#include "runtime/vectors.hpp"

namespace trailmix::chains {
namespace {

constexpr Index kLeastEventsPerTask = 4096;
constexpr Index kMostPieces = 256;  // each has working memory for every state

}  // namespace

void Evaluation::add(double chance, NextState::Place place, double weight) {
  n_events += weight;
  log_loss -= weight * std::log(chance);
  const Index end = std::min(place.above + place.tied, std::ssize(ranks));
  for (Index rank = place.above; rank < end; ++rank) {
    ranks[rank] += weight / static_cast<double>(place.tied);
  }
}

void Evaluation::add(const Evaluation& other) {
  n_events += other.n_events;
  log_loss += other.log_loss;
  add_scaled(ranks, 1, other.ranks);
}

Evaluation evaluate(const Chains& chains, const Units& units, std::span<const double> weights,
                    const LogPriors& priors, Index n_ranks, int n_threads, Progress& progress) {
  const StateSpace& space = chains.space();
  const TimedSequences& sequences = units.sequences;
  sequences.require_within(space);
  require(std::ssize(weights) == sequences.size(), "there must be one weight a sequence");
  const int n_clusters = chains.n_clusters();
  const auto pieces =
      units.pieces(std::max<Index>(kLeastEventsPerTask, std::ssize(sequences.codes) / kMostPieces));
  const std::vector<Bounded> sorted = sort_rows(chains, n_threads);
  n_ranks = std::clamp<Index>(n_ranks, 1, space.n_states);
  std::vector<Evaluation> parts(pieces.size() - 1);

  parallel_for(std::ssize(parts), n_threads, [&](Index piece, int /*thread*/) {
    Evaluation sums{0, 0, std::vector<double>(n_ranks)};
    Doubles scores(padded_width(n_clusters));
    std::vector<double> posterior(n_clusters);
    Habits habits(chains);
    NextState forecast(chains, sorted, habits);
    const auto score_forecast = [&](Key context, Code state, double weight) {
      posterior_of(scores.data(), posterior);
      forecast.set(context, posterior);
      const double truth = forecast.chance(state);
      sums.add(truth, forecast.place_of(truth, n_ranks), weight);
    };
    progress.should_stop();
    for (Index unit = pieces[piece]; unit < pieces[piece + 1]; ++unit) {
      habits.clear();
      for (Index i = units.first_sequence(unit); i < units.first_sequence(unit + 1); ++i) {
        if (weights[i] <= 0) continue;
        std::copy_n(priors[i], n_clusters, scores.begin());
        const Events events = sequences[i];
        bool is_first = events.size > 0 && events.codes[0] != kGap;
        Code last_band = -1;
        space.walk(events, true, [&](Key cell) {
          Key context = space.context_of(cell);
          if (!space.is_wait(context)) {
            // The time of an event is not known before it happens, so the last one's stands in.
            const Code band = space.band_of(context);
            if (events.bands != nullptr)
              context = space.in_band(space.newest(context, space.memory), last_band);
            if (!is_first) score_forecast(context, space.state_of(cell), weights[i]);
            is_first = false;
            last_band = band;
          }
          habits.observe(cell, scores.data());
        });
      }
    }
    parts[piece] = std::move(sums);
  });

  Evaluation total{0, 0, std::vector<double>(n_ranks)};
  for (const Evaluation& part : parts) total.add(part);
  return total;
}

}  // namespace trailmix::chains
