// Annealing over hard assignments.
//
// When sequences are long, each one's own counts hold it in its cluster and EM stops at once. Here
// a unit is judged with its counts taken out, and may also move downhill.
#pragma once

#include "mixture/em.hpp"

namespace trailmix::mixture {

// Fills `scores` with a unit's log joint probability with each cluster, leaving covariates aside.
// Returns its number of events.
double score_unit(const Model& model, const Counts& counts, Index slot, const Table& logs,
                  std::vector<double>& scores);

struct Assigned {
  std::vector<Code> clusters;  // by slot
  double certainty;            // the mean posterior of the chosen cluster
};

// Each unit's most probable cluster under a table of logs.
Assigned assign(const Model& model, const Counts& counts, const Table& logs, int n_threads);

class Annealer {
 public:
  // With `in_batches`, many units choose at once, which lets threads share a sweep.
  Annealer(const Model& model, const Counts& counts, bool in_batches, int n_threads);

  // Heats until `heat` of the units move in a sweep, cools until almost none do, and returns the
  // counts of the last assignment.
  Table run(std::vector<Code> clusters, double heat, Index n_sweeps, Random& random,
            Watch& watch) const;

 private:
  Index sweep_in_batches(const Assignment& state, double temperature, std::uint64_t seed) const;

  const Model& model_;
  const Counts& counts_;
  bool in_batches_;
  int n_threads_;
  // Lines are the cells, then the rows, then the clusters' sizes.
  std::vector<Term> terms_;
  std::vector<Index> offsets_{0};
};

}  // namespace trailmix::mixture
