// exp and log on vectors of doubles, to a few units in the last place. For kernel files only.
#pragma once

#include "simd/vector.hpp"

namespace trailmix::simd::TRAILMIX_ISA {

inline constexpr double kLn2 = 0.6931471805599453;

// Highest power first. Horner's rule runs on the even and the odd powers side by side, which halves
// the chain of dependent operations.
template <class V, int N>
[[gnu::always_inline]] inline V polynomial(V x, const double (&coefficients)[N]) {
  const V square = x * x;
  V sums[2] = {broadcast<V>(coefficients[0]), broadcast<V>(coefficients[1])};
#pragma GCC unroll 16
  for (int i = 2; i < N; ++i) sums[i % 2] = sums[i % 2] * square + coefficients[i];
  return sums[N % 2] * x + sums[(N - 1) % 2];
}

// exp(x) for x <= 0. Results under 1e-291 become zero, which keeps slow subnormal numbers out of
// whatever is computed from them.
template <class V>
[[gnu::always_inline]] inline V exp_negative(V x) {
  using Bits = Vec<std::uint64_t, kLanesOf<V>>;
  constexpr double kRound = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  const V shifted = x * (1 / kLn2) + kRound;
  const V r = x - (shifted - kRound) * kLn2;
  // Chebyshev fit of (exp(r) - 1) / r for |r| <= ln 2 / 2.
  const V mantissa = polynomial(
      r, {2.5105312729622103e-08, 2.7626495546432196e-07, 2.755725517000089e-06,
          2.4801504014426906e-05, 0.0001984126987500228, 0.0013888888932751, 0.008333333333326084,
          0.04166666666657239, 0.1666666666666667, 0.5000000000000006, 1.0, 1.0});
  const V result = (V)((Bits)mantissa + ((Bits)shifted << 52));
  return x > -670.0 ? result : V{};
}

// log(x) for normal x > 0. Zero gives about -709.
template <class V>
[[gnu::always_inline]] inline V log(V x) {
  using Bits = Vec<std::uint64_t, kLanesOf<V>>;
  constexpr std::uint64_t kOne = 0x3ff0000000000000;
  constexpr std::uint64_t kRootHalf = 0x3fe6a09e667f3bcd;
  constexpr std::uint64_t kTwoTo52 = 0x4330000000000000;
  // x = m 2^e with m in [sqrt(1/2), sqrt(2)).
  const Bits biased = ((Bits)x + (kOne - kRootHalf)) >> 52;
  const V e = (V)(biased | kTwoTo52) - (0x1p52 + 1023);
  const V m = (V)((Bits)x - (biased << 52) + kOne);
  const V s = (m - 1.0) / (m + 1.0);
  // Chebyshev fit of 2 atanh(s) / s in s^2.
  return e * kLn2 +
         s * polynomial(s * s, {0.1683832517550956, 0.18121880601878923, 0.22223436167305083,
                                0.2857141599887074, 0.4000000006187787, 0.6666666666655262,
                                2.0000000000000004});
}

}  // namespace trailmix::simd::TRAILMIX_ISA
