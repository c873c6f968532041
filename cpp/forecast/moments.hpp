// A log of events, and what is known at the moment of a forecast.
#pragma once

#include <limits>

#include "chains/chains.hpp"

namespace trailmix::forecast {

using Micros = std::int64_t;
inline constexpr Micros kNoTime = std::numeric_limits<Micros>::min();  // NumPy's NaT
inline constexpr Code kNothing = -2;  // in place of a state: the sequence had not begun

inline constexpr int kMinutesInDay = 24 * 60;

struct Time {
  Micros instant = kNoTime;
  int minute = -1;   // of the local day
  int weekday = -1;  // Monday is 0

  Time() = default;
  Time(Micros its_instant, Micros local);

  [[nodiscard]] bool is_known() const { return instant != kNoTime; }
  [[nodiscard]] bool is_weekend() const { return weekday >= 5; }
};

struct Moment {
  Index step;   // the events of the sequence so far
  Code last;    // these two may be kGap or kNothing
  Code before;  // the state before the last
  Time last_time;
  Time next_time;  // unknown, unless the forecast is given it
  int wait = -1;   // between the two: 2 log2(1 + seconds), rounded down

  void set_next_time(Time time);
};

// Sequences in a mixture's alphabet, as they were seen.
struct EventLog {
  chains::TimedSequences sequences;
  std::span<const Micros> instants;  // by event; these two are empty without times
  std::span<const Micros> local_times;
  std::span<const bool> began_earlier;  // by sequence
  std::span<const bool> unfinished;
  chains::LogPriors priors;

  // Throws unless the arrays fit each other and the space.
  void check(const chains::StateSpace& space) const;

  [[nodiscard]] bool has_times() const { return !instants.empty(); }

  // The time of an event, which is unknown outside the sequence.
  [[nodiscard]] Time time(Index sequence, Index step) const;

  // Just before an event, whose time it is given.
  [[nodiscard]] Moment moment(Index sequence, Index step) const;

  // What happened at a step: a state, the end state, or kGap if that is not known.
  [[nodiscard]] Code outcome(Index sequence, Index step, const chains::StateSpace& space) const;
};

}  // namespace trailmix::forecast
