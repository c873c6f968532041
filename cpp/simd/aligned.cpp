#include "simd/aligned.hpp"

#include <new>

#ifdef __linux__
#include <malloc.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#endif

namespace trailmix {

constexpr std::size_t kCacheLine = 64;

#ifdef __linux__
// Gives advice on the whole huge pages within a block.
static void advise(void* block, std::size_t bytes, int advice) {
  constexpr std::size_t kHugePage = std::size_t{1} << 21;
  if (bytes < 2 * kHugePage) return;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(block) % kHugePage;
  madvise(static_cast<char*>(block) + skipped, (bytes - skipped) / kHugePage * kHugePage, advice);
}

void* allocate_aligned(std::size_t bytes) {
  void* block = nullptr;
  if (posix_memalign(&block, kCacheLine, bytes) != 0) throw std::bad_alloc();
  advise(block, bytes, MADV_HUGEPAGE);
  return block;
}

void free_aligned(void* block) noexcept {
  // glibc keeps freed blocks of up to 32 MB in its heap, where they can double a search's peak.
  advise(block, malloc_usable_size(block), MADV_DONTNEED);
  std::free(block);
}
#else
void* allocate_aligned(std::size_t bytes) {
  return ::operator new(bytes, std::align_val_t{kCacheLine});
}

void free_aligned(void* block) noexcept { ::operator delete(block, std::align_val_t{kCacheLine}); }
#endif

}  // namespace trailmix
