#include "mixture/chains.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/parallel.hpp"

namespace trailmix::mixture {

Chains::Chains(const Grammar& grammar, std::span<const Key> keys, std::span<const double> values,
               int n_clusters)
    : grammar_(grammar),
      n_clusters_(n_clusters),
      index_(grammar, keys),
      values_(values),
      row_ends_(keys.size()) {
  const auto n_cells = static_cast<Code>(keys.size());
  require(n_clusters >= 1 && std::ssize(values) == Index{n_cells} * n_clusters,
          "there must be one value for each key and cluster");
  require(n_cells > grammar.n_states && keys[0] == kOther &&
              keys[grammar.n_states] == grammar.cell(0, grammar.n_states - 1),
          "the empty context must list every state");
  for (Code cell = 0, row = 0; cell < n_cells; ++cell) {
    if (grammar.newest(keys[cell], 1) == kOther) row = cell;
    require(keys[cell] >> grammar.bits == keys[row] >> grammar.bits, "a row has no back-off");
    row_ends_[row] = cell + 1;
  }
  const Index stride = padded_width(n_clusters);
  logs_.resize(n_cells * stride);
  for (Index cell = 0; cell < n_cells; ++cell) {
    for (int k = 0; k < n_clusters; ++k) {
      const double value = values[cell * n_clusters + k];
      logs_[cell * stride + k] = value > 0 ? std::log(value) : kLogZero;
    }
  }
}

void Chains::forward(const Units& units, const LogPriors& priors, bool whole, double* posteriors,
                     double* totals, int n_threads) const {
  require(units.sequences.n_states <= grammar_.n_observable(), "the data has too many states");
  const Index stride = padded_width(n_clusters_);
  const CellTable cells = table();
  const auto pieces = units.pieces(1 << 15);
  parallel_for(std::ssize(pieces) - 1, n_threads, [&](Index piece, int /*thread*/) {
    Table scores(kBatch * stride);
    Table scratch(kBatch * stride);
    Table earlier(stride);
    Index unit = pieces[piece];
    const Index end = units.first_sequence(pieces[piece + 1]);
    for (Index first = units.first_sequence(unit); first < end; first += kBatch) {
      const Index n = std::min(kBatch, end - first);
      std::ranges::fill(scores, 0.0);
      forward_kernels().add_sequences(cells, units.sequences.codes.data(),
                                      &units.sequences.offsets[first], n, whole, scores.data());
      for (Index i = first; i < first + n; ++i) {
        while (units.first_sequence(unit + 1) <= i) ++unit;
        const double* before = units.first_sequence(unit) == i ? priors[i] : earlier.data();
        double* line = &scores[(i - first) * stride];
        for (int k = 0; k < n_clusters_; ++k) line[k] += before[k];
        if (!units.runs.empty()) std::copy_n(line, stride, earlier.begin());
      }
      pass_kernels().softmax(scores.data(), n, n_clusters_, scratch.data(),
                             posteriors == nullptr ? nullptr : posteriors + first * n_clusters_,
                             totals + first);
      for (Index i = first; i < first + n; ++i) {
        if (totals[i] < kLogZero / 2) totals[i] = -std::numeric_limits<double>::infinity();
      }
    }
  });
}

void Chains::add_logs(Key cell, double* line) const {
  cell = grammar_.newest(cell, grammar_.order + 1);
  const Code state = grammar_.state_of(cell);
  require(state >= 0 && state < grammar_.n_states, "a key names no cell");
  forward_kernels().add_cells(table(), &cell, 1, line);
}

Code Chains::longest_row(Key context) const {
  const KeyFinder find = index_.finder();
  context = grammar_.newest(context, grammar_.order);
  while (find(context << grammar_.bits) < 0) context = grammar_.shortened(context);
  return find(context << grammar_.bits);
}

void Chains::next_state(Key context, const double* weights, double* out, double* scratch) const {
  const Code row = longest_row(context);
  const Key* keys = index_.keys().data();
  const Index n = n_clusters_;
  if (row_ends_[row] - row <= grammar_.n_states) {  // some state is not listed
    for (Index k = 0; k < n; ++k) scratch[k] = weights[k] * values_[row * n + k];
    next_state(grammar_.shortened(keys[row] >> grammar_.bits), scratch, out, scratch + n);
  }
  for (Code cell = row + 1; cell < row_ends_[row]; ++cell) {
    out[grammar_.state_of(keys[cell])] =
        std::inner_product(weights, weights + n, &values_[cell * n], 0.0);
  }
}

Code Chains::draw(Key context, int cluster, Random& random, std::vector<double>& scratch) const {
  const Code row = longest_row(context);
  const auto state_at = [&](Code cell) { return grammar_.state_of(index_.keys()[cell]); };
  double left = random.uniform();
  Code last_possible = 0;
  for (Code cell = row + 1; cell < row_ends_[row]; ++cell) {
    const double chance = values_[Index{cell} * n_clusters_ + cluster];
    if (chance > 0) last_possible = state_at(cell);
    left -= chance;
    if (left < 0) return last_possible;
  }
  // The draw fell among the states that the row does not list.
  scratch.assign(grammar_.n_states + Index{grammar_.order + 2} * n_clusters_, 0.0);
  double* weights = &scratch[grammar_.n_states];
  weights[cluster] = 1;
  next_state(context, weights, scratch.data(), weights + n_clusters_);
  for (Code cell = row + 1; cell < row_ends_[row]; ++cell) scratch[state_at(cell)] = 0;
  for (Code state = 0; state < grammar_.n_states && left >= 0; ++state) {
    if (scratch[state] > 0) last_possible = state;
    left -= scratch[state];
  }
  return last_possible;
}

}  // namespace trailmix::mixture
