// Names for what a chain predicts.
//
// A context is the last `order` symbols, and a cell is a context and the state that follows it.
// Both are keys: integers with one digit of `bits` bits a symbol, the newest lowest. Sorted keys
// put each context's cells together (a row), and short contexts before long ones.
#pragma once

#include <vector>

#include "runtime/random.hpp"
#include "runtime/types.hpp"

namespace trailmix::chains {

using Key = std::int64_t;

inline constexpr Key kOther = 0;     // as next state: all those that the row does not list
inline constexpr Key kStart = 1;     // nothing came before
inline constexpr Key kAfterGap = 2;  // what came before is unknown
inline constexpr Key kFirstState = 3;

// What a chain can see and predict, and the arithmetic of its keys.
struct StateSpace {
  Code n_states;  // the end state, if any, is the last of them
  int order;
  bool has_end;
  int bits;

  StateSpace(Code states, int chain_order, bool end_state);

  // The highest order at which a cell of this many states fits a key.
  static int highest_order(Code states);

  [[nodiscard]] Code n_observable() const { return n_states - (has_end ? 1 : 0); }

  [[nodiscard, gnu::always_inline]] Key newest(Key key, int digits) const {
    return key & static_cast<Key>((std::uint64_t{1} << (digits * bits)) - 1);
  }
  [[nodiscard, gnu::always_inline]] Key cell(Key context, Code state) const {
    return (context << bits) | (state + kFirstState);
  }
  [[nodiscard, gnu::always_inline]] Code state_of(Key cell_key) const {
    return static_cast<Code>(newest(cell_key, 1) - kFirstState);
  }
  [[nodiscard, gnu::always_inline]] Key context_of(Key cell_key) const { return cell_key >> bits; }
  // The first cell of a context's row, which stands for the states that the row does not list.
  [[nodiscard, gnu::always_inline]] Key other_cell(Key context) const { return context << bits; }
  [[nodiscard, gnu::always_inline]] bool is_other(Key cell_key) const {
    return newest(cell_key, 1) == kOther;
  }
  // The context once the cell's state has happened.
  [[nodiscard, gnu::always_inline]] Key context_after(Key cell_key) const {
    return newest(cell_key, order);
  }
  // The context of one state alone.
  [[nodiscard, gnu::always_inline]] Key context_for(Code state) const { return cell(0, state); }
  [[nodiscard, gnu::always_inline]] Code end_state() const { return n_states - 1; }
  // The key without its oldest symbol; it must have one.
  [[nodiscard, gnu::always_inline]] Key shortened(Key key) const {
    return newest(key, (63 - __builtin_clzll(key)) / bits);
  }

  // Calls visit(cell) for each event that the model scores. The state after a gap is taken as
  // given. With `whole`, the sequence is over, so its end is an event too.
  template <class Visit>
  [[gnu::always_inline]] void walk(const Code* code, const Code* end, bool whole,
                                   const Visit& visit) const {
    const StateSpace local = *this;  // in registers, whatever `visit` writes
    Key context = kStart;
    for (; code != end; ++code) {
      const Key key = local.cell(context, *code);
      if (*code != kGap && context != kAfterGap) visit(key);
      context = *code == kGap ? kAfterGap : local.context_after(key);
    }
    if (whole && has_end && context >= kFirstState) visit(cell(context, end_state()));
  }
  template <class Visit>
  void walk(std::span<const Code> codes, bool whole, const Visit& visit) const {
    walk(codes.data(), codes.data() + codes.size(), whole, visit);
  }
};
static_assert(kGap + kFirstState == kAfterGap);

// Sorted, and each once.
std::vector<Key> distinct(std::vector<Key> keys);

// Finds a key's position: in a plain array when keys are short, otherwise by linear probing.
struct KeyFinder {
  const Code* positions;  // -1 where empty
  const Key* keys;        // null for a plain array
  std::uint64_t mask;

  [[nodiscard, gnu::always_inline]] std::uint64_t slot(Key key) const {
    if (keys == nullptr) return key;
    std::uint64_t at = mix_bits(key) & mask;
    while (positions[at] >= 0 && keys[at] != key) at = (at + 1) & mask;
    return at;
  }
  [[gnu::always_inline]] Code operator()(Key key) const { return positions[slot(key)]; }
};

// Numbers cells in the order in which they are added.
class KeyIndex {
 public:
  explicit KeyIndex(const StateSpace& space);
  // `keys` must rise and be cells of the space.
  KeyIndex(const StateSpace& space, std::span<const Key> keys);

  // Invalidates finders. The key must be new.
  void add(Key key);

  [[nodiscard]] const std::vector<Key>& keys() const { return keys_; }
  [[nodiscard]] KeyFinder finder() const {
    return {positions_.data(), slots_.empty() ? nullptr : slots_.data(), positions_.size() - 1};
  }

 private:
  void rehash(std::size_t n_slots);
  void place(Code position);

  std::vector<Key> keys_;
  std::vector<Key> slots_;
  std::vector<Code> positions_;
};

}  // namespace trailmix::chains
