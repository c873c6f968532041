#include "chains/duplicates.hpp"

#include <algorithm>
#include <cmath>

namespace trailmix::chains {
namespace {

constexpr double kEmpty = 1e-3;      // of one unit, or of the mean cluster if that is less
constexpr double kSameScore = 0.01;  // nats a unit; no data could tell such clusters apart

}  // namespace

Spare spare_clusters(const ChainProblem& problem, const Table& statistics) {
  const int n = problem.shape().n_clusters;
  Table logs = problem.logs_of(statistics, 1);

  // Line a holds the log-likelihood of cluster a's members under each chain.
  Table scores({.n_clusters = n, .n_cells = n});
  const double least_log = std::log(kTiny);
  for (Code cell = 0; cell < problem.shape().n_cells; ++cell) {
    double* line = logs[cell];
    for (int b = 0; b < n; ++b) line[b] = std::max(line[b], least_log);
    for (int a = 0; a < n; ++a) {
      const double count = statistics[cell][a];
      double* score = scores[a];
      for (int b = 0; b < n; ++b) score[b] += count * line[b];
    }
  }

  const auto sizes = statistics.clusters();
  const auto is_empty = [&](int k) {
    return sizes[k] < kEmpty * std::min(1.0, em::sum(sizes) / n);
  };
  const auto loss = [&](int a, int b) { return std::abs(scores[a][a] - scores[a][b]) / sizes[a]; };
  Spare spare;
  for (int b = 0; b < n; ++b) {
    if (is_empty(b)) {
      spare.empty.push_back(b);
      continue;
    }
    for (int a = 0; a < b; ++a) {
      if (is_empty(a) || !(loss(a, b) + loss(b, a) < kSameScore)) continue;
      spare.duplicates.emplace_back(a, b);
      break;
    }
  }
  return spare;
}

}  // namespace trailmix::chains
