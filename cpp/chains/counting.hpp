// From sequences to counts.
#pragma once

#include "chains/counts.hpp"

namespace trailmix::chains {

// Sequences, with what a model of time needs of each event; see Events.
struct TimedSequences : SequenceView {
  std::span<const std::int16_t> bands;  // these may be empty
  std::span<const std::int8_t> waits;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the same, with the times
  Events operator[](Index i) const {
    const Index first = offsets[i];
    return {codes.data() + first, offsets[i + 1] - first,
            bands.empty() ? nullptr : bands.data() + first,
            waits.empty() ? nullptr : waits.data() + first};
  }

  // Throws unless every state, band and bin is one of the space's.
  void require_within(const StateSpace& space) const;
};

// What is clustered: single sequences, or runs of them that belong together.
struct Units {
  TimedSequences sequences;
  std::span<const Index> runs;  // offsets into the sequences; empty for one sequence a unit

  Units(const TimedSequences& all, std::span<const Index> offsets) : sequences(all), runs(offsets) {
    if (!runs.empty()) require_offsets(runs, sequences.size());
  }
  [[nodiscard]] Index size() const {
    return runs.empty() ? sequences.size() : std::ssize(runs) - 1;
  }
  [[nodiscard]] Index first_sequence(Index unit) const { return runs.empty() ? unit : runs[unit]; }

  // Offsets that cut the units into pieces of about `events` events.
  [[nodiscard]] std::vector<Index> pieces(Index events) const;
};

// The cells that occur in units of positive weight, sorted.
std::vector<Key> observed_cells(const StateSpace& space, const Units& units,
                                std::span<const double> weights, int n_threads);

// The sequences that have no start, transition or end to score.
Index count_unscored(const StateSpace& space, const TimedSequences& sequences);

// Each sequence has `width` values, which are added to each cell of `index` once for every time
// that the sequence passes through it.
std::vector<double> sum_by_cell(const StateSpace& space, const TimedSequences& sequences,
                                const KeyIndex& index, std::span<const double> values, int width);

// Deals the units' copies out to folds like cards, and returns how many of each unit each fold
// gets. Units are shuffled by their content, so neither their order matters, nor whether equal ones
// are listed one by one or as copies.
std::vector<double> deal(const StateSpace& space, const Units& units, std::span<const Index> copies,
                         int n_folds, std::uint64_t seed, int n_threads);

// Counts each unit's cells, which must all be in `index`, and merges equal units into one weighted
// row. A unit's covariates follow as real-valued counts of features of their own.
Counts count(const StateSpace& space, const Units& units, std::span<const double> weights,
             const KeyIndex& index, std::span<const double> covariates, Code n_covariates,
             int n_threads);

}  // namespace trailmix::chains
