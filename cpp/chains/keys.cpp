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

}  // namespace

int StateSpace::highest_order(Code states) {
  require(states >= 1 && states < kMaxCells, "a chain needs at least one state");
  return kKeyBits / bits_for(states) - 1;
}

StateSpace::StateSpace(Code states, int chain_order, bool end_state)
    : n_states(states), order(chain_order), has_end(end_state), bits(bits_for(states)) {
  require(order >= 1 && order <= highest_order(states),
          "the order is too high for this many states");
}

std::vector<Key> distinct(std::vector<Key> keys) {
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  return keys;
}

KeyIndex::KeyIndex(const StateSpace& space) {
  const int key_bits = (space.order + 1) * space.bits;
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
    const Code state = space.state_of(key);
    require(key == space.newest(key, space.order + 1) && state < space.n_states &&
                (state >= 0 || state == kOther - kFirstState),
            "a key names no cell");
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
