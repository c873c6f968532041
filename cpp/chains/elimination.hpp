// The exact long-run distribution of a sparse Markov chain, by removing its nodes one at a time
// (Grassmann, Taksar and Heyman 1985).
//
// The method never subtracts, so a way out of 1e-200 counts as fully as one of a half. Periodic
// chains and chains with several closed classes need no special care.
#pragma once

#include <optional>
#include <vector>

#include "runtime/progress.hpp"
#include "runtime/types.hpp"

namespace trailmix::chains {

struct Edge {
  Code to;
  double chance;
};

// edges[i] holds the ways out of node i. Gives each node's share of an endless run from `start`, or
// nothing if that would take more than `most_work` additions.
std::optional<std::vector<double>> eliminate(std::vector<std::vector<Edge>> edges, Code start,
                                             double most_work, Progress& progress);

}  // namespace trailmix::chains
