// The Gibbs kernel: new topics for a run of n-grams.
//
// Equation 16 gives topic k the weight
//
//   (n[d, k] + alpha[k]) * (n[w1, k] + beta_1) / (n[k] + V beta_1)
//                        * product over j of (n[j, w1, wj, k] + beta_j) / (c[k] + mass_j),
//
// with the n-gram itself left out of every count. The context count c[k] is n[w1, k], with mass_j
// = V beta_j, or under the joint normalisation n[k], with mass_j = V^2 beta_j. The kernel replaces
// every denominator of the product by their geometric mean, c + offset(c). The product is the same,
// one cached row of reciprocals serves all distances, and each factor stays near a probability.
#pragma once

#include <cstdint>

#include "runtime/types.hpp"
#include "simd/dispatch.hpp"

namespace trailmix::dntm {

using Topic = std::uint16_t;

// In a batched sweep this many n-grams are drawn at once, none seeing the others' moves.
inline constexpr int kBatch = 16;

// Weights carry this factor, so that they use the upper half of float's range too.
inline constexpr float kWeightScale = 0x1p80F;

// Every table has rows of `width` topics.
struct Tables {
  int n_topics;
  int n_distances;
  Index width;
  bool joint;

  const float* alpha;    // (width)
  const float* beta;     // (1 + n_distances)
  float first_mass;      // V beta_1
  const float* offsets;  // offset(c) for c up to last_offset; it is constant from there
  Code last_offset;

  Code* documents;        // n[d, k]
  Code* firsts;           // n[w1, k]
  Code* pairs;            // n[j, w1, wj, k]
  float* pair_weights;    // the same plus beta_j
  float* context_scales;  // 1 / (c + offset(c)); a row per w1, or one row if joint
  Code* totals;           // n[k]
  float* total_scales;    // kWeightScale / (n[k] + V beta_1), and 0 in the padding
  float* scratch;         // (kBatch, width)

  [[gnu::always_inline]] [[nodiscard]] float offset(Code count) const {
    return offsets[count < last_offset ? count : last_offset];
  }
  [[gnu::always_inline]] [[nodiscard]] float context_scale(Code count) const {
    return 1.0F / (static_cast<float>(count) + offset(count));
  }
  [[gnu::always_inline]] [[nodiscard]] float total_scale(Code count) const {
    return kWeightScale / (static_cast<float>(count) + first_mass);
  }
};

// N-gram i of the run draws with the top 24 bits of mix_bits(key + i * kKeyStep).
struct Run {
  const Code* records;
  Topic* topics;
  Index size;
  std::uint64_t key;
};
inline constexpr std::uint64_t kKeyStep = 0x9e3779b97f4a7c15ULL;

// The weights of equation 16 by way of logarithms, the largest being 1: for the n-grams whose
// weights are all beyond the range of a float.
void weigh_in_logs(const Tables& tables, const Code* record, int own, float* weights);

struct SweepKernels {
  Index (*width)(int n_topics);  // of a padded row
  // Both return the number of n-grams that changed topic.
  Index (*exact)(const Tables&, const Run&);
  Index (*batched)(const Tables&, const Run&);
};
TRAILMIX_KERNELS(SweepKernels, sweep_kernels)

}  // namespace trailmix::dntm
