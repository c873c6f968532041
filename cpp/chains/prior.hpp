// The Dirichlet prior on each row of each chain, and the M-step that it gives.
#pragma once

#include "chains/cells.hpp"
#include "chains/counts.hpp"

namespace trailmix::chains {

// Row r has strengths[r] pseudo-counts, which `targets` shares out among its cells.
struct RowPrior {
  std::vector<Index> row_offsets;
  std::vector<double> strengths;  // by row
  std::vector<double> targets;    // by cell; they sum to one in each row

  // The M-step: theta = (n + strength * target) / (row's n + strength). Writes the cells' lines of
  // `logs`, and returns the log prior up to a constant: the sum of pseudo-counts times logs.
  double maximise(const Table& counts, Table& logs, int n_threads) const;
};

// A probability for each cell and cluster. A row's first cell holds its back-off weight instead: a
// state that the row does not list has that weight times its probability after the shorter context.
struct ChainValues {
  std::vector<Key> keys;
  std::vector<double> values;  // keys by clusters
};

// The targets are the pooled chain: the one chain that fits all the data, itself backed off to
// shorter contexts and at last to the states' frequencies.
class Prior {
 public:
  // `data` counts the `observed` cells. The `forbidden` ones get no share of the prior.
  Prior(const Cells& observed, const Data& data, std::span<const Key> forbidden, double smoothing);

  // The prior of the observed cells, or of those of a lower order.
  [[nodiscard]] RowPrior restricted_to(const Cells& cells) const;

  // The M-step for every context, the shorter ones included, from expected counts of `observed`.
  [[nodiscard]] ChainValues chains(const Cells& observed, const Table& counts) const;

 private:
  [[nodiscard]] Table counts_in_every_context(const Cells& observed, const Table& counts) const;

  Cells cells_;
  RowPrior rows_;
};

}  // namespace trailmix::chains
