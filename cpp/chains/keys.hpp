// Names for what a chain predicts.
//
// A context is the last `order` symbols, and a cell is a context and the state that follows it.
// Both are keys: integers with one digit of `bits` bits a symbol, the newest lowest. Sorted keys
// put each context's cells together (a row), and short contexts before long ones.
//
// Time adds one more digit in front of the context, of any width:
//
//   0                  no clock; rows with a clock back off to these
//   1 + band           the band of the clock in which the next state happens
//   1 + n_bands        not a move but a wait: the context is a state, and what "follows" it is the
//                      bin of the time until the next event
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

// How a model uses time.
struct Timing {
  Code n_bands = 0;          // of the clock; none without one
  Index steps_per_band = 0;  // where the clock is the step; otherwise each event gives its band
  Code n_wait_bins = 0;      // none where waits are not modelled
};

// One sequence. Where the model needs them, each event has the band of its time, and the bin of the
// wait that led to it (negative if that is unknown).
struct Events {
  const Code* codes;
  Index size;
  const std::int16_t* bands;
  const std::int8_t* waits;
};

// What a chain can see and predict, and the arithmetic of its keys.
struct StateSpace {
  Code n_states;  // the end state, if any, is the last of them
  int order;
  bool has_end;
  int bits;
  int memory;  // the digits of a context: the order, but at least one
  Timing timing;

  StateSpace(Code states, int chain_order, bool end_state, Timing its_timing = {});

  // The highest order at which a cell of this many states fits a key.
  static int highest_order(Code states, Timing timing = {});
  // The most bins of waits that fit a digit.
  static Code most_wait_bins(Code states);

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
    return newest(cell_key, memory);
  }
  // The context of one state alone.
  [[nodiscard, gnu::always_inline]] Key context_for(Code state) const { return cell(0, state); }
  [[nodiscard, gnu::always_inline]] Code end_state() const { return n_states - 1; }

  // Time

  [[nodiscard, gnu::always_inline]] bool is_timed() const {
    return timing.n_bands > 0 || timing.n_wait_bins > 0;
  }
  [[nodiscard, gnu::always_inline]] Key time_digit(Key context) const {
    return context >> (memory * bits);
  }
  // The band of a context that has one, or -1.
  [[nodiscard, gnu::always_inline]] Code band_of(Key context) const {
    return static_cast<Code>(time_digit(context) - 1);
  }
  [[nodiscard, gnu::always_inline]] Key in_band(Key context, Code band) const {
    return (Key{band + 1} << (memory * bits)) | context;
  }
  [[nodiscard, gnu::always_inline]] Key wait_context(Code state) const {
    return in_band(context_for(state), timing.n_bands);
  }
  [[nodiscard, gnu::always_inline]] bool is_wait(Key context) const {
    return time_digit(context) > timing.n_bands;
  }
  // Whether this is a cell of the space, or a row's first.
  [[nodiscard]] bool has_cell(Key key) const;
  [[nodiscard]] int key_bits() const;

  // The band of event t. The end, and what is still to come, happen at the last event's time.
  [[nodiscard, gnu::always_inline]] Code band_at(const Events& events, Index t) const {
    if (timing.steps_per_band > 0) {
      const Index band = timing.steps_per_band == 1 ? t : t / timing.steps_per_band;
      return static_cast<Code>(band < timing.n_bands ? band : timing.n_bands - 1);
    }
    if (events.bands == nullptr || events.size == 0) return -1;
    return events.bands[t < events.size ? t : events.size - 1];
  }

  // The context that predicts an event, given the symbols before it and its band. Order 0 forgets
  // the symbols, but for the start where a sequence could otherwise end before it begins.
  [[nodiscard, gnu::always_inline]] Key predicting(Key symbols, Code band) const {
    const bool forgets = order == 0 && !(has_end && symbols == kStart);
    return in_band(forgets ? 0 : symbols, band);
  }

  // The context without its band or, if it has none, its oldest symbol. It must not be empty.
  [[nodiscard, gnu::always_inline]] Key shorter_context(Key context) const {
    if (time_digit(context) != 0) return newest(context, memory);
    return newest(context, (63 - __builtin_clzll(context)) / bits);
  }
  // The same next state after that context.
  [[nodiscard, gnu::always_inline]] Key shortened(Key cell_key) const {
    return other_cell(shorter_context(context_of(cell_key))) | newest(cell_key, 1);
  }

  // Calls visit(cell) for each event that the model scores, and then for the wait that led to it.
  // Above order 0, the state after a gap is taken as given. With `whole`, the sequence is over, so
  // its end is an event too.
  template <class Visit>
  [[gnu::always_inline]] void walk(const Events& events, bool whole, const Visit& visit) const {
    const StateSpace local = *this;  // in registers, whatever `visit` writes
    Key context = kStart;
    if (local.order > 0 && !local.is_timed()) {  // the usual case, in a loop of its own for speed
      for (const Code *code = events.codes, *end = code + events.size; code != end; ++code) {
        const Key key = local.cell(context, *code);
        if (*code != kGap && context != kAfterGap) visit(key);
        context = *code == kGap ? kAfterGap : local.context_after(key);
      }
    } else {
      for (Index t = 0; t < events.size; ++t) {
        const Code state = events.codes[t];
        if (state != kGap && (context != kAfterGap || local.order == 0)) {
          visit(local.cell(local.predicting(context, local.band_at(events, t)), state));
        }
        if (events.waits != nullptr && events.waits[t] >= 0 && state != kGap &&
            context >= kFirstState) {
          visit(local.cell(local.wait_context(local.state_of(context)), events.waits[t]));
        }
        context = state == kGap ? kAfterGap : local.context_after(local.cell(context, state));
      }
    }
    if (whole && has_end && context >= kFirstState) {
      visit(cell(predicting(context, band_at(events, events.size)), end_state()));
    }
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
