#include "forecast/moments.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace trailmix::forecast {

Time::Time(Micros its_instant, Micros local) : instant(its_instant) {
  if (!is_known()) return;
  namespace chrono = std::chrono;
  const chrono::sys_time<chrono::microseconds> shown{chrono::microseconds(local)};
  const auto day = chrono::floor<chrono::days>(shown);
  minute = static_cast<int>(chrono::floor<chrono::minutes>(shown - day).count());
  weekday = static_cast<int>(chrono::weekday(day).iso_encoding()) - 1;
}

void Moment::set_next_time(Time time) {
  next_time = time;
  wait = -1;
  if (!time.is_known() || !last_time.is_known()) return;
  const double micros = static_cast<double>(time.instant) - static_cast<double>(last_time.instant);
  const double seconds = std::max(micros, 0.0) / 1e6;
  wait = std::ilogb((1 + seconds) * (1 + seconds));
}

void EventLog::check(const chains::StateSpace& space) const {
  sequences.require_within(space);
  require(instants.size() == local_times.size() &&
              (instants.empty() || instants.size() == sequences.codes.size()),
          "there must be one time an event, or none");
  require(
      std::ssize(began_earlier) == sequences.size() && std::ssize(unfinished) == sequences.size(),
      "there must be one flag a sequence");
}

Time EventLog::time(Index sequence, Index step) const {
  const Index event = sequences.offsets[sequence] + step;
  if (!has_times() || step < 0 || event >= sequences.offsets[sequence + 1]) return {};
  return {instants[event], local_times[event]};
}

Moment EventLog::moment(Index sequence, Index step) const {
  const Code* codes = sequences[sequence].codes;
  const Code before_start = began_earlier[sequence] ? kGap : kNothing;
  const Code last = step >= 1 ? codes[step - 1] : before_start;
  const Code before = step >= 2 && last != kGap ? codes[step - 2] : before_start;
  Moment now{step, last, before, time(sequence, step - 1), {}};
  now.set_next_time(time(sequence, step));
  return now;
}

Code EventLog::outcome(Index sequence, Index step, const chains::StateSpace& space) const {
  const chains::Events events = sequences[sequence];
  if (step < events.size) return events.codes[step];
  const bool has_ended = !unfinished[sequence] && step > 0 && events.codes[step - 1] != kGap;
  return space.has_end && has_ended ? space.end_state() : kGap;
}

}  // namespace trailmix::forecast
