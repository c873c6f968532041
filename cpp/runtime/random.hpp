// Random streams keyed by the work that they serve, so that results do not depend on threads.
// Always inlined, so kernel files may use them.
#pragma once

#include <cstdint>

namespace trailmix {

// The output function of SplitMix64 (Steele, Lea and Flood 2014); also a good integer hash.
[[gnu::always_inline]] inline std::uint64_t mix_bits(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

class Random {
 public:
  [[gnu::always_inline]] explicit Random(std::uint64_t seed, std::uint64_t key = 0,
                                         std::uint64_t subkey = 0)
      : state_(mix_bits(mix_bits(mix_bits(seed + kStep) + key) + subkey)) {}

  [[gnu::always_inline]] std::uint64_t bits() { return mix_bits(state_ += kStep); }

  // Uniform on [0, 1).
  [[gnu::always_inline]] double uniform() {
    return static_cast<double>(static_cast<std::int64_t>(bits() >> 11)) * 0x1p-53;
  }

  // Uniform on 0 .. n - 1.
  [[gnu::always_inline]] std::int64_t below(std::int64_t n) {
    return static_cast<std::int64_t>(uniform() * static_cast<double>(n));
  }

 private:
  static constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15ULL;
  std::uint64_t state_;
};

}  // namespace trailmix
