#include "simd/dispatch.hpp"

#include <array>
#include <atomic>
#include <stdexcept>

namespace trailmix {
namespace {

constexpr std::array kNames{"baseline", "avx2", "avx512"};

#ifdef __x86_64__
// __builtin_cpu_supports needs a run-time library that clang-cl does not link.
struct CpuId {
  std::uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;

  explicit CpuId(std::uint32_t leaf) noexcept {
    asm("cpuid" : "=a"(eax), "=b"(ebx), "=c"(ecx), "=d"(edx) : "a"(leaf), "c"(0));
  }
};

template <int... Bit>
bool has_bits(std::uint32_t word) noexcept {
  return (((word >> Bit & 1U) != 0) && ...);
}

Isa widest_isa() noexcept {
  enum : std::uint8_t { kFma = 12, kOsXsave = 27, kAvx = 28 };
  enum : std::uint8_t { kBmi = 3, kAvx2 = 5, kBmi2 = 8, kF = 16, kDq = 17, kBw = 30, kVl = 31 };
  if (CpuId(0).eax < 7 || !has_bits<kFma, kOsXsave, kAvx>(CpuId(1).ecx)) return Isa::baseline;
  const std::uint32_t features = CpuId(7).ebx;
  std::uint32_t saved = 0;  // the registers that the system saves: xmm, ymm, then AVX-512's
  asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  if (!has_bits<kBmi, kAvx2, kBmi2>(features) || !has_bits<1, 2>(saved)) return Isa::baseline;
  return has_bits<kF, kDq, kBw, kVl>(features) && has_bits<5, 6, 7>(saved) ? Isa::avx512
                                                                           : Isa::avx2;
}
#else
Isa widest_isa() noexcept { return Isa::baseline; }
#endif

std::atomic<Isa> active{widest_isa()};

}  // namespace

Isa active_isa() { return active.load(std::memory_order_relaxed); }

std::string active_isa_name() { return kNames.at(static_cast<std::size_t>(active_isa())); }

std::vector<std::string> available_isas() {
  return {kNames.begin(), kNames.begin() + static_cast<int>(widest_isa()) + 1};
}

void set_isa(const std::string& name) {
  const auto names = available_isas();
  std::string choices;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) {
      active = static_cast<Isa>(i);
      return;
    }
    choices += (i == 0 ? "" : ", ") + names[i];
  }
  throw std::invalid_argument("TRAILMIX_ISA is '" + name + "', but this CPU offers: " + choices);
}

}  // namespace trailmix
