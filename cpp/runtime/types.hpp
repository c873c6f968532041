// Index types, and the check that guards memory.
#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>

namespace trailmix {

using Code = std::int32_t;   // a state, label, cell or row
using Index = std::int64_t;  // a position among events or sequences

inline constexpr Code kGap = -1;

// Added to a divisor that may be zero; also, the least number that is not taken for zero.
inline constexpr double kTiny = 1e-300;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// Offsets must run from 0 to `total` without falling.
inline void require_offsets(std::span<const Index> offsets, Index total) {
  require(!offsets.empty() && offsets.front() == 0 && offsets.back() == total,
          "offsets must run from 0 to the number of items");
  bool rising = true;
  for (std::size_t i = 1; i < offsets.size(); ++i) rising &= offsets[i - 1] <= offsets[i];
  require(rising, "offsets must not fall");
}

// Every value must lie in [low, high).
inline void require_range(std::span<const Code> values, Index low, Index high,
                          const char* message) {
  if (values.empty()) return;
  Code least = values[0];
  Code most = values[0];
  for (const Code value : values) {  // unlike std::minmax_element, this vectorises
    least = value < least ? value : least;
    most = value > most ? value : most;
  }
  require(least >= low && most < high, message);
}

// Sequence i is codes[offsets[i]] up to codes[offsets[i + 1]].
struct SequenceView {
  std::span<const Code> codes;
  std::span<const Index> offsets;
  Code n_states;

  SequenceView(std::span<const Code> all_codes, std::span<const Index> all_offsets, Code states)
      : codes(all_codes), offsets(all_offsets), n_states(states) {
    require(n_states >= 0, "the number of states must not be negative");
    require_offsets(offsets, std::ssize(codes));
    require_range(codes, kGap, n_states, "codes must be -1 or below the number of states");
  }

  [[nodiscard]] Index size() const { return std::ssize(offsets) - 1; }
  std::span<const Code> operator[](Index i) const {
    return codes.subspan(offsets[i], offsets[i + 1] - offsets[i]);
  }
};

}  // namespace trailmix
