#include "chains/oddness.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "chains/habits.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::chains {
namespace {

constexpr Index kSequencesPerTask = 4096;
constexpr std::size_t kRememberedCells = 1024;  // enough for all moves among some thirty states

// No loss or rarity counts for more, so that an impossible step has a finite score.
constexpr double kMostLoss = 20;

struct Step {
  double chance;
  double loss;
  double rarity;
};

// An unknown state is worse than any known one. It also hides the step after it, which must not
// come out better than it would have been.
constexpr Step kUnknown{0, 2 * kMostLoss, kMostLoss};
constexpr Step kAfterUnknown{0, kMostLoss, 0};

double loss_of(double chance) { return std::min(-std::log(chance), kMostLoss); }

std::vector<double> rarities_of(const Chains& chains, std::span<const double> shares) {
  constexpr Key kEmptyContext = 0;  // its row holds the states' frequencies
  std::vector<double> values(chains.space().n_states);
  auto scratch = chains.make_scratch();
  chains.next_state(kEmptyContext, shares.data(), values.data(), scratch.data());
  std::ranges::transform(values, values.begin(), loss_of);
  return values;
}

// Follows one sequence at a time.
class Forecaster {
 public:
  Forecaster(const Chains& chains, std::span<const double> shares)
      : habits_(chains),
        shares_(shares),
        logs_(padded_width(chains.n_clusters())),
        posterior_(shares.size()),
        joint_(shares.size()),
        is_personal_(chains.is_personal()),
        remembered_(kRememberedCells, -1),
        chances_(kRememberedCells * shares.size()) {}

  void start() {
    habits_.clear();
    std::ranges::copy(shares_, posterior_.begin());
  }

  // The lower of the event's two chances. The forecaster then learns from the event.
  double observe(Key cell) {
    const double* chances = chances_of(cell);
    double by_posterior = 0;
    double by_share = 0;
    for (std::size_t k = 0; k < shares_.size(); ++k) {
      joint_[k] = posterior_[k] * chances[k];
      by_posterior += joint_[k];
      by_share += shares_[k] * chances[k];
    }
    if (by_posterior > std::numeric_limits<double>::min()) {  // else no cluster is any likelier
      const double scale = 1 / by_posterior;
      for (std::size_t k = 0; k < shares_.size(); ++k) posterior_[k] = joint_[k] * scale;
    }
    return std::min(by_posterior, by_share);
  }

 private:
  // The event's chance in each cluster. Without habits it never changes, so it is remembered.
  const double* chances_of(Key cell) {
    const std::size_t slot = is_personal_ ? 0 : mix_bits(cell) % kRememberedCells;
    double* chances = &chances_[slot * shares_.size()];
    if (!is_personal_ && remembered_[slot] == cell) return chances;
    remembered_[slot] = cell;
    std::ranges::fill(logs_, 0.0);
    habits_.observe(cell, logs_.data());
    for (std::size_t k = 0; k < shares_.size(); ++k) chances[k] = std::exp(logs_[k]);
    return chances;
  }

  Habits habits_;
  std::span<const double> shares_;
  Doubles logs_;
  std::vector<double> posterior_;
  std::vector<double> joint_;
  bool is_personal_;
  std::vector<Key> remembered_;  // the cell whose chances each slot holds
  std::vector<double> chances_;  // slots by clusters
};

// Puts the steps that the chains scored in their places among gaps and unknown states, and sums
// them up as sequence i of `out`.
void summarise(std::span<const Step> scored, std::span<const Code> codes,
               std::span<const Code> given, const StateSpace& space, Index i, Oddness& out) {
  double total = 0;
  const auto add = [&](Index position, const Step& step) {
    total += step.loss;
    const bool is_first = out.n_steps[i]++ == 0;
    if (!is_first && step.loss + step.rarity <= out.worst_score[i]) return;
    out.worst_score[i] = step.loss + step.rarity;
    out.worst_step[i] = position;
    out.worst_chance[i] = step.chance;
  };
  const auto is_unknown = [&](Index t) { return t >= 0 && codes[t] == kGap && given[t] != kGap; };

  const Index length = std::ssize(codes);
  auto next = scored.begin();
  for (Index t = 0; t < length; ++t) {
    if (given[t] == kGap) continue;
    if (is_unknown(t)) {
      add(t, kUnknown);
    } else if (space.order > 0 && is_unknown(t - 1)) {
      add(t, kAfterUnknown);
    } else if ((space.order == 0 || t == 0 || codes[t - 1] != kGap) && next != scored.end()) {
      add(t, *next++);
    }
  }
  if (next != scored.end()) add(length, *next);
  if (space.has_end && is_unknown(length - 1)) add(length, kAfterUnknown);
  out.mean_loss[i] = total / static_cast<double>(std::max<Index>(out.n_steps[i], 1));
}

}  // namespace

Oddness oddness(const Chains& chains, const TimedSequences& sequences, std::span<const Code> given,
                std::span<const double> shares, int n_threads) {
  const StateSpace& space = chains.space();
  sequences.require_within(space);
  require(given.size() == sequences.codes.size(), "there must be one given code an event");
  require(std::ssize(shares) == chains.n_clusters(), "there must be one share a cluster");
  const std::vector<double> rarities = rarities_of(chains, shares);
  const Index n = sequences.size();
  Oddness out{std::vector<Index>(n), std::vector<double>(n), std::vector<double>(n),
              std::vector<Index>(n, -1), std::vector<double>(n)};

  parallel_ranges(n, kSequencesPerTask, n_threads, [&](Index i, Index end) {
    Forecaster forecaster(chains, shares);
    std::vector<Step> scored;
    for (; i < end; ++i) {
      const Events events = sequences[i];
      const std::span<const Code> codes(events.codes, events.size);
      forecaster.start();
      scored.clear();
      space.walk(events, true, [&](Key cell) {
        if (space.is_wait(space.context_of(cell))) return;  // only the states are judged
        const double chance = forecaster.observe(cell);
        scored.push_back({chance, loss_of(chance), rarities[space.state_of(cell)]});
      });
      const auto as_given = given.subspan(sequences.offsets[i], codes.size());
      summarise(scored, codes, as_given, space, i, out);
    }
  });
  return out;
}

}  // namespace trailmix::chains
