#include "chains/counting.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "runtime/parallel.hpp"

namespace trailmix::chains {
namespace {

constexpr Index kPieceEvents = 1 << 16;  // in one task; its units' hash table stays in the cache
constexpr int kBucketBits = 6;           // 64 buckets, which threads merge side by side

template <class Visit>
void walk_unit(const StateSpace& space, const Units& units, Index unit, const Visit& visit) {
  for (Index i = units.first_sequence(unit); i < units.first_sequence(unit + 1); ++i) {
    space.walk(units.sequences[i], true, visit);
  }
}

// The sum of 128 random bits for each event. It ignores their order, as counts do, and two
// different count vectors share it with a chance too small to ever occur.
struct Fingerprint {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  static Fingerprint of(Random random) { return {random.bits(), random.bits()}; }
  void operator+=(const Fingerprint& other) {
    low += other.low;
    high += other.high;
  }
  bool operator==(const Fingerprint&) const = default;
};

struct Distinct {
  Fingerprint print;
  Index unit;
  double weight;
};

// Adds up the weights of equal units, keeping the first of each.
void merge_equal(std::vector<Distinct>& units) {
  const std::size_t mask = std::bit_ceil(4 * units.size() + 1) - 1;
  std::vector<Code> slots(mask + 1, -1);
  Code kept = 0;
  for (const Distinct& unit : units) {
    std::size_t at = unit.print.low & mask;
    while (slots[at] >= 0 && units[slots[at]].print != unit.print) at = (at + 1) & mask;
    if (slots[at] >= 0) {
      units[slots[at]].weight += unit.weight;
    } else {
      slots[at] = kept;
      units[kept++] = unit;
    }
  }
  units.resize(kept);
}

// Merges within each piece, then across pieces within each bucket of fingerprints. Returns each
// unit's merged weight, which is zero unless it is the first of its kind.
template <class PrintOf>
std::vector<double> merged_weights(const Units& units, std::span<const double> weights,
                                   const PrintOf& print_of, int n_threads) {
  const auto pieces = units.pieces(kPieceEvents);
  const Index n_pieces = std::ssize(pieces) - 1;
  std::vector<std::array<std::vector<Distinct>, 1 << kBucketBits>> buckets(n_pieces);
  const int bits = n_pieces > 1 ? kBucketBits : 0;
  parallel_for(n_pieces, n_threads, [&](Index piece, int /*thread*/) {
    std::vector<Distinct> found;
    found.reserve(pieces[piece + 1] - pieces[piece]);
    for (Index unit = pieces[piece]; unit < pieces[piece + 1]; ++unit) {
      if (weights[unit] > 0) found.push_back({print_of(unit), unit, weights[unit]});
    }
    merge_equal(found);
    for (const Distinct& unit : found) {
      buckets[piece][unit.print.high & ((1U << bits) - 1)].push_back(unit);
    }
  });
  std::vector<double> merged(units.size());
  parallel_for(Index{1} << bits, n_threads, [&](Index bucket, int /*thread*/) {
    std::vector<Distinct> found;
    for (auto& piece : buckets) {
      const auto part = std::move(piece[bucket]);
      found.insert(found.end(), part.begin(), part.end());
    }
    merge_equal(found);
    for (const Distinct& unit : found) merged[unit.unit] = unit.weight;
  });
  return merged;
}

void check(const StateSpace& space, const Units& units, std::span<const double> weights) {
  units.sequences.require_within(space);
  require(std::ssize(weights) == units.size(), "there must be one weight a unit");
}

}  // namespace

void TimedSequences::require_within(const StateSpace& space) const {
  require(n_states <= space.n_observable(), "the data has too many states");
  const auto all_within = [&](auto values, Code end) {
    if (values.empty()) return true;
    const auto [least, most] = std::ranges::minmax(values);
    return values.size() == codes.size() && least >= -1 && most < end;
  };
  require(all_within(bands, space.timing.n_bands) && all_within(waits, space.timing.n_wait_bins),
          "the data's times do not suit the model");
}

std::vector<Index> Units::pieces(Index events) const {
  // A sequence counts as an event too, so that empty ones spread out.
  const auto work_before = [&](Index unit) {
    return sequences.offsets[first_sequence(unit)] + first_sequence(unit);
  };
  std::vector<Index> cuts{0};
  while (cuts.back() < size()) {
    const Index goal = work_before(cuts.back()) + events;
    Index low = cuts.back() + 1;
    for (Index high = size(); low < high;) {
      const Index middle = (low + high) / 2;
      if (work_before(middle) < goal) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    cuts.push_back(low);
  }
  return cuts;
}

std::vector<Key> observed_cells(const StateSpace& space, const Units& units,
                                std::span<const double> weights, int n_threads) {
  check(space, units, weights);
  const auto pieces = units.pieces(kPieceEvents);
  std::vector<std::optional<KeyIndex>> seen(n_threads);
  parallel_for(std::ssize(pieces) - 1, n_threads, [&](Index piece, int thread) {
    KeyIndex& index = seen[thread] ? *seen[thread] : seen[thread].emplace(space);
    KeyFinder find = index.finder();
    for (Index unit = pieces[piece]; unit < pieces[piece + 1]; ++unit) {
      if (weights[unit] <= 0) continue;
      walk_unit(space, units, unit, [&](Key key) {
        if (find(key) >= 0) return;
        index.add(key);
        find = index.finder();
      });
    }
  });
  std::vector<Key> keys;
  for (const auto& index : seen) {
    if (index) keys.insert(keys.end(), index->keys().begin(), index->keys().end());
  }
  return distinct(std::move(keys));
}

Index count_unscored(const StateSpace& space, const TimedSequences& sequences) {
  sequences.require_within(space);
  Index n_unscored = 0;
  for (Index i = 0; i < sequences.size(); ++i) {
    const Events events = sequences[i];
    // The first event nearly always settles it, so the rest are seldom walked.
    bool is_scored = false;
    const auto note = [&](Key /*cell*/) { is_scored = true; };
    Events first = events;
    first.size = std::min(events.size, Index{1});
    space.walk(first, false, note);
    if (!is_scored) space.walk(events, true, note);
    n_unscored += is_scored ? 0 : 1;
  }
  return n_unscored;
}

std::vector<double> sum_by_cell(const StateSpace& space, const TimedSequences& sequences,
                                const KeyIndex& index, std::span<const double> values, int width) {
  sequences.require_within(space);
  require(std::ssize(values) == sequences.size() * width, "there must be values for each sequence");
  std::vector<double> sums(index.keys().size() * width);
  const KeyFinder find = index.finder();
  for (Index i = 0; i < sequences.size(); ++i) {
    const double* __restrict own = values.data() + i * width;
    space.walk(sequences[i], true, [&](Key key) {
      const Index cell = find(key);
      if (cell < 0) return;
      double* __restrict sum = sums.data() + cell * width;
      for (int k = 0; k < width; ++k) sum[k] += own[k];
    });
  }
  return sums;
}

std::vector<double> deal(const StateSpace& space, const Units& units, std::span<const Index> copies,
                         int n_folds, std::uint64_t seed, int n_threads) {
  units.sequences.require_within(space);
  require(std::ssize(copies) == units.size() && n_folds > 0, "each unit needs its copies");
  std::vector<std::pair<std::uint64_t, Index>> deck(units.size());
  const auto pieces = units.pieces(kPieceEvents);
  parallel_for(std::ssize(pieces) - 1, n_threads, [&](Index piece, int /*thread*/) {
    for (Index unit = pieces[piece]; unit < pieces[piece + 1]; ++unit) {
      std::uint64_t content = 0;
      walk_unit(space, units, unit, [&](Key key) { content += mix_bits(key); });
      deck[unit] = {Random(seed, content).bits(), unit};
    }
  });
  std::ranges::sort(deck);

  std::vector<double> dealt(units.size() * n_folds);
  Index next_fold = 0;
  for (const auto& [place, unit] : deck) {
    require(copies[unit] >= 0, "copies cannot be negative");
    const Index whole_rounds = copies[unit] / n_folds;
    double* own = &dealt[unit * n_folds];
    std::fill_n(own, n_folds, static_cast<double>(whole_rounds));
    for (Index left = copies[unit] % n_folds; left > 0; --left) ++own[next_fold++ % n_folds];
  }
  return dealt;
}

Counts count(const StateSpace& space, const Units& units, std::span<const double> weights,
             const KeyIndex& index, std::span<const double> covariates, Code n_covariates,
             int n_threads) {
  check(space, units, weights);
  require(n_covariates >= 0 && n_covariates < (1 << 20) &&
              std::ssize(covariates) == units.size() * n_covariates,
          "there must be one row of covariates a unit");
  const auto n_cells = static_cast<Code>(index.keys().size());
  const auto for_each_cell = [&, find = index.finder()](Index unit, const auto& visit) {
    walk_unit(space, units, unit, [&](Key key) {
      const Code cell = find(key);
      if (cell < 0) [[unlikely]]
        require(false, "the data has a cell that is not listed");
      visit(cell);
    });
  };

  std::vector<Fingerprint> prints(n_cells);
  for (Code cell = 0; cell < n_cells; ++cell) prints[cell] = Fingerprint::of(Random(cell));
  const auto print_of = [&](Index unit) {
    Fingerprint print;
    for_each_cell(unit, [&](Code cell) { print += prints[cell]; });
    for (Code j = 0; j < n_covariates; ++j) {
      const auto value = std::bit_cast<std::uint64_t>(covariates[unit * n_covariates + j]);
      print += {Random(value, j + 1, 1).bits(), Random(value, j + 1, 2).bits()};
    }
    return print;
  };
  std::vector<double> merged = merged_weights(units, weights, print_of, n_threads);
  std::vector<Index> kept;
  for (Index unit = 0; unit < units.size(); ++unit) {
    if (merged[unit] <= 0) continue;
    merged[kept.size()] = merged[unit];
    kept.push_back(unit);
  }
  merged.resize(kept.size());

  std::vector<RowBuilder> builders(n_threads, RowBuilder(n_cells + n_covariates));
  const auto row = [&](Index i, int thread) {
    return builders[thread].build([&](const auto& add) {
      for_each_cell(kept[i], [&](Code cell) { add(cell, 1); });
      for (Code j = 0; j < n_covariates; ++j) {
        add(n_cells + j, covariates[kept[i] * n_covariates + j]);
      }
    });
  };
  return {merged, row, n_cells + n_covariates, n_threads};
}

}  // namespace trailmix::chains
