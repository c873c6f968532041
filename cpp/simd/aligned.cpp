#include "simd/aligned.hpp"

#include <cstdint>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace trailmix {

constexpr std::align_val_t kCacheLine{64};

void* allocate_aligned(std::size_t bytes) {
  void* block = ::operator new(bytes, kCacheLine);
#ifdef __linux__
  constexpr std::size_t kHugePage = std::size_t{1} << 21;
  if (bytes >= 2 * kHugePage) {
    const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(block) % kHugePage;
    madvise(static_cast<char*>(block) + skipped, bytes - skipped, MADV_HUGEPAGE);
  }
#endif
  return block;
}

void free_aligned(void* block) noexcept { ::operator delete(block, kCacheLine); }

}  // namespace trailmix
