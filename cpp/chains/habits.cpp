#include "chains/habits.hpp"

#include <algorithm>

namespace trailmix::chains {

Habits::Habits(const Chains& chains)
    : chains_(chains), rows_(chains.habits().size()), logs_(padded_width(chains.n_clusters())) {}

void Habits::clear() {
  for (const Code row : used_rows_) {
    rows_[row].count = 0;
    rows_[row].moves.clear();
  }
  used_rows_.clear();
}

Code Habits::row_of(Key cell) const {
  return chains_.cells().longest_row(chains_.space().context_of(cell));
}

// Returns how often the unit had made the move before.
double Habits::count_move(Code row, Code state) {
  if (rows_[row].count == 0) used_rows_.push_back(row);
  ++rows_[row].count;
  std::vector<Move>& moves = rows_[row].moves;
  const auto found = std::ranges::find(moves, state, &Move::state);
  if (found == moves.end()) {
    moves.push_back({state, 1});
    return 0;
  }
  const double before = found->count++;
  if (found != moves.begin()) std::iter_swap(found, found - 1);
  return before;
}

void Habits::add(Key cell) {
  if (chains_.is_personal()) count_move(row_of(cell), chains_.space().state_of(cell));
}

void Habits::observe(Key cell, double* line) {
  if (!chains_.is_personal()) {
    chains_.add_logs(cell, line);
    return;
  }
  std::ranges::fill(logs_, 0.0);
  chains_.add_logs(cell, logs_.data());
  const Code row = row_of(cell);
  const double row_count = rows_[row].count;
  const double cell_count = count_move(row, chains_.space().state_of(cell));
  personal_kernels().add_event(logs_.data(), chains_.habits()[row], cell_count, row_count,
                               chains_.n_clusters(), line);
}

void Habits::personalise(Key context, double* chances) const {
  if (!chains_.is_personal()) return;
  const Code row = chains_.cells().longest_row(context);
  const double fresh = chance_of_draw(row);
  for (Code state = 0; state < chains_.space().n_states; ++state) chances[state] *= fresh;
  for_each_copy(row, [&](Code state, double chance) { chances[state] += chance; });
}

Code Habits::draw(Key context, int cluster, Random& random, std::vector<double>& scratch) const {
  if (chains_.is_personal()) {
    const Code row = chains_.cells().longest_row(context);
    double left = random.uniform() * (chains_.habits()[row] + rows_[row].count);
    for (const Move& move : rows_[row].moves) {
      left -= move.count;
      if (left < 0) return move.state;
    }
  }
  return chains_.draw(context, cluster, random, scratch);
}

}  // namespace trailmix::chains
