// The experts whose product forecasts the next state:
//
//   P(state) is proportional to the product over experts of ratio(state) ^ exponent.
//
// Most experts count the states that came next at moments like this one. With n_j such counts,
// shrunk by a strength a towards simpler chances b_j, the ratio is 1 + n_j / (a b_j). That is the
// shrunk estimate over b_j, less a factor which all states share.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/types.hpp"

namespace trailmix::forecast {

// What is known of the time. Each level has more experts, and exponents of its own.
enum Level : std::uint8_t { kNoTimes, kLastTime, kNextTime, kLevels };

// "Own" experts count the user's earlier events, and "pooled" ones those of the fitted data.
enum Expert : std::uint8_t {
  kClusters,   // the mixture's chance, over the state's frequency
  kFrequency,  // with an exponent of one for each of these two, the product is the mixture
  kIsStay,
  kIsReturn,  // to the state before the last
  kIsEnd,
  kIsRest,  // all the states that are not candidates, as one
  kIsUnvisited,
  kAge,  // the events since the last visit
  kOwnVisits,
  kOwnVisitsFirm,  // the same counts under a greater strength; their blend learns the strength
  kOwnSlowDecay,
  kOwnDecay,
  kOwnFastDecay,
  kOwnMoves,
  kOwnMovesFirm,
  kOwnRecentMoves,
  kOwnSecondOrder,
  kOwnInSequence,
  kPooledMoves,
  kPooledSecondOrder,
  kPooledStep,

  // Given the time of the last event. "After" compares it with the event before each earlier one.
  kOwnLastHours,
  kOwnLastDays,
  kOwnAfterHour,
  kOwnAfterPartOfDay,
  kOwnMovesAfterPartOfDay,
  kOwnAfterHourOfWeek,
  kPooledAfterHour,
  kPooledMovesAfterPartOfDay,

  // Given the time of the next event, and so the wait for it.
  kWaitIfStay,
  kOwnAtMinute,
  kOwnAtHour,
  kOwnAtHourFirm,
  kOwnAtPartOfDay,
  kOwnAtHourOfWeek,
  kOwnAtHourOfLikeDay,  // a working day, or the weekend
  kOwnRecentAtHour,
  kOwnMovesAtPartOfDay,
  kOwnWait,
  kOwnMovesWait,
  kOwnHoursBefore,
  kPooledAtHour,
  kPooledMovesAtPartOfDay,
  kPooledWait,
  kPooledMovesWait,
  kExperts
};

// How many of the experts each level uses.
inline constexpr std::array<int, kLevels> kExpertsAt{kOwnLastHours, kWaitIfStay, kExperts};

// A candidate has a line with a number for each expert, padded to a whole number of vectors.
inline constexpr int kWidth = 48;
static_assert(kExperts <= kWidth);

// Exponents differ by regime: by how much history there is, and how long the wait is.
inline constexpr int kRegimes = 11;

// Only some states are weighed one by one, so that the cost does not grow with the alphabet: the
// mixture's likeliest, and the user's most recent. The rest compete as one more candidate, and
// share its chance in the mixture's proportions.
inline constexpr int kCommonCandidates = 12;
inline constexpr int kMostCandidates = 80;

}  // namespace trailmix::forecast
