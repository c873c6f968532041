#include "chains/ranking.hpp"

#include <algorithm>

#include "runtime/parallel.hpp"

namespace trailmix::chains {
namespace {

constexpr Index kRowsPerTask = 256;

}  // namespace

std::vector<Bounded> sort_rows(const Chains& chains, int n_threads) {
  const Cells& cells = chains.cells();
  std::vector<Bounded> sorted(cells.size());
  parallel_ranges(cells.n_rows(), kRowsPerTask, n_threads, [&](Index begin, Index end) {
    for (auto row = static_cast<Code>(begin); row < end; ++row) {
      for (Code cell = cells.begin(row) + 1; cell < cells.end(row); ++cell) {
        sorted[cell] = {cell, 0};
        for (int k = 0; k < chains.n_clusters(); ++k) {
          sorted[cell].bound = std::max(sorted[cell].bound, chains.probability(cell, k));
        }
      }
      std::sort(sorted.begin() + cells.begin(row) + 1, sorted.begin() + cells.end(row),
                [](const Bounded& a, const Bounded& b) { return a.bound > b.bound; });
    }
  });
  return sorted;
}

NextState::NextState(const Chains& chains, std::span<const Bounded> sorted, const Habits& habits)
    : chains_(chains),
      sorted_(sorted),
      habits_(habits),
      weights_(chains.make_scratch()),
      copying_(chains.space().n_states) {}

void NextState::set(Key context, std::span<const double> posterior) {
  const Cells& cells = chains_.cells();
  const int n_clusters = chains_.n_clusters();
  Code row = cells.longest_row(context);

  for (const Code state : own_states_) copying_[state] = 0;
  own_states_.clear();
  double chance_of_draw = 1;
  if (chains_.is_personal()) {
    chance_of_draw = habits_.chance_of_draw(row);
    habits_.for_each_copy(row, [&](Code state, double its_chance) {
      own_states_.push_back(state);
      copying_[state] = its_chance;
    });
  }

  tiers_.clear();
  double* weights = weights_.data();
  for (int k = 0; k < n_clusters; ++k) weights[k] = chance_of_draw * posterior[k];
  while (true) {
    tiers_.push_back({row, std::accumulate(weights, weights + n_clusters, 0.0)});
    if (cells.lists_every_state(row)) return;
    for (int k = 0; k < n_clusters; ++k)
      weights[n_clusters + k] = weights[k] * chains_.back_off(row, k);
    weights += n_clusters;
    row = cells.row_of(cells.parent(cells.begin(row)));
  }
}

Code NextState::find(std::size_t tier, Code state) const {
  const Cells& cells = chains_.cells();
  return cells.find(cells.space().cell(cells.context(tiers_[tier].row), state));
}

double NextState::mixed(std::size_t tier, Code cell) const {
  const double* weights = &weights_[tier * chains_.n_clusters()];
  double sum = 0;
  for (int k = 0; k < chains_.n_clusters(); ++k) sum += weights[k] * chains_.probability(cell, k);
  return sum;
}

double NextState::chance(Code state) const {
  std::size_t tier = 0;
  while (find(tier, state) < 0) ++tier;  // the last lists every state
  return mixed(tier, find(tier, state)) + copying_[state];
}

NextState::Place NextState::place_of(double its_chance, Index enough) const {
  Place place;
  double least = its_chance;
  for_each_likely(least, [&](Code state) {
    const double other = chance(state);
    place.above += other > its_chance ? 1 : 0;
    place.tied += other == its_chance ? 1 : 0;
    if (place.above >= enough) least = kStopScan;
  });
  return place;
}

}  // namespace trailmix::chains
