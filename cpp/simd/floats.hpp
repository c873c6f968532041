// Work across the lanes of a vector of floats. For *_kernel.cpp files only.
#pragma once

#include <cstdint>

#include "simd/vector.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace trailmix::simd::TRAILMIX_ISA {

using Floats = Vec<float>;
using Ints = Vec<std::int32_t>;
inline constexpr int kFloats = kLanes<float>;

// TRAILMIX_EACH_LANE(F) is F(0), F(1), ... for every lane: shuffles want their indices spelt out.
#define TRAILMIX_FOUR_LANES(F, i) F((i)), F((i) + 1), F((i) + 2), F((i) + 3)
#define TRAILMIX_EIGHT_LANES(F, i) TRAILMIX_FOUR_LANES(F, i), TRAILMIX_FOUR_LANES(F, (i) + 4)
#if defined(__AVX512F__)
#define TRAILMIX_EACH_LANE(F) TRAILMIX_EIGHT_LANES(F, 0), TRAILMIX_EIGHT_LANES(F, 8)
#elif defined(__AVX2__)
#define TRAILMIX_EACH_LANE(F) TRAILMIX_EIGHT_LANES(F, 0)
#else
#define TRAILMIX_EACH_LANE(F) TRAILMIX_FOUR_LANES(F, 0)
#endif

[[gnu::always_inline]] inline Ints lane_numbers() { return Ints{TRAILMIX_EACH_LANE(int)}; }

[[gnu::always_inline]] inline Floats to_floats(Ints v) {
  return __builtin_convertvector(v, Floats);
}

// Keeps the compiler from loading a value again at each use.
[[gnu::always_inline]] inline Floats in_register(Floats v) {
#ifdef __x86_64__
  asm("" : "+v"(v));
#endif
  return v;
}

// Lane i of the result is table[places[i]].
[[gnu::always_inline]] inline Floats gather(const float* table, Ints places) {
#ifdef __AVX512F__
  return _mm512_mask_i32gather_ps(Floats{}, 0xFFFF, __builtin_bit_cast(__m512i, places), table, 4);
#else
  Floats values{};
  for (int i = 0; i < kFloats; ++i) values[i] = table[places[i]];
  return values;
#endif
}

// The same on one number, for code that is written for either.
[[gnu::always_inline]] inline float to_floats(std::int32_t x) { return static_cast<float>(x); }
[[gnu::always_inline]] inline float gather(const float* table, std::int32_t place) {
  return table[place];
}

// Combines all the lanes, and leaves the result in each.
template <int Step = 1, class V, class Combine>
[[gnu::always_inline]] inline V across_lanes(V v, Combine combine) {
  if constexpr (Step < kFloats) {
#define TRAILMIX_PARTNER(i) ((i) ^ Step)
    const V partner = shuffle<TRAILMIX_EACH_LANE(TRAILMIX_PARTNER)>(v, v);
    return across_lanes<2 * Step>(combine(v, partner), combine);
  }
  return v;
}

[[gnu::always_inline]] inline Floats sum_across(Floats v) {
  return across_lanes(v, [](Floats a, Floats b) { return a + b; });
}

// Lane i of the result is the sum of the lanes of vectors[i], for i below Count.
template <int Count = kFloats>
[[gnu::always_inline]] inline Floats sum_each(const Floats* vectors) {
  if constexpr (Count == 1) {
    return vectors[0];
  } else {
    constexpr int kHalf = Count / 2;
    const Floats a = sum_each<kHalf>(vectors);
    const Floats b = sum_each<kHalf>(vectors + kHalf);
#define TRAILMIX_KEPT(i) (((i) & kHalf) != 0 ? (i) + kFloats : (i))
#define TRAILMIX_SWAPPED(i) (TRAILMIX_KEPT(i) ^ kHalf)
    return shuffle<TRAILMIX_EACH_LANE(TRAILMIX_KEPT)>(a, b) +
           shuffle<TRAILMIX_EACH_LANE(TRAILMIX_SWAPPED)>(a, b);
  }
}

// Lane i of the result is the sum of lanes 0 to i.
template <int Step = 1>
[[gnu::always_inline]] inline Floats running_sum(Floats v) {
  if constexpr (Step < kFloats) {
#define TRAILMIX_EARLIER(i) ((i) + kFloats - Step)
    return running_sum<2 * Step>(v + shuffle<TRAILMIX_EACH_LANE(TRAILMIX_EARLIER)>(Floats{}, v));
  }
  return v;
}

// Bit i of the result says whether a[i] <= b[i].
[[gnu::always_inline]] inline unsigned at_most(Floats a, Floats b) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
#elif defined(__AVX2__)
  return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LE_OQ));
#elif defined(__x86_64__)
  return _mm_movemask_ps(_mm_cmple_ps(a, b));
#else
  const Ints bits = (a <= b) & ((Ints{} + 1) << lane_numbers());
  return across_lanes(bits, [](Ints x, Ints y) { return x | y; })[0];
#endif
}

// 2^x for x <= 0, to a few parts in ten million; 0 below 2^-60.
[[gnu::always_inline]] inline Floats exp2_negative(Floats x) {
  const Floats rounder = broadcast<Floats>(0x1.8p23F);
  const Floats shifted = x + rounder;
  const Floats f = (x - (shifted - rounder)) * 0.693147181F;
  Floats series = broadcast<Floats>(1.0F);
  for (int n = 6; n > 0; --n) series = 1.0F + (series * (f * (1.0F / static_cast<float>(n))));
  using Bits = Vec<std::uint32_t>;
  const auto power = __builtin_bit_cast(Floats, (__builtin_bit_cast(Bits, shifted) + 127) << 23);
  return x > -60.0F ? series * power : Floats{};
}

// While one lives, results too small for a normal float become zero. An x86 core takes a hundred
// cycles over each such result otherwise.
#ifdef __x86_64__
class FlushTinyFloats {
 public:
  FlushTinyFloats() : before_(_mm_getcsr()) { _mm_setcsr(before_ | _MM_FLUSH_ZERO_ON); }
  FlushTinyFloats(const FlushTinyFloats&) = delete;
  FlushTinyFloats& operator=(const FlushTinyFloats&) = delete;
  ~FlushTinyFloats() { _mm_setcsr(before_); }

 private:
  unsigned before_;
};
#else
class FlushTinyFloats {};
#endif

}  // namespace trailmix::simd::TRAILMIX_ISA
