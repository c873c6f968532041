// Expectation-maximisation, plain or accelerated.
#pragma once

#include <limits>

#include "mixture/logit.hpp"
#include "mixture/watch.hpp"

namespace trailmix::mixture {

inline constexpr double kWorst = -std::numeric_limits<double>::infinity();

// Everything about a model but its parameters and data. Its tables have a line for each cell, one
// for each covariate, and kExtraLines.
struct Model {
  int n_clusters;
  std::span<const Index> row_offsets;
  std::span<const double> strengths;  // by row
  std::span<const double> targets;    // by cell
  const Counts* covariates;           // or null
  double ridge;

  [[nodiscard]] Index stride() const { return padded_width(n_clusters); }
  [[nodiscard]] Index n_cells() const { return std::ssize(targets); }
  [[nodiscard]] Index n_lines() const {
    return n_cells() + (covariates == nullptr ? 0 : covariates->n_lines());
  }
  [[nodiscard]] Index table_size() const { return (n_lines() + kExtraLines) * stride(); }
  [[nodiscard]] Index sizes_at() const { return n_lines() * stride(); }
};

// A point in parameter space, held as the expected counts whose M-step it is. Counts, unlike
// probabilities, can be split and merged, and their roots are the natural scale for extrapolation.
struct Fit {
  Fit() = default;
  explicit Fit(Table start) : counts(std::move(start)) {}

  Table counts;
  Table coefficients;         // of the logit; empty at a new start
  double objective = kWorst;  // the log-likelihood plus the log prior, which is at most 0
  double log_likelihood = kWorst;
  std::vector<double> trace;  // the objective after each step that was kept
  bool converged = false;
};

struct Stopping {
  Index max_steps;   // for the whole trace
  double tolerance;  // on the relative gain; 0 never stops
  bool accelerate;
  double rival = kWorst;  // give up once this objective is out of reach
};

// The E-step: from a table of logs, fills a table of sums and returns the log-likelihood.
using Expect = std::function<double(const double* table, double* sums)>;

class Em {
 public:
  Em(const Model& model, Expect expect, Watch& watch, int n_threads);
  Em(const Model& model, const Counts& counts, Watch& watch, int n_threads);

  // Takes at least one step. Returns the number of passes over the data.
  Index climb(Fit& fit, const Stopping& stopping);

  // A table with the logs of a fit's cells and of its clusters' shares, until the next call.
  const Table& logs(const Fit& fit);

 private:
  double maximise_chains(const Table& counts);
  void set_log_weights(const Table& counts);
  void step(Fit& fit, Table& next);
  double extrapolate(Table& x0, Table& x1, const Table& x2, double longest) const;

  const Model& model_;
  Expect expect_;
  Watch& watch_;
  int n_threads_;
  std::vector<Index> row_pieces_;
  double best_penalty_ = 0;
  std::optional<Logit> logit_;
  Table logs_, next_, spare_;
};

}  // namespace trailmix::mixture
