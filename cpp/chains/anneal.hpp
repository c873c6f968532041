// Annealing over hard assignments.
//
// When sequences are long, each one's own counts hold it in its cluster and EM stops at once. Here
// a unit is judged with its counts taken out, and may also move downhill.
#pragma once

#include "chains/problem.hpp"

namespace trailmix::chains {

// Fills `scores` with a unit's log joint probability with each cluster, leaving covariates aside.
// Returns its number of events.
double score_unit(const Counts& counts, Index unit, const Table& logs, std::vector<double>& scores);

struct Assigned {
  std::vector<Code> clusters;  // by unit
  double certainty;            // the mean posterior of the chosen cluster
};

// Each unit's most probable cluster under a table of logs.
Assigned assign(const Counts& counts, const Table& logs, int n_threads);

class Annealer {
 public:
  // With `in_stages`, many units choose at once, which lets threads share a sweep.
  Annealer(const ChainProblem& problem, bool in_stages, int n_threads);

  // Heats until `heat` of the units move in a sweep, cools until almost none do, and returns the
  // counts of the last assignment.
  Table run(std::vector<Code> clusters, double heat, Index n_sweeps, Random& random,
            Progress& progress) const;

 private:
  // The annealer's table has a line for each cell, then for each row's total, then for the sizes.
  [[nodiscard]] Code line_of_row(Code row) const { return cells_.size() + row; }
  [[nodiscard]] Code line_of_sizes() const { return line_of_row(cells_.n_rows()); }

  [[nodiscard]] Doubles table_of(const std::vector<Code>& clusters) const;
  void cool(std::vector<Code>& clusters, double heat, Index n_sweeps, Random& random,
            Progress& progress) const;
  Index sweep_in_stages(const Assignment& state, double temperature, std::uint64_t seed) const;

  em::Shape shape_;
  const Cells& cells_;
  const RowPrior& prior_;
  const Counts& counts_;
  bool in_stages_;
  int n_threads_;
  std::vector<Term> terms_;        // what each unit adds to the table
  std::vector<Index> offsets_{0};  // of each unit's terms
};

}  // namespace trailmix::chains
