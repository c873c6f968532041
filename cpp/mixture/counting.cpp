#include "mixture/counting.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "runtime/parallel.hpp"

namespace trailmix::mixture {
namespace {

constexpr Index kPieceEvents = 1 << 16;
constexpr int kBucketBits = 6;

template <class Visit>
void walk_unit(const Grammar& grammar, const Units& units, Index unit, const Visit& visit) {
  for (Index i = units.first_sequence(unit); i < units.first_sequence(unit + 1); ++i) {
    const auto codes = units.sequences[i];
    grammar.walk(codes.data(), codes.data() + codes.size(), true, visit);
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

void check(const Grammar& grammar, const Units& units, std::span<const double> weights) {
  require(units.sequences.n_states <= grammar.n_observable(), "the data has too many states");
  require(std::ssize(weights) == units.size(), "there must be one weight a unit");
}

}  // namespace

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

std::vector<Key> observed_cells(const Grammar& grammar, const Units& units,
                                std::span<const double> weights, int n_threads) {
  check(grammar, units, weights);
  const auto pieces = units.pieces(kPieceEvents);
  std::vector<std::optional<KeyIndex>> seen(n_threads);
  parallel_for(std::ssize(pieces) - 1, n_threads, [&](Index piece, int thread) {
    KeyIndex& index = seen[thread] ? *seen[thread] : seen[thread].emplace(grammar);
    KeyFinder find = index.finder();
    for (Index unit = pieces[piece]; unit < pieces[piece + 1]; ++unit) {
      if (weights[unit] <= 0) continue;
      walk_unit(grammar, units, unit, [&](Key key) {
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
  return keys;
}

Counts count(const Grammar& grammar, const Units& units, std::span<const double> weights,
             const KeyIndex& index, std::span<const double> covariates, Code n_covariates,
             int n_threads) {
  check(grammar, units, weights);
  require(n_covariates >= 0 && n_covariates < (1 << 20) &&
              std::ssize(covariates) == units.size() * n_covariates,
          "there must be one row of covariates a unit");
  const auto n_cells = static_cast<Code>(index.keys().size());
  const auto for_each_cell = [&, find = index.finder()](Index unit, const auto& visit) {
    walk_unit(grammar, units, unit, [&](Key key) {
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

  struct alignas(128) Tally {
    std::vector<Index> counts;
    std::vector<Code> cells;
    std::vector<Entry> entries;
  };
  std::vector<Tally> tallies(n_threads);
  const auto row = [&](Index i, int thread) {
    tallies[thread].counts.resize(n_cells);
    tallies[thread].cells.resize(n_cells + 1);
    Index* counts = tallies[thread].counts.data();
    Code* cells = tallies[thread].cells.data();
    Index n = 0;
    for_each_cell(kept[i], [&](Code cell) {
      cells[n] = cell;
      n += counts[cell]++ == 0 ? 1 : 0;
    });
    auto& entries = tallies[thread].entries;
    if (std::ssize(entries) < n + n_covariates) entries.resize(n + n_covariates);
    for (Index j = 0; j < n; ++j) {
      entries[j] = {cells[j], static_cast<double>(std::exchange(counts[cells[j]], 0))};
    }
    for (Code j = 0; j < n_covariates; ++j) {
      entries[n + j] = {n_cells + j, covariates[kept[i] * n_covariates + j]};
    }
    return std::span<const Entry>(entries.data(), n + n_covariates);
  };
  return {merged, row, n_cells + n_covariates, n_threads};
}

}  // namespace trailmix::mixture
