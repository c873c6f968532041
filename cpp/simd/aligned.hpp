// Storage that starts on a cache line, so that no vector load straddles two.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace trailmix {

// Large blocks are offered to the system for huge pages, which fault in and translate faster.
void* allocate_aligned(std::size_t bytes);
void free_aligned(void* block) noexcept;

template <class T>
struct CacheLineAllocator {
  using value_type = T;

  CacheLineAllocator() = default;
  template <class U>
  explicit CacheLineAllocator(const CacheLineAllocator<U>& /*other*/) {}

  T* allocate(std::size_t n) { return static_cast<T*>(allocate_aligned(n * sizeof(T))); }
  void deallocate(T* p, std::size_t /*n*/) { free_aligned(p); }
  bool operator==(const CacheLineAllocator&) const = default;
};

template <class T>
using AlignedVector = std::vector<T, CacheLineAllocator<T>>;
using Doubles = AlignedVector<double>;

// An array of plain values that is not cleared, so that the threads which fill it touch it first.
struct FreeAligned {
  void operator()(void* block) const noexcept { free_aligned(block); }
};
template <class T>
using Uncleared = std::unique_ptr<T[], FreeAligned>;

template <class T>
Uncleared<T> uncleared(std::size_t n) {
  return Uncleared<T>(CacheLineAllocator<T>().allocate(n));
}

// The doubles that a line of n takes up, such that every instruction set reads whole vectors.
[[gnu::always_inline]] inline std::ptrdiff_t padded_width(int n) {
  if (n <= 4) return n <= 2 ? 2 : 4;
  return (static_cast<std::ptrdiff_t>(n) + 7) / 8 * 8;
}

}  // namespace trailmix
