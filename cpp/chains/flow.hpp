// Moving probability through one fitted chain, step by step.
//
// A chain of any order is a first-order chain on its rows. A distribution over the rows is a column
// of a table of "mass", so that many distributions move at once, side by side in a vector.
#pragma once

#include "chains/chains.hpp"

namespace trailmix::chains {

class Flow {
 public:
  Flow(const Chains& chains, int cluster);

  // A table for n distributions, with a line for each row.
  [[nodiscard]] Table no_mass(int n) const {
    return Table({.n_clusters = n, .n_cells = cells_.n_rows()});
  }

  // Moves `mass` one step on. `spare` has the same shape, and is spoilt.
  void step(Table& mass, Table& spare) const;

  // Before a step under a clock: moves the mass to the rows that predict in this band (-1 for
  // none).
  void enter_band(Table& mass, Code band) const;

  // Removes the mass that has reached the end state.
  void drop_ended(Table& mass) const;

  // Writes distribution i, summed by the state that each row ends in, to out + i * spacing.
  void sum_by_state(const Table& mass, double* out, Index spacing) const;

 private:
  const Chains& chains_;
  const Cells& cells_;
  int cluster_;
  std::vector<Code> shorter_rows_;
  SparseMatrix moves_;  // to each row, from the rows that lead to it
};

// The paper's popularity: the column sums of one chain's first-order transition matrix.
std::vector<double> column_sums(const Chains& chains, int cluster);

}  // namespace trailmix::chains
