// What is known of a case part of the way through, and what it went on to do.
#pragma once

#include <vector>

#include "runtime/types.hpp"

namespace trailmix::forecast {

// Prefix i is the first lengths[i] steps of sequence cases[i]. A run of ever longer prefixes of one
// case takes one pass over it.
struct Prefixes {
  SequenceView sequences;
  std::span<const Index> cases;
  std::span<const Index> lengths;
  std::span<const Code> state_bins;  // by state; a main state has a bin to itself, below n_main
  Code n_main;

  void check() const;
};

inline constexpr Index kStateFeatures = 3;  // the last state, the one before it, and the first
inline constexpr Index kLandmarks = 4;

struct Pasts {
  // By prefix: the bins of those three states, then the visits to each main state.
  std::vector<std::uint8_t> bins;
  // By prefix: its number of events, then where those three are among all codes, or -1.
  std::vector<Index> landmarks;
};
Pasts describe_pasts(const Prefixes& prefixes);

// Only a case's first visit to a state counts.
struct Futures {
  std::vector<std::uint64_t> main_ahead;  // by prefix: a bit for each main state still to come
  std::vector<Index> n_others_ahead;      // by prefix: how many other states are still to come
  std::vector<Index> n_before;            // by state: the prefixes that come before a visit
  std::vector<Index> n_after;             // by state: the prefixes that include one
};
Futures describe_futures(const Prefixes& prefixes);

}  // namespace trailmix::forecast
