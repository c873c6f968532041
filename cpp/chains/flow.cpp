#include "chains/flow.hpp"

#include <algorithm>
#include <utility>

namespace trailmix::chains {
namespace {

// A row passes its back-off weight on to the shorter context (see Flow::step), and takes back what
// that context then gives to the states that the row lists itself. So the matrix is as sparse as
// the chain's cells, though every state can follow every other.
SparseMatrix moves_of(const Chains& chains, int cluster) {
  const Cells& cells = chains.cells();
  std::vector<Code> next_row(cells.size());
  std::vector<std::vector<Entry>> arrivals(cells.n_rows());
  for (Code row = 0; row < cells.n_rows(); ++row) {  // a cell's parent comes before it
    if (cells.is_wait(row)) continue;
    const double back_off = cells.lists_every_state(row) ? 0 : chains.back_off(row, cluster);
    for (Code cell = cells.begin(row) + 1; cell < cells.end(row); ++cell) {
      next_row[cell] = cells.longest_row(cells.space().context_after(cells.keys()[cell]));
      arrivals[next_row[cell]].push_back({row, chains.probability(cell, cluster)});
      if (back_off == 0) continue;
      const Code parent = cells.parent(cell);
      arrivals[next_row[parent]].push_back({row, -back_off * chains.probability(parent, cluster)});
    }
  }
  RowBuilder builder(cells.n_rows());
  const auto arrivals_at = [&](Index row, int /*thread*/) {
    return builder.build([&](const auto& add) {
      for (const Entry entry : arrivals[row]) add(entry.column, entry.count);
    });
  };
  const Code line_of_zeros = cells.n_rows() + 1;
  return {cells.n_rows(), arrivals_at, line_of_zeros, 1};
}

}  // namespace

Flow::Flow(const Chains& chains, int cluster)
    : chains_(chains),
      cells_(chains.cells()),
      cluster_(cluster),
      shorter_rows_(cells_.n_rows()),
      moves_(moves_of(chains, cluster)) {
  for (Code row = 1; row < cells_.n_rows(); ++row) {
    shorter_rows_[row] = cells_.row_of(cells_.parent(cells_.begin(row)));
  }
}

void Flow::step(Table& mass, Table& spare) const {
  const int n = mass.shape().n_clusters;
  for (Code row = cells_.n_rows() - 1; row > 0; --row) {  // the longest contexts first
    if (cells_.lists_every_state(row)) continue;
    const double back_off = chains_.back_off(row, cluster_);
    const double* own = mass[row];
    double* shorter = mass[shorter_rows_[row]];
    for (int i = 0; i < n; ++i) shorter[i] += back_off * own[i];
  }
  pass_kernels().multiply(moves_.all(), mass[0], moves_.origins().data(), spare[0], false, n);
  std::swap(mass, spare);
}

void Flow::enter_band(Table& mass, Code band) const {
  const StateSpace& space = cells_.space();
  const int n = mass.shape().n_clusters;
  for (Code row = 0; row < cells_.n_rows() && space.band_of(cells_.context(row)) < 0; ++row) {
    if (space.has_end && cells_.last_state(row) == space.end_state()) continue;
    const Code own = cells_.find(space.other_cell(space.predicting(cells_.context(row), band)));
    if (own < 0 || cells_.row_of(own) == row) continue;
    for (int i = 0; i < n; ++i) mass[cells_.row_of(own)][i] += std::exchange(mass[row][i], 0);
  }
}

void Flow::drop_ended(Table& mass) const {
  const StateSpace& space = cells_.space();
  if (!space.has_end) return;
  for (Code row = 0; row < cells_.n_rows(); ++row) {
    if (cells_.last_state(row) == space.end_state())
      std::fill_n(mass[row], mass.shape().stride(), 0);
  }
}

void Flow::sum_by_state(const Table& mass, double* out, Index spacing) const {
  const Code n_states = cells_.space().n_states;
  for (int i = 0; i < mass.shape().n_clusters; ++i) {
    double* shares = out + i * spacing;
    std::fill_n(shares, n_states, 0.0);
    for (Code row = 0; row < cells_.n_rows(); ++row) {
      if (const Code state = cells_.last_state(row); state >= 0) shares[state] += mass[row][i];
    }
    // What was taken back can cancel to a little below zero.
    for (Code state = 0; state < n_states; ++state) shares[state] = std::max(shares[state], 0.0);
  }
}

std::vector<double> column_sums(const Chains& chains, int cluster) {
  const StateSpace& space = chains.space();
  const Flow flow(chains, cluster);
  Table mass = flow.no_mass(1);
  Table spare = mass;
  for (Code state = 0; state < space.n_observable(); ++state) {
    mass[chains.cells().longest_row(space.context_for(state))][0] += 1;
  }
  flow.step(mass, spare);
  std::vector<double> sums(space.n_states);
  flow.sum_by_state(mass, sums.data(), 0);
  return sums;
}

}  // namespace trailmix::chains
