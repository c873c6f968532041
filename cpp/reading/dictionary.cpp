#include "reading/dictionary.hpp"

#include <cstring>
#include <limits>

namespace trailmix::reading {

Code Dictionary::add(std::string_view key, std::uint32_t hash, std::size_t position) {
  const Code code = size();
  require(code < std::numeric_limits<Code>::max(), "a column has more than 2^31 distinct values");
  keys_.append(key);
  ends_.push_back(keys_.size());
  slots_[position] = {hash, code};
  if (2 * ends_.size() > slots_.size()) {
    std::vector<Slot> larger(2 * slots_.size());
    const std::size_t mask = larger.size() - 1;
    for (const Slot slot : slots_) {
      if (slot.code == kGap) continue;
      std::size_t i = slot.hash & mask;
      while (larger[i].code != kGap) i = (i + 1) & mask;
      larger[i] = slot;
    }
    slots_ = std::move(larger);
  }
  return code;
}

std::int64_t Dictionary::integer(Code code) const {
  std::int64_t value = 0;
  std::memcpy(&value, keys_.data() + ends_[code], sizeof value);
  return value;
}

Pairs number_pairs(std::span<const Code> first, std::span<const Code> second) {
  require(first.size() == second.size(), "the two columns must have one length");
  Dictionary dictionary;
  Pairs pairs{std::vector<Code>(first.size()), {}};
  for (Index i = 0; i < std::ssize(first); ++i) {
    const Code code = dictionary.code((Index{first[i]} << 32) | std::uint32_t(second[i]));
    if (code == std::ssize(pairs.first_rows)) pairs.first_rows.push_back(i);
    pairs.codes[i] = code;
  }
  return pairs;
}

}  // namespace trailmix::reading
