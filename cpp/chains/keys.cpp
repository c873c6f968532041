#include "chains/keys.hpp"

#include <algorithm>
#include <bit>

namespace trailmix::chains {
namespace {

constexpr int kPlainArrayBits = 20;  // 4 MB of positions; a hash table is smaller from here on
constexpr Index kMaxCells = Index{1} << 30;
constexpr int kKeyBits = 63;  // keys are signed

int bits_for(Code n_states) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n_states + kFirstState - 1)));
}

int time_bits(const Timing& timing) {
  const Index highest_digit = Index{timing.n_bands} + (timing.n_wait_bins > 0 ? 1 : 0);
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(highest_digit)));
}

}  // namespace

int StateSpace::highest_order(Code states, Timing timing) {
  require(states >= 1 && states < kMaxCells, "a chain needs at least one state");
  return (kKeyBits - time_bits(timing)) / bits_for(states) - 1;
}

Code StateSpace::most_wait_bins(Code states) {
  require(states >= 1 && states < kMaxCells, "a chain needs at least one state");
  return static_cast<Code>((Index{1} << bits_for(states)) - kFirstState);
}

StateSpace::StateSpace(Code states, int chain_order, bool end_state, Timing its_timing)
    : n_states(states),
      order(chain_order),
      has_end(end_state),
      bits(bits_for(states)),
      memory(std::max(order, 1)),
      timing(its_timing) {
  require(timing.n_bands >= 0 && timing.steps_per_band >= 0 && timing.n_wait_bins >= 0 &&
              timing.n_wait_bins <= most_wait_bins(states),
          "the bands or the bins are out of range");
  require(order >= 0 && memory <= highest_order(states, timing),
          "the order is too high for this many states");
}

int StateSpace::key_bits() const { return (memory + 1) * bits + time_bits(timing); }

bool StateSpace::has_cell(Key key) const {
  if (key < 0 || time_digit(context_of(key)) > Key{timing.n_bands} + 1) return false;
  const bool of_wait = is_wait(context_of(key));
  if (of_wait && timing.n_wait_bins == 0) return false;
  return is_other(key) ||
         (state_of(key) >= 0 && state_of(key) < (of_wait ? timing.n_wait_bins : n_states));
}

std::vector<Key> distinct(std::vector<Key> keys) {
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  return keys;
}

KeyIndex::KeyIndex(const StateSpace& space) {
  const int key_bits = space.key_bits();
  if (key_bits <= kPlainArrayBits) {
    positions_.assign(std::size_t{1} << key_bits, -1);
  } else {
    rehash(1024);
  }
}

KeyIndex::KeyIndex(const StateSpace& space, std::span<const Key> keys) : KeyIndex(space) {
  if (!slots_.empty()) rehash(std::bit_ceil(2 * keys.size() + 2));
  keys_.reserve(keys.size());
  for (const Key key : keys) {
    require(space.has_cell(key), "a key names no cell");
    require(keys_.empty() || key > keys_.back(), "keys must rise");
    add(key);
  }
}

void KeyIndex::add(Key key) {
  require(std::ssize(keys_) < kMaxCells, "more than 2^30 distinct transitions");
  if (!slots_.empty() && 2 * keys_.size() >= slots_.size()) rehash(2 * slots_.size());
  keys_.push_back(key);
  place(static_cast<Code>(keys_.size() - 1));
}

void KeyIndex::rehash(std::size_t n_slots) {
  slots_.assign(n_slots, 0);
  positions_.assign(n_slots, -1);
  for (Code position = 0; position < std::ssize(keys_); ++position) place(position);
}

void KeyIndex::place(Code position) {
  const auto slot = finder().slot(keys_[position]);
  positions_[slot] = position;
  if (!slots_.empty()) slots_[slot] = keys_[position];
}

}  // namespace trailmix::chains
