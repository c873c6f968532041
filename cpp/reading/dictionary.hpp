// Numbers distinct strings in the order in which they first appear.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/types.hpp"

namespace trailmix::reading {

class Dictionary {
 public:
  Code code(std::string_view key) {
    const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>{}(key));
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t i = hash & mask;; i = (i + 1) & mask) {
      const Slot slot = slots_[i];
      if (slot.code == kGap) return add(key, hash, i);
      if (slot.hash == hash && (*this)[slot.code] == key) return slot.code;
    }
  }

  // An integer's key is its eight bytes.
  Code code(std::int64_t key) { return code({reinterpret_cast<const char*>(&key), sizeof key}); }

  [[nodiscard]] Code size() const { return static_cast<Code>(ends_.size() - 1); }
  std::string_view operator[](Code code) const {
    return {keys_.data() + ends_[code], ends_[code + 1] - ends_[code]};
  }
  [[nodiscard]] std::int64_t integer(Code code) const;

 private:
  struct Slot {
    std::uint32_t hash = 0;
    Code code = kGap;
  };

  Code add(std::string_view key, std::uint32_t hash, std::size_t position);

  std::vector<Slot> slots_ = std::vector<Slot>(64);  // open addressing, at most half full
  std::string keys_;
  std::vector<std::size_t> ends_{0};
};

// Fixed-width exports pad with NULs.
inline bool is_space(char c) { return c == ' ' || c == '\0' || (c >= '\t' && c <= '\r'); }

// A cell without the white space around it, no-break spaces included.
inline std::string_view trimmed(std::string_view cell) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  while (!cell.empty()) {
    if (is_space(cell.front())) {
      cell.remove_prefix(1);
    } else if (is_space(cell.back())) {
      cell.remove_suffix(1);
    } else if (cell.starts_with(kNoBreakSpace)) {
      cell.remove_prefix(kNoBreakSpace.size());
    } else if (cell.ends_with(kNoBreakSpace)) {
      cell.remove_suffix(kNoBreakSpace.size());
    } else {
      break;
    }
  }
  return cell;
}

// The code of a trimmed cell. A blank one is a gap.
inline Code cell_code(Dictionary& dictionary, std::string_view cell) {
  cell = trimmed(cell);
  return cell.empty() ? kGap : dictionary.code(cell);
}

// Numbers the distinct pairs (first[i], second[i]) in the order in which they first appear.
struct Pairs {
  std::vector<Code> codes;
  std::vector<Index> first_rows;
};
Pairs number_pairs(std::span<const Code> first, std::span<const Code> second);

}  // namespace trailmix::reading
