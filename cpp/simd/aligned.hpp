// Storage that starts on a cache line, so that no vector load straddles two.
#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace trailmix {

template <class T>
struct CacheLineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kAlignment{64};

  CacheLineAllocator() = default;
  template <class U>
  explicit CacheLineAllocator(const CacheLineAllocator<U>& /*other*/) {}

  T* allocate(std::size_t n) { return static_cast<T*>(::operator new(n * sizeof(T), kAlignment)); }
  void deallocate(T* p, std::size_t /*n*/) { ::operator delete(p, kAlignment); }
  bool operator==(const CacheLineAllocator&) const = default;
};

template <class T>
using AlignedVector = std::vector<T, CacheLineAllocator<T>>;

// The doubles that a line of n takes up, such that every instruction set reads whole vectors.
[[gnu::always_inline]] inline std::ptrdiff_t padded_width(int n) {
  if (n <= 4) return n <= 2 ? 2 : 4;
  return (static_cast<std::ptrdiff_t>(n) + 7) / 8 * 8;
}

}  // namespace trailmix
