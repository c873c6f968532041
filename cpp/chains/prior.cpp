#include "chains/prior.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/parallel.hpp"

namespace trailmix::chains {
namespace {

// As Good and Turing saw, a row's rare next states tell how much of it is noise or still unseen.
// So the usual strengths grow with them. They need only be of the right size: strengths.hpp learns
// a multiplier for each.
constexpr double kRareCount = 3;  // a next state is rare below this
// The pooled chain's pseudo-counts from the shorter context: for each next state, and more if rare.
constexpr double kBackOffPerState = 4;
constexpr double kBackOffPerRareState = 32;

// A back-off weight times the rounding error of a sum of probabilities must still be nothing.
constexpr double kLargestBackOff = 1e9;
constexpr double kLeastUnlistedMass = 1e-17;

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

RowPrior RowPrior::times(std::span<const double> multipliers) const {
  require(multipliers.size() == strengths.size(), "there must be one multiplier a row");
  RowPrior product = *this;
  for (std::size_t row = 0; row < strengths.size(); ++row)
    product.strengths[row] *= multipliers[row];
  return product;
}

Prior::Prior(std::shared_ptr<const Contexts> contexts, const Table& totals,
             std::span<const double> back_off, std::span<const double> smoothing)
    : contexts_(std::move(contexts)) {
  const Cells& cells = contexts_->cells();
  require(std::ssize(back_off) == cells.n_rows(), "there must be one multiplier a row");
  const Table counts = contexts_->in_every_context(totals);
  usual_ = {cells.row_offsets(), std::vector<double>(cells.n_rows()),
            std::vector<double>(cells.size())};
  usual_back_off_ = usual_;
  std::vector<double>& pooled = usual_.targets;
  std::vector<double>& shorter = usual_back_off_.targets;

  for (Code row = 0; row < cells.n_rows(); ++row) {  // shorter contexts come first
    const Code begin = cells.begin(row);
    const Code end = cells.end(row);

    // What the shorter context predicts. Below the empty context all states are alike, and so are
    // the bins of waits, which are quantiles.
    const bool is_last = row == 0 || cells.is_wait(row);
    double listed = 0;
    for (Code cell = begin + 1; cell < end; ++cell) {
      shorter[cell] = is_last ? 1 : pooled[contexts_->parent(cell)];
      listed += shorter[cell];
    }
    shorter[begin] = cells.lists_every_state(row) ? 0 : std::max(1 - listed, 0.0);

    double possible = 0;
    double total = 0;
    double n_seen = 0;
    double n_rare = 0;
    for (Code cell = begin; cell < end; ++cell) {
      if (contexts_->is_impossible(cell)) shorter[cell] = 0;
      const double count = counts[cell][0];
      possible += shorter[cell];
      total += count;
      n_seen += count > 0 ? 1 : 0;
      n_rare += count > 0 && count < kRareCount ? 1 : 0;
    }
    usual_.strengths[row] = n_seen + n_rare;  // each next state counts once, and a rare one twice
    usual_back_off_.strengths[row] =
        kBackOffPerState * std::max(n_seen, 1.0) + kBackOffPerRareState * n_rare;

    // pooled = (N + b * shorter context's probability) / (row's N + b)
    const double b = back_off[row] * usual_back_off_.strengths[row];
    for (Code cell = begin; cell < end; ++cell) {
      shorter[cell] /= possible;
      pooled[cell] = (counts[cell][0] + b * shorter[cell]) / (total + b);
    }
  }
  rows_ = usual_.times(smoothing);
  // No state's frequency is ever zero, unless frequencies are the very model that is fitted.
  if (!std::ranges::count(contexts_->observed_rows(), 0))
    rows_.strengths[0] = std::max(rows_.strengths[0], 1.0);
}

Table Prior::pooled_logs() const {
  const std::vector<Code>& observed = contexts_->observed_cells();
  Table logs({.n_clusters = 1, .n_cells = static_cast<Code>(observed.size())});
  for (Index cell = 0; cell < std::ssize(observed); ++cell) {
    const double chance = rows_.targets[observed[cell]];
    logs[cell][0] = chance > 0 ? std::log(chance) : kLogZero;
  }
  return logs;
}

RowPrior Prior::restricted_to(const Cells& cells) const {
  const Cells& all = contexts_->cells();
  const auto position = [&](Code cell) {
    const Code found = all.space().has_cell(cells.keys()[cell]) ? all.find(cells.keys()[cell]) : -1;
    require(found >= 0, "the prior belongs to other cells");
    return found;
  };
  RowPrior prior{cells.row_offsets(), {}, {}};
  for (Code row = 0; row < cells.n_rows(); ++row) {
    prior.strengths.push_back(rows_.strengths[all.row_of(position(cells.begin(row)))]);
  }
  for (Code cell = 0; cell < cells.size(); ++cell) {
    prior.targets.push_back(rows_.targets[position(cell)]);
  }
  return prior;
}

ChainValues Prior::chains(const Table& counts) const {
  const Cells& cells = contexts_->cells();
  const int n_clusters = counts.shape().n_clusters;
  Table chances = contexts_->in_every_context(counts);
  const RowRange rows{rows_.row_offsets.data(), rows_.strengths.data(), rows_.targets.data(), 0,
                      cells.n_rows()};
  maximise_kernels().probabilities(rows, chances[0], chances[0], n_clusters);
  for (Code row = 0; row < cells.n_rows(); ++row) {
    for (int k = 0; k < n_clusters; ++k) set_back_off(cells, row, k, chances);
  }

  ChainValues result{cells.keys(), std::vector<double>(Index{cells.size()} * n_clusters)};
  for (Index cell = 0; cell < cells.size(); ++cell) {
    std::copy_n(chances[cell], n_clusters, &result.values[cell * n_clusters]);
  }
  return result;
}

}  // namespace trailmix::chains
