#include "reading/slots.hpp"

#include <algorithm>
#include <limits>

namespace trailmix::reading {
namespace {

constexpr Time kNever = std::numeric_limits<Time>::max();
constexpr Time kLongestDay = Time{1} << 40;
constexpr Index kMostSlots = Index{1} << 31;

Index floor_divide(Time time, Time length) { return time / length - (time % length < 0 ? 1 : 0); }

// The time that each state fills in one slot.
class Tally {
 public:
  explicit Tally(Code n_states) : filled_(n_states) {}

  void add(Code state, Time time) {
    if (state == kGap || time <= 0) return;
    if (filled_[state] == 0) seen_.push_back(state);
    filled_[state] += static_cast<double>(time);
  }

  // The winner. The tally starts afresh.
  Code take() {
    Code best = kGap;
    for (const Code state : seen_) {
      if (best == kGap || filled_[state] > filled_[best]) best = state;
    }
    for (const Code state : seen_) filled_[state] = 0;
    seen_.clear();
    return best;
  }

 private:
  std::vector<double> filled_;
  std::vector<Code> seen_;
};

}  // namespace

Intervals::Intervals(std::span<const Index> user_offsets, std::span<const Time> all_starts,
                     std::span<const Time> all_ends)
    : offsets(user_offsets), starts(all_starts), ends(all_ends) {
  require_offsets(offsets, std::ssize(starts));
  require_times(starts, std::ssize(starts));
  require_times(ends, std::ssize(starts));
  for (Index user = 0; user < n_users(); ++user) {
    for (Index i = offsets[user]; i < offsets[user + 1]; ++i) {
      require(starts[i] < ends[i], "an interval must end after it starts");
      require(i == offsets[user] || starts[i - 1] <= starts[i], "starts must be in order");
    }
  }
}

Pieces resolve_overlaps(const Intervals& intervals) {
  Pieces pieces;
  std::vector<Index> open;  // the latest start is on top
  for (Index user = 0; user < intervals.n_users(); ++user) {
    const Index last = intervals.offsets[user + 1] - 1;
    for (Index i = intervals.offsets[user]; i <= last; ++i) {
      open.push_back(i);
      Time now = intervals.starts[i];
      const Time next_start = i == last ? kNever : intervals.starts[i + 1];
      while (!open.empty() && now < next_start) {
        const Time end = std::min(intervals.ends[open.back()], next_start);
        if (end <= now) {
          open.pop_back();
          continue;
        }
        pieces.rows.push_back(open.back());
        pieces.starts.push_back(now);
        pieces.ends.push_back(end);
        now = end;
      }
    }
  }
  return pieces;
}

Index count_days(const Intervals& intervals, Time day_length) {
  require(day_length > 0 && day_length <= kLongestDay, "the length of a day is out of range");
  Index count = 0;
  for (Index user = 0; user < intervals.n_users(); ++user) {
    Index uncounted = std::numeric_limits<Index>::min();
    for (Index i = intervals.offsets[user]; i < intervals.offsets[user + 1]; ++i) {
      const Index first = std::max(uncounted, floor_divide(intervals.starts[i], day_length));
      uncounted = std::max(first, floor_divide(intervals.ends[i] - 1, day_length) + 1);
      count = std::min(count + (uncounted - first), Index{1} << 61);
    }
  }
  return count;
}

Days fill_slots(const Intervals& intervals, std::span<const Code> states, Code n_states,
                Time slot_length, Index slots_per_day) {
  require(n_states >= 0 && states.size() == intervals.starts.size(), "each row needs a state");
  require_range(states, kGap, n_states, "codes must be -1 or below the number of states");
  require(slot_length > 0 && slots_per_day > 0 && slots_per_day <= kLongestDay / slot_length,
          "the length of a day is out of range");
  const Index n_days = count_days(intervals, slot_length * slots_per_day);
  require(n_days <= kMostSlots / slots_per_day, "there are too many slots");

  Days days;
  days.codes.reserve(n_days * slots_per_day);
  Tally tally(n_states);
  std::vector<Index> open;  // the intervals that reach into the current slot
  for (Index user = 0; user < intervals.n_users(); ++user) {
    const std::size_t earlier_days = days.numbers.size();
    const Index stop = intervals.offsets[user + 1];
    Index next = intervals.offsets[user];
    for (Index slot = 0; next < stop || !open.empty(); ++slot) {
      if (open.empty()) slot = floor_divide(intervals.starts[next], slot_length);
      const Time from = slot * slot_length;
      const Time to = from + slot_length;
      while (next < stop && intervals.starts[next] < to) open.push_back(next++);

      const Index day = floor_divide(slot, slots_per_day);
      if (days.numbers.size() == earlier_days || days.numbers.back() != day) {
        days.numbers.push_back(day);
        days.first_rows.push_back(open.front());
        days.last_rows.emplace_back();
        days.codes.insert(days.codes.end(), slots_per_day, kGap);
      }
      days.last_rows.back() = next - 1;
      for (const Index i : open) {
        tally.add(states[i], std::min(intervals.ends[i], to) - std::max(intervals.starts[i], from));
      }
      days.codes.end()[slot - (day + 1) * slots_per_day] = tally.take();
      std::erase_if(open, [&](Index i) { return intervals.ends[i] <= to; });
    }
  }
  return days;
}

}  // namespace trailmix::reading
