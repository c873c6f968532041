// How much the data says about the logit's coefficients.
#pragma once

#include "chains/problem.hpp"

namespace trailmix::chains {

// Coefficients are numbered by (term, cluster), with the intercept as the last term and without the
// first cluster, which is the reference.
struct LostInformation {
  std::vector<double> matrix;  // square, over the coefficients
  // For each coefficient, how the best chains' log-probabilities follow it as it grows.
  std::vector<Table> responses;
};

// The information that the coefficients lose because memberships and chains are not known, at the
// parameters in `logs`.
LostInformation lost_information(const ChainProblem& problem, const Table& logs, int n_threads,
                                 Progress& progress);

}  // namespace trailmix::chains
