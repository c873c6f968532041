// How much the data says about the logit's coefficients.
#pragma once

#include "chains/problem.hpp"

namespace trailmix::chains {

// The information that the coefficients lose because memberships and chains are not known, at the
// parameters in `logs`. It is a square matrix over (term, cluster), with the intercept as the last
// term and without the first cluster, which is the reference.
std::vector<double> lost_information(const ChainProblem& problem, const Table& logs, int n_threads,
                                     Progress& progress);

}  // namespace trailmix::chains
