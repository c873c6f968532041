// The vector types of the instruction set being compiled. For *_kernel.cpp files only.
#pragma once

#include <cstdint>
#include <type_traits>

namespace trailmix::simd::TRAILMIX_ISA {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;  // SSE2 or NEON
#endif

template <class T, int N>
struct VectorOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};

// Lanes of T in one register.
template <class T>
inline constexpr int kLanes = kVectorBytes / static_cast<int>(sizeof(T));

// N lanes of T; by default, one register.
template <class T, int N = kLanes<T>>
using Vec = typename VectorOf<T, N>::type;

template <class V>
inline constexpr int kLanesOf = static_cast<int>(sizeof(V) / sizeof(V{}[0]));

template <class V, class T>
[[gnu::always_inline]] inline V load(const T* from) {
  V v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

template <class V, class T>
[[gnu::always_inline]] inline void store(T* to, V v) {
  __builtin_memcpy(to, &v, sizeof v);
}

template <class V, class T>
[[gnu::always_inline]] inline V broadcast(T x) {
  return x - V{};
}

template <class V>
[[gnu::always_inline]] inline V max(V a, V b) {
  return a > b ? a : b;
}

template <class V>
[[gnu::always_inline]] inline V min(V a, V b) {
  return a < b ? a : b;
}

// Lane i of the result is lane `Pick[i]` of a and b laid end to end.
template <int... Pick, class V>
[[gnu::always_inline]] inline auto shuffle(V a, V b) {
#if __has_builtin(__builtin_shufflevector)
  return __builtin_shufflevector(a, b, Pick...);
#else  // GCC 11
  constexpr int n = kLanesOf<V>;
  return Vec<std::remove_cvref_t<decltype(a[0])>, sizeof...(Pick)>{(Pick < n ? a : b)[Pick % n]...};
#endif
}

}  // namespace trailmix::simd::TRAILMIX_ISA
