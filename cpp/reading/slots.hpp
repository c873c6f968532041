// From stretches of time to days of fixed slots.
#pragma once

#include "reading/order.hpp"

namespace trailmix::reading {

// Each user's stretches [start, end), in order of start.
struct Intervals {
  std::span<const Index> offsets;
  std::span<const Time> starts, ends;

  Intervals(std::span<const Index> user_offsets, std::span<const Time> all_starts,
            std::span<const Time> all_ends);
  [[nodiscard]] Index n_users() const { return std::ssize(offsets) - 1; }
};

// The parts of intervals that no later start covers, in order. `rows` says whose part each is.
struct Pieces {
  std::vector<Index> rows;
  std::vector<Time> starts, ends;
};
Pieces resolve_overlaps(const Intervals& intervals);

// The days that a user's intervals touch, with the first and last interval that touches each.
struct Days {
  std::vector<Index> numbers, first_rows, last_rows;
  std::vector<Code> codes;  // (day, slot)
};

Index count_days(const Intervals& intervals, Time day_length);

// A slot takes the state that fills most of it, or the earliest of equals, or else is a gap.
Days fill_slots(const Intervals& intervals, std::span<const Code> states, Code n_states,
                Time slot_length, Index slots_per_day);

}  // namespace trailmix::reading
