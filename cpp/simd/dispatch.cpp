#include "simd/dispatch.hpp"

#include <array>
#include <atomic>
#include <stdexcept>

namespace trailmix {
namespace {

constexpr std::array kNames{"baseline", "avx2", "avx512"};

Isa widest_isa() noexcept {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2")) {
    return Isa::baseline;
  }
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                    __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  return wide ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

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
