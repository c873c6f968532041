// The kernel that finds one document's topics under a fixed model.
#pragma once

#include "runtime/types.hpp"
#include "simd/dispatch.hpp"

namespace trailmix::dntm {

// Rows hold `width` topics, a multiple of kFoldingUnit.
inline constexpr int kFoldingUnit = 16;

struct Folding {
  Index n_ngrams;
  Index width;
  int n_sweeps;
  const float* alpha;        // 0 in the padding
  const float* likelihoods;  // (n_ngrams, width), 0 in the padding
  float* shares;             // (n_ngrams, width), out: each n-gram's probability of each topic
  float* counts;             // (width), out: their sum
  float* scratch;            // (width)
};

struct FoldingKernels {
  // Turns natural logs into values whose largest is 1.
  void (*from_logs)(float* row, Index width);

  // Iterates share[i, k] ~ likelihood[i, k] * (alpha[k] + sum of the other n-grams' share[., k]),
  // which is the Gibbs update with counts replaced by their means (CVB0; Asuncion et al. 2009).
  void (*fold)(const Folding&);
};
TRAILMIX_KERNELS(FoldingKernels, folding_kernels)

}  // namespace trailmix::dntm
