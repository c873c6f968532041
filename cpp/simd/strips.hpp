// Covering a line of K doubles with as few registers as possible. For kernel files only.
#pragma once

#include "simd/vector.hpp"

namespace trailmix::simd::TRAILMIX_ISA {

// `Count` neighbouring vectors of `Width` lanes: the part of a line that is held in registers.
template <int Width, int Count>
struct Strip {
  using V = Vec<double, Width>;
  static constexpr int width = Width;
  static constexpr int count = Count;
};

// Calls work(Strip<...>{}, first_lane) until n lanes are covered. Lines are padded to match; see
// padded_width in simd/aligned.hpp.
template <class Work>
[[gnu::always_inline]] inline void for_each_strip(int n, const Work& work) {
  constexpr int kFull = kLanes<double>;
  if (n <= 2) return work(Strip<2, 1>{}, 0);
  if constexpr (kFull > 4) {
    if (n <= 4) return work(Strip<4, 1>{}, 0);
  }
  int lane = 0;
  for (; n - lane > 2 * kFull; lane += 3 * kFull) work(Strip<kFull, 3>{}, lane);
  if (n - lane > kFull) {
    work(Strip<kFull, 2>{}, lane);
  } else if (n > lane) {
    work(Strip<kFull, 1>{}, lane);
  }
}

// Calls work(a vector of the right type, its first lane) until n lanes are covered.
template <class Work>
[[gnu::always_inline]] inline void for_each_vector(int n, const Work& work) {
  for_each_strip(n, [&]<class Strip>(Strip, int lane) {
    for (int s = 0; s < Strip::count; ++s) work(typename Strip::V{}, lane + s * Strip::width);
  });
}

// Calls work(0) .. work(N - 1), unrolled, so that arrays indexed by the argument stay in registers.
template <int N, class Work>
[[gnu::always_inline]] inline void unrolled(const Work& work) {
#pragma GCC unroll 8
  for (int i = 0; i < N; ++i) work(i);
}

}  // namespace trailmix::simd::TRAILMIX_ISA
