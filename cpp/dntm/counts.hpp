// The priors of a DNTM, and the counts that they smooth.
#pragma once

#include <vector>

#include "dntm/index.hpp"
#include "dntm/sweep.hpp"
#include "simd/aligned.hpp"

namespace trailmix::dntm {

inline constexpr double kMinPrior = 1e-6;
inline constexpr double kMaxPrior = 1e6;

struct Priors {
  std::vector<double> alpha;  // by topic
  std::vector<double> beta;   // of the first label, then by distance
  bool joint;                 // the normalisation of equation 16 as printed

  // The number of outcomes that share a denominator at one distance.
  [[nodiscard]] double outcomes(Code n_labels) const {
    return joint ? static_cast<double>(n_labels) * n_labels : n_labels;
  }
};

// Rows are whole cache lines, so that no two threads write to one.
inline Index row_width(Index n_topics) { return (n_topics + 15) / 16 * 16; }

// How many n-grams have each topic, in rows of `width`.
struct Counts {
  Index width;
  AlignedVector<Code> documents, firsts, pairs, totals;
};

// Passes over tables smaller than this are not worth waking threads for.
inline int threads_for_cells(std::size_t n_cells, int n_threads) {
  return n_cells < (1U << 21) ? 1 : n_threads;
}

}  // namespace trailmix::dntm
