// What one unit has done so far, which a personal chain learns from. See personal.hpp for the
// model:
//
//   P(state | row) = (x_cell + s theta) / (x_row + s),   s = the row's strength.
//
// A context that the fitted chains have no row for shares the habits of the row that it backs off
// to.
#pragma once

#include "chains/chains.hpp"

namespace trailmix::chains {

// Without personal chains it keeps nothing, and gives the clusters' own probabilities.
class Habits {
 public:
  explicit Habits(const Chains& chains);

  // Begins another unit.
  void clear();

  // Adds the event's log-probability under each cluster to a line, and then counts it.
  void observe(Key cell, double* line);

  // Counts an event.
  void add(Key cell);

  // s / (x_row + s): the chance that the next event in this row comes from the cluster's chain.
  [[nodiscard]] double chance_of_draw(Code row) const {
    const double strength = chains_.habits()[row];
    return strength / (strength + rows_[row].count);
  }

  // Calls visit(state, x_cell / (x_row + s)): the chances of copying an earlier event instead.
  template <class Visit>
  void for_each_copy(Code row, const Visit& visit) const {
    const double scale = 1 / (chains_.habits()[row] + rows_[row].count);
    for (const Move& move : rows_[row].moves) visit(move.state, move.count * scale);
  }

  // The rows that the unit has passed through.
  [[nodiscard]] const std::vector<Code>& used_rows() const { return used_rows_; }

  // Turns the clusters' distribution of the state after a context into the unit's own.
  void personalise(Key context, double* chances) const;

  // Draws the state after a context.
  Code draw(Key context, int cluster, Random& random, std::vector<double>& scratch) const;

 private:
  struct Move {
    Code state;
    double count;
  };
  struct Row {
    double count = 0;
    std::vector<Move> moves;  // the commonest drift to the front, so that searches are short
  };

  [[nodiscard]] Code row_of(Key cell) const;
  double count_move(Code row, Code state);

  const Chains& chains_;
  std::vector<Row> rows_;
  std::vector<Code> used_rows_;
  Doubles logs_;
};

}  // namespace trailmix::chains
