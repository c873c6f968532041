#include "chains/contexts.hpp"

#include <algorithm>

namespace trailmix::chains {
namespace {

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

}  // namespace

Contexts::Contexts(const Cells& observed, std::span<const Key> forbidden)
    : cells_(all_cells(observed, forbidden)), impossible_(cells_.size()), parents_(cells_.size()) {
  const StateSpace& space = cells_.space();
  for (const Key key : impossible_cells(space, forbidden)) impossible_[cells_.find(key)] = true;
  for (Code cell = cells_.end(0); cell < cells_.size(); ++cell)
    parents_[cell] = cells_.parent(cell);

  for (const Key key : observed.keys()) observed_cells_.push_back(cells_.find(key));
  for (Code row = 0; row < observed.n_rows(); ++row) {
    observed_rows_.push_back(cells_.row_of(observed_cells_[observed.begin(row)]));
  }

  Code row = 0;
  tiers_.push_back(row);
  const auto add_tier = [&](const auto& holds) {
    while (row < n_rows() && holds(cells_.context(row))) ++row;
    if (row > tiers_.back()) tiers_.push_back(row);
  };
  for (int length = 0; length <= space.memory; ++length) {
    add_tier([&](Key context) { return space.newest(context, length) == context; });
  }
  add_tier([&](Key context) { return !space.is_wait(context); });
  add_tier([&](Key context) { return space.is_wait(context); });
}

em::Table Contexts::in_every_context(const em::Table& counts) const {
  require(counts.shape().n_features() >= std::ssize(observed_cells_),
          "the counts are of other cells");
  const int n_clusters = counts.shape().n_clusters;
  em::Table all({.n_clusters = n_clusters, .n_cells = cells_.size()});
  for (Index cell = 0; cell < std::ssize(observed_cells_); ++cell) {
    std::copy_n(counts[cell], n_clusters, all[observed_cells_[cell]]);
  }
  for (Code cell = cells_.size() - 1; cell >= cells_.end(0); --cell) {
    if (parents_[cell] == cell) continue;  // a wait
    double* shorter = all[parents_[cell]];
    for (int k = 0; k < n_clusters; ++k) shorter[k] += all[cell][k];
  }
  return all;
}

}  // namespace trailmix::chains
