// Fitted chains: scoring, forecasting and sampling.
#pragma once

#include "mixture/counting.hpp"

namespace trailmix::mixture {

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
  // `values` has a row of n_clusters for each key, and must outlive the chains. Each context's
  // first key is its kOther cell, which holds its back-off weight; the empty context comes first
  // and lists every state.
  Chains(const Grammar& grammar, std::span<const Key> keys, std::span<const double> values,
         int n_clusters);

  [[nodiscard]] const Grammar& grammar() const { return grammar_; }
  [[nodiscard]] int n_clusters() const { return n_clusters_; }

  // For each sequence, the posterior and the log-likelihood of its unit up to and including it.
  // `posteriors` may be null. With `whole` false, the sequences have not ended yet.
  void forward(const Units& units, const LogPriors& priors, bool whole, double* posteriors,
               double* totals, int n_threads) const;

  // Adds the cell's log-probabilities to a line. Symbols beyond the order are ignored.
  void add_logs(Key cell, double* line) const;

  // out[s] = sum over k of weights[k] P_k(s | context). `scratch` holds (order + 1) * n_clusters.
  void next_state(Key context, const double* weights, double* out, double* scratch) const;

  // Draws the state after a context from one chain. `scratch` grows as needed.
  Code draw(Key context, int cluster, Random& random, std::vector<double>& scratch) const;

 private:
  [[nodiscard]] CellTable table() const {
    return {grammar_, index_.finder(), logs_.data(), n_clusters_};
  }
  [[nodiscard]] Code longest_row(Key context) const;

  Grammar grammar_;
  int n_clusters_;
  KeyIndex index_;
  std::span<const double> values_;
  Table logs_;
  std::vector<Code> row_ends_;  // at each row's first cell
};

}  // namespace trailmix::mixture
