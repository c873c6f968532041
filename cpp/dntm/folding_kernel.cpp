#include "dntm/folding.hpp"
#include "simd/floats.hpp"

namespace trailmix::dntm::TRAILMIX_ISA {
namespace {

using namespace simd::TRAILMIX_ISA;

// All the n-grams are updated at once, so that none waits for another. A full step could then swing
// between two states for ever.
constexpr float kStep = 0.8F;

void from_logs(float* row, Index width) {
  auto top = load<Floats>(row);
  for (Index k = kFloats; k < width; k += kFloats) top = max(top, load<Floats>(row + k));
  top = across_lanes(top, [](Floats a, Floats b) { return max(a, b); });
  for (Index k = 0; k < width; k += kFloats) {
    store(row + k, exp2_negative((load<Floats>(row + k) - top) * 1.44269504F));
  }
}

// Moves the shares of up to kFloats n-grams towards their targets, and adds them to `sums`.
[[gnu::always_inline]] inline void update(const Folding& f, Index first, int size, float step,
                                          float* sums) {
  const Index width = f.width;
  const float* likelihoods = f.likelihoods + (first * width);
  float* shares = f.shares + (first * width);
  const auto target = [&](Floats count, Floats alpha, Index at) {
    return load<Floats>(likelihoods + at) *
           (max(count - load<Floats>(shares + at), Floats{}) + alpha);
  };

  Floats totals[kFloats]{};
  for (Index k = 0; k < width; k += kFloats) {
    const auto count = load<Floats>(f.counts + k);
    const auto alpha = load<Floats>(f.alpha + k);
    for (int i = 0; i < size; ++i) totals[i] += target(count, alpha, (i * width) + k);
  }
  float scales[kFloats];
  store(scales, step / sum_each(totals));
  for (Index k = 0; k < width; k += kFloats) {
    const auto count = load<Floats>(f.counts + k);
    const auto alpha = load<Floats>(f.alpha + k);
    Floats sum{};
    for (int i = 0; i < size; ++i) {
      const Index at = (i * width) + k;
      const Floats share =
          (load<Floats>(shares + at) * (1 - step)) + (target(count, alpha, at) * scales[i]);
      store(shares + at, share);
      sum += share;
    }
    store(sums + k, load<Floats>(sums + k) + sum);
  }
}

void fold(const Folding& given) {
  [[maybe_unused]] const FlushTinyFloats flush;
  const Folding f = given;
  const auto row_bytes = f.width * sizeof(float);
  __builtin_memset(f.counts, 0, row_bytes);
  for (Index i = 0; i < f.n_ngrams * f.width; ++i) f.shares[i] = 0;
  for (int sweep = 0; sweep < f.n_sweeps; ++sweep) {
    const float step = sweep == 0 ? 1 : kStep;
    __builtin_memset(f.scratch, 0, row_bytes);
    Index i = 0;
    for (; i + kFloats <= f.n_ngrams; i += kFloats) update(f, i, kFloats, step, f.scratch);
    if (i < f.n_ngrams) update(f, i, static_cast<int>(f.n_ngrams - i), step, f.scratch);
    __builtin_memcpy(f.counts, f.scratch, row_bytes);
  }
}

}  // namespace

const FoldingKernels folding_kernels{from_logs, fold};

}  // namespace trailmix::dntm::TRAILMIX_ISA
