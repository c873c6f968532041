// Posteriors of the fitted units, each scored by chains that were made without it.
//
// A unit's own events are among the counts of the cluster that it was put in, so its plain
// posterior is too sure: a transition that nobody else made is a vote for wherever the unit is.
// Here its expected counts are taken out of each cluster, and out of the pooled chain, before it is
// scored.
#pragma once

#include <memory>

#include "chains/contexts.hpp"
#include "chains/counting.hpp"

namespace trailmix::chains {

// A fitted mixture, on the rows and cells of a `Contexts`.
struct FittedRows {
  std::span<const double> back_off;   // by row; the multipliers of prior.hpp
  std::span<const double> smoothing;  // by row; above zero
  std::span<const double> habits;     // by row; empty without personal chains
  std::span<const double> chances;    // cells by clusters; only personal chains need them
};

// What the fit knows of its units.
struct Memberships {
  int n_clusters;
  std::span<const double> weights;     // of all of a unit's copies
  std::span<const double> left_out;    // of the one copy that is taken out
  std::span<const double> log_priors;  // units by clusters, or one line for all
  std::span<const double> posteriors;  // units by clusters
};

// Units by clusters. The result does not depend on n_threads.
std::vector<double> left_out_posteriors(const std::shared_ptr<const Contexts>& contexts,
                                        const Units& units, const FittedRows& fitted,
                                        const Memberships& memberships, int n_threads);

}  // namespace trailmix::chains
