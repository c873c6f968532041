// Fitted chains: scoring, forecasting and sampling.
#pragma once

#include "chains/counting.hpp"
#include "chains/prior.hpp"

namespace trailmix::chains {

// Each sequence's log prior over the clusters: one row for all, or a row each. It must be finite.
struct LogPriors {
  std::span<const double> values;
  Index step;

  LogPriors(std::span<const double> rows, Index n, int n_clusters)
      : values(rows), step(std::ssize(rows) == n_clusters ? 0 : n_clusters) {
    require(step == 0 || std::ssize(rows) == n * n_clusters,
            "there must be one prior, or one each");
  }
  const double* operator[](Index i) const { return &values[i * step]; }
};

class Chains {
 public:
  // The arrays are as in ChainValues, and `values` must outlive the chains. `habits` holds each
  // row's strength for personal chains, and is otherwise empty.
  Chains(const StateSpace& space, std::span<const Key> keys, std::span<const double> values,
         int n_clusters, std::vector<double> habits);

  [[nodiscard]] const StateSpace& space() const { return cells_.space(); }
  [[nodiscard]] const Cells& cells() const { return cells_; }
  [[nodiscard]] int n_clusters() const { return n_clusters_; }
  [[nodiscard]] const std::vector<double>& habits() const { return habits_; }
  [[nodiscard]] bool is_personal() const { return !habits_.empty(); }
  [[nodiscard]] double probability(Code cell, int cluster) const {
    return values_[Index{cell} * n_clusters_ + cluster];
  }
  [[nodiscard]] double back_off(Code row, int cluster) const {
    return probability(cells_.begin(row), cluster);
  }

  // Throws unless every row is a distribution. For chains that come from a file.
  void check_probabilities() const;

  // For each sequence, the posterior and the log-likelihood of its unit up to and including it.
  // `posteriors` may be null. With `whole` false, the sequences have not ended yet.
  void forward(const Units& units, const LogPriors& priors, bool whole, double* posteriors,
               double* totals, int n_threads) const;

  // Adds the cell's log-probabilities to a line. Symbols beyond the order are ignored.
  void add_logs(Key cell, double* line) const;

  // out[s] = sum over k of weights[k] P_k(s | context). `scratch` comes from make_scratch.
  void next_state(Key context, const double* weights, double* out, double* scratch) const;

  [[nodiscard]] std::vector<double> make_scratch() const {
    return std::vector<double>(Index{space().memory + 2} * n_clusters_);
  }

  // Draws the state after a context from one chain. `scratch` grows as needed.
  Code draw(Key context, int cluster, Random& random, std::vector<double>& scratch) const;

 private:
  [[nodiscard]] CellTable table() const {
    return {space(), cells_.index().finder(), logs_.data(), n_clusters_};
  }

  Cells cells_;
  int n_clusters_;
  std::span<const double> values_;
  std::vector<double> habits_;
  Doubles logs_;
  std::vector<double>
      summed_frequencies_;  // by cluster, the running sums of the empty context's row
};

// The softmax of one line of log-scores.
void posterior_of(const double* scores, std::span<double> posterior);

// First-order chains from probabilities by cluster, then context (the start, then each state), then
// next state. Cells that no cluster uses are left out.
ChainValues from_dense(const StateSpace& space, std::span<const double> rows, int n_clusters);

}  // namespace trailmix::chains
