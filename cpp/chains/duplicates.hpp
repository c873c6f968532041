// Clusters that a fit could do without.
#pragma once

#include "chains/problem.hpp"

namespace trailmix::chains {

struct Spare {
  std::vector<int> empty;
  std::vector<std::pair<int, int>> duplicates;  // an earlier cluster, and the one that repeats it
};

Spare spare_clusters(const ChainProblem& problem, const Table& statistics);

}  // namespace trailmix::chains
