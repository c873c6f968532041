// Moving lanes between vectors. For kernel files only.
#pragma once

#include <utility>

#include "simd/vector.hpp"

namespace trailmix::simd::TRAILMIX_ISA {

// The first N lanes of v, which repeats if it has fewer.
template <int N, class V>
[[gnu::always_inline]] inline Vec<double, N> resize(V v) {
  return [v]<int... I>(std::integer_sequence<int, I...>) {
    return shuffle<(I % kLanesOf<V>)...>(v, v);
  }(std::make_integer_sequence<int, N>{});
}

// Transposes a square of N vectors of N lanes, by swapping ever smaller off-diagonal blocks.
template <class V, int N, int Step = N / 2>
[[gnu::always_inline]] inline void transpose(V (&rows)[N]) {
  if constexpr (Step > 0) {
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) {
      if ((i & Step) != 0) continue;
      [&]<int... I>(std::integer_sequence<int, I...>) {
        const V a = rows[i];
        const V b = rows[i + Step];
        rows[i] = shuffle<((I & Step) != 0 ? N + I - Step : I)...>(a, b);
        rows[i + Step] = shuffle<((I & Step) != 0 ? N + I : I + Step)...>(a, b);
      }(std::make_integer_sequence<int, N>{});
    }
    transpose<V, N, Step / 2>(rows);
  }
}

}  // namespace trailmix::simd::TRAILMIX_ISA
