#include "mixture/keys.hpp"

#include <bit>

namespace trailmix::mixture {
namespace {

constexpr int kPlainArrayBits = 20;
constexpr Index kMaxCells = Index{1} << 30;

}  // namespace

Grammar::Grammar(Code states, int chain_order, bool end_state)
    : n_states(states),
      order(chain_order),
      has_end(end_state),
      bits(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(states + kFirstState - 1)))) {
  require(n_states >= 1 && n_states < kMaxCells, "a chain needs at least one state");
  require(order >= 1 && order < 63 / bits, "the order is too high for this many states");
}

KeyIndex::KeyIndex(const Grammar& grammar) {
  const int key_bits = (grammar.order + 1) * grammar.bits;
  if (key_bits <= kPlainArrayBits) {
    positions_.assign(std::size_t{1} << key_bits, -1);
  } else {
    rehash(1024);
  }
}

KeyIndex::KeyIndex(const Grammar& grammar, std::span<const Key> keys) : KeyIndex(grammar) {
  if (!slots_.empty()) rehash(std::bit_ceil(2 * keys.size() + 2));
  keys_.reserve(keys.size());
  for (const Key key : keys) {
    const Code state = grammar.state_of(key);
    require(key == grammar.newest(key, grammar.order + 1) && state < grammar.n_states &&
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

}  // namespace trailmix::mixture
