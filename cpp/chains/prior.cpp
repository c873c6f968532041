#include "chains/prior.hpp"

#include <algorithm>

#include "runtime/parallel.hpp"

namespace trailmix::chains {
namespace {

// As Good and Turing saw, a row's rare next states tell how much of it is noise or still unseen.
// These were chosen by held-out likelihood; see docs/benchmarks/mixture.md.
constexpr double kRareCount = 3;  // a next state is rare below this
// The pooled chain's pseudo-counts from the shorter context: for each next state, and more if rare.
constexpr double kBackOffPerState = 4;
constexpr double kBackOffPerRareState = 32;

// A back-off weight times the rounding error of a sum of probabilities must still be nothing.
constexpr double kLargestBackOff = 1e9;
constexpr double kLeastUnlistedMass = 1e-17;

// Cells that no chain may use: the forbidden ones, an empty sequence, and a way out of the end.
std::vector<Key> impossible_cells(const StateSpace& space, std::span<const Key> forbidden) {
  std::vector<Key> keys(forbidden.begin(), forbidden.end());
  if (space.has_end) {
    keys.push_back(space.cell(kStart, space.end_state()));
    keys.push_back(space.other_cell(space.context_for(space.end_state())));
  }
  return keys;
}

Cells all_cells(const Cells& observed, std::span<const Key> forbidden) {
  const StateSpace& space = observed.space();
  for (const Key key : forbidden) require(key > 0, "a key names no cell");
  std::vector<Key> keys = impossible_cells(space, forbidden);
  if (space.has_end) {  // the end is for ever
    keys.push_back(space.cell(space.context_for(space.end_state()), space.end_state()));
  }
  keys.insert(keys.end(), observed.keys().begin(), observed.keys().end());
  return Cells::with_back_off(space, std::move(keys));
}

// Katz's back-off: turns the probability of a row's unlisted states into the weight by which the
// shorter context shares it out. Where that context has nothing for them, the listed keep it all.
void set_back_off(const Cells& cells, Code row, int cluster, Table& chances) {
  const auto chance = [&](Code cell) -> double& { return chances[cell][cluster]; };
  double& others = chance(cells.begin(row));
  const double weight = others / std::max(cells.unlisted_mass(row, chance), kLeastUnlistedMass);
  if (weight <= kLargestBackOff || others >= 1) {
    others = std::min(weight, kLargestBackOff);
    return;
  }
  others = 0;
  double listed = 0;
  for (Code cell = cells.begin(row); cell < cells.end(row); ++cell) listed += chance(cell);
  for (Code cell = cells.begin(row); cell < cells.end(row); ++cell) chance(cell) /= listed;
}

}  // namespace

double RowPrior::maximise(const Table& counts, Table& logs, int n_threads) const {
  const Index n_rows = std::ssize(strengths);
  const Index cells_per_piece = (em::kPieceSize - 1) / counts.shape().stride() + 1;
  std::vector<Index> cuts{0};
  while (cuts.back() < n_rows) {
    const Index goal = row_offsets[cuts.back()] + cells_per_piece;
    cuts.push_back(
        std::min(n_rows, std::ranges::lower_bound(row_offsets, goal) - row_offsets.begin()));
  }
  std::vector<double> log_priors(cuts.size() - 1);
  parallel_for(std::ssize(log_priors), n_threads, [&](Index piece, int /*thread*/) {
    const RowRange rows{row_offsets.data(), strengths.data(), targets.data(), cuts[piece],
                        cuts[piece + 1]};
    log_priors[piece] =
        maximise_kernels().logs(rows, counts[0], logs[0], counts.shape().n_clusters);
  });
  return em::sum(log_priors);
}

Prior::Prior(const Cells& observed, const Data& data, std::span<const Key> forbidden,
             double smoothing)
    : cells_(all_cells(observed, forbidden)),
      rows_{cells_.row_offsets(), std::vector<double>(cells_.n_rows()),
            std::vector<double>(cells_.size())} {
  require(data.n_features() >= observed.size(), "the data belongs to other cells");
  const Table counts = counts_in_every_context(observed, data.totals());
  std::vector<bool> impossible(cells_.size());
  for (const Key key : impossible_cells(cells_.space(), forbidden)) {
    impossible[cells_.find(key)] = true;
  }

  std::vector<double>& targets = rows_.targets;
  for (Code row = 0; row < cells_.n_rows(); ++row) {  // shorter contexts come first
    const Code begin = cells_.begin(row);
    const Code end = cells_.end(row);

    // What the shorter context predicts; below the empty context, all states are alike.
    targets[begin] = cells_.unlisted_mass(row, [&](Code cell) { return targets[cell]; });
    for (Code cell = begin + 1; cell < end; ++cell) {
      targets[cell] = row == 0 ? 1 : targets[cells_.parent(cell)];
    }
    double possible = 0;
    double total = 0;
    double n_seen = 0;
    double n_rare = 0;
    for (Code cell = begin; cell < end; ++cell) {
      if (impossible[cell]) targets[cell] = 0;
      const double count = counts[cell][0];
      possible += targets[cell];
      total += count;
      n_seen += count > 0 ? 1 : 0;
      n_rare += count > 0 && count < kRareCount ? 1 : 0;
    }

    // target = (N + b * shorter context's probability) / (row's N + b)
    const double b = kBackOffPerState * std::max(n_seen, 1.0) + kBackOffPerRareState * n_rare;
    for (Code cell = begin; cell < end; ++cell) {
      targets[cell] = (counts[cell][0] + b * (targets[cell] / possible)) / (total + b);
    }
    rows_.strengths[row] = smoothing * (n_seen + n_rare);
  }
  rows_.strengths[0] = std::max(rows_.strengths[0], 1.0);  // no state's frequency is ever zero
}

RowPrior Prior::restricted_to(const Cells& cells) const {
  const auto position = [&](Code cell) {
    const Code found =
        cells_.find(cells_.space().newest(cells.keys()[cell], cells_.space().order + 1));
    require(found >= 0, "the prior belongs to other cells");
    return found;
  };
  RowPrior prior{cells.row_offsets(), {}, {}};
  for (Code row = 0; row < cells.n_rows(); ++row) {
    prior.strengths.push_back(rows_.strengths[cells_.row_of(position(cells.begin(row)))]);
  }
  for (Code cell = 0; cell < cells.size(); ++cell) {
    prior.targets.push_back(rows_.targets[position(cell)]);
  }
  return prior;
}

// An event counts in its own context, and in each shorter one.
Table Prior::counts_in_every_context(const Cells& observed, const Table& counts) const {
  const int n_clusters = counts.shape().n_clusters;
  Table all({.n_clusters = n_clusters, .n_cells = cells_.size()});
  for (Code cell = 0; cell < observed.size(); ++cell) {
    std::copy_n(counts[cell], n_clusters, all[cells_.find(observed.keys()[cell])]);
  }
  for (Code cell = cells_.size() - 1; cell >= cells_.end(0); --cell) {
    double* parent = all[cells_.parent(cell)];
    for (int k = 0; k < n_clusters; ++k) parent[k] += all[cell][k];
  }
  return all;
}

ChainValues Prior::chains(const Cells& observed, const Table& counts) const {
  const int n_clusters = counts.shape().n_clusters;
  Table chances = counts_in_every_context(observed, counts);
  const RowRange rows{rows_.row_offsets.data(), rows_.strengths.data(), rows_.targets.data(), 0,
                      cells_.n_rows()};
  maximise_kernels().probabilities(rows, chances[0], chances[0], n_clusters);
  for (Code row = 0; row < cells_.n_rows(); ++row) {
    for (int k = 0; k < n_clusters; ++k) set_back_off(cells_, row, k, chances);
  }

  ChainValues result{cells_.keys(), std::vector<double>(Index{cells_.size()} * n_clusters)};
  for (Index cell = 0; cell < cells_.size(); ++cell) {
    std::copy_n(chances[cell], n_clusters, &result.values[cell * n_clusters]);
  }
  return result;
}

}  // namespace trailmix::chains
