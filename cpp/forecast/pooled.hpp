// The pooled experts: how often each state came next in each context, over all the fitted users.
#pragma once

#include <bit>

#include "forecast/experts.hpp"
#include "forecast/moments.hpp"
#include "runtime/progress.hpp"

namespace trailmix::forecast {

// A context is known by a hash of what defines it. The count of state j in it is under the key
// context + 1 + j, and their total is under the context itself.
using Hash = std::uint64_t;

// Calls visit(expert, context) for each pooled expert that has a view of this moment.
template <class Visit>
void for_each_context(const Moment& now, const Visit& visit) {
  constexpr int kMinutesInPartOfDay = 180;
  constexpr int kWaitsInBin = 3;  // so that each bin is 2.8 times as long as the one before
  const auto context = [&](Expert expert, Index first, Index second) {
    visit(expert, mix_bits(mix_bits(mix_bits(expert + 1) + first) + second));
  };
  const Time& last = now.last_time;
  const Time& next = now.next_time;
  context(kPooledMoves, now.last, 0);
  context(kPooledSecondOrder, now.last, now.before);
  context(kPooledStep, std::bit_width(static_cast<Hash>(now.step)), 0);
  if (last.is_known()) {
    context(kPooledAfterHour, last.minute / 60, last.is_weekend());
    context(kPooledMovesAfterPartOfDay, now.last, last.minute / kMinutesInPartOfDay);
  }
  if (next.is_known()) {
    context(kPooledAtHour, next.minute / 60, next.is_weekend());
    context(kPooledMovesAtPartOfDay, now.last, next.minute / kMinutesInPartOfDay);
  }
  if (now.wait >= 0) {
    context(kPooledWait, now.wait / kWaitsInBin, 0);
    context(kPooledMovesWait, now.last, now.wait / kWaitsInBin);
  }
}

// A hash table with linear probing. The key 0 marks a free slot.
class CountTable {
 public:
  struct Slot {
    Hash key;
    double count;
  };

  void add(Hash key, double count);
  [[nodiscard]] double operator[](Hash key) const { return slots_[position(key)].count; }
  void prefetch(Hash key) const { __builtin_prefetch(&slots_[home(key)]); }
  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }

 private:
  [[nodiscard]] std::size_t home(Hash key) const { return mix_bits(key) & (slots_.size() - 1); }
  [[nodiscard]] std::size_t position(Hash key) const {
    std::size_t at = home(key);
    while (slots_[at].key != key && slots_[at].key != 0) at = (at + 1) & (slots_.size() - 1);
    return at;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(1024);
  std::size_t n_used_ = 0;
};

struct Pooled {
  CountTable table;
  std::vector<double> frequencies;  // of each state as the next; none is zero
  double chance_of_stay = 0;        // the share of moves that repeat the last state
};

// `weights` has one for each sequence.
Pooled count_pooled(const EventLog& log, std::span<const double> weights,
                    const chains::StateSpace& space, Progress& progress);

}  // namespace trailmix::forecast
