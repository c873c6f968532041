// The Gibbs kernel: new topics for a run of n-grams.
//
// Equation 16 gives topic k the weight
//
//   (n[d, k] + alpha[k]) * (n[w1, k] + beta_1) / (n[k] + V beta_1)
//                        * product over j of (n[j, w1, wj, k] + beta_j) / (c[k] + mass_j),
//
// with the n-gram itself left out of every count. The context count c[k] is n[w1, k], with mass_j
// = V beta_j, or under the joint normalisation n[k], with mass_j = V^2 beta_j. The kernel replaces
// every denominator of the product by their geometric mean, 1 / r = c + offset(c). The product is
// the same, and one cached row of r^2 keeps each two of its factors within the range of a float.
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

// An n-gram whose weights add up to less, or more, is weighed again by way of logarithms.
inline constexpr float kLeastTotal = 0x1p-90F;
inline constexpr float kGreatestTotal = 0x1p127F;

// Every table has rows of `width` topics, and under 2^31 cells.
struct Tables {
  int n_topics;
  int n_distances;
  Code width;
  bool joint;
  bool far_documents;  // their rows are too many to stay in the cache

  const float* alpha;    // one row
  const float* beta;     // of the first label, then by distance
  float first_mass;      // V beta_1
  const float* offsets;  // offset(c) for c up to last_offset; it is constant from there
  Code last_offset;
  float least_total;  // kLeastTotal, times the most that a weight can grow after an underflow

  Code* documents;  // n[d, k]
  Code* firsts;     // n[w1, k]
  Code* pairs;      // n[j, w1, wj, k]
  Code* totals;     // n[k]

  // These follow the counts. If the distances are odd in number, the r left over is a factor of
  // first_weights, or under the joint normalisation of total_scales. LDA has only total_scales.
  float* total_scales;    // kWeightScale / (n[k] + V beta_1), and 0 in the padding
  float* first_weights;   // n[w1, k] + beta_1
  float* pair_weights;    // n[j, w1, wj, k] + beta_j
  float* context_scales;  // r^2: a row for each w1, or one row if joint

  float* scratch;  // kBatch rows

  [[gnu::always_inline]] [[nodiscard]] float reciprocal(Code count) const {
    return 1.0F / (static_cast<float>(count) + offsets[count < last_offset ? count : last_offset]);
  }

  [[gnu::always_inline]] void follow_total(int k) const {
    total_scales[k] = kWeightScale / (static_cast<float>(totals[k]) + first_mass);
    if (joint && n_distances > 0) follow_context(totals[k], context_scales[k], total_scales[k]);
  }

  [[gnu::always_inline]] void follow_first(Index cell) const {
    first_weights[cell] = static_cast<float>(firsts[cell]) + beta[0];
    if (!joint) follow_context(firsts[cell], context_scales[cell], first_weights[cell]);
  }

  [[gnu::always_inline]] void follow_context(Code count, float& square, float& left_over) const {
    const float r = reciprocal(count);
    square = r * r;
    if (n_distances % 2 != 0) left_over *= r;
  }
};

// Some consecutive records of the index: field f of n-gram i is fields[f * field_step + i].
// It draws with the top 24 bits of mix_bits(key + i * kKeyStep).
struct Run {
  const Code* fields;
  Index field_step;
  Topic* topics;
  Index size;
  std::uint64_t key;
};
inline constexpr std::uint64_t kKeyStep = 0x9e3779b97f4a7c15ULL;

// The weights of n-gram i by way of logarithms, the largest being 1: for the n-grams whose weights
// are all beyond the range of a float.
void weigh_in_logs(const Tables& tables, const Run& run, Index i, float* weights);

struct SweepKernels {
  // Both return the number of n-grams that changed topic.
  Index (*exact)(const Tables&, const Run&);
  Index (*batched)(const Tables&, const Run&);
};
TRAILMIX_KERNELS(SweepKernels, sweep_kernels)

}  // namespace trailmix::dntm
