// The Dirichlet prior on each row of each chain, and the M-step that it gives.
#pragma once

#include <memory>

#include "chains/contexts.hpp"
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

  // With each row's strength multiplied.
  [[nodiscard]] RowPrior times(std::span<const double> multipliers) const;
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
  // `totals` counts the observed cells over all the data. Each row has two multipliers of its
  // usual strengths: of the pooled chain's pull towards the shorter context, and of a cluster's
  // pull towards the pooled chain.
  Prior(std::shared_ptr<const Contexts> contexts, const Table& totals,
        std::span<const double> back_off, std::span<const double> smoothing);

  [[nodiscard]] const Contexts& contexts() const { return *contexts_; }

  // Those two pulls, at multipliers of one.
  [[nodiscard]] const RowPrior& usual_back_off() const { return usual_back_off_; }
  [[nodiscard]] const RowPrior& usual_smoothing() const { return usual_; }

  // The pooled chain on the observed cells, as the parameters of one cluster.
  [[nodiscard]] Table pooled_logs() const;

  // The prior of the observed cells, or of those of a lower order.
  [[nodiscard]] RowPrior restricted_to(const Cells& cells) const;

  // The M-step for every context, the shorter ones included, from expected counts of observed
  // cells.
  [[nodiscard]] ChainValues chains(const Table& counts) const;

 private:
  std::shared_ptr<const Contexts> contexts_;
  RowPrior usual_back_off_;
  RowPrior usual_;
  RowPrior rows_;
};

}  // namespace trailmix::chains
