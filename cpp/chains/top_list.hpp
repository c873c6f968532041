// The few likeliest of the states that are offered.
#pragma once

#include <algorithm>

#include "runtime/types.hpp"

namespace trailmix::chains {

// It is kept sorted in the caller's arrays. Places that are not filled have state -1 and chance 0.
class TopList {
 public:
  TopList(Code* states, double* chances, Index size)
      : states_(states, size), chances_(chances, size) {
    std::ranges::fill(states_, -1);
    std::ranges::fill(chances_, 0.0);
  }

  // What a state needs to get in.
  [[nodiscard]] double least() const { return chances_.back(); }

  // Of two equal states, the one with the lower code comes first.
  void offer(Code state, double chance) {
    for (Index rank = std::ssize(states_) - 1; rank >= 0; --rank) {
      if (chance < chances_[rank] || (chance == chances_[rank] && state > states_[rank])) return;
      if (rank + 1 < std::ssize(states_)) {
        chances_[rank + 1] = chances_[rank];
        states_[rank + 1] = states_[rank];
      }
      chances_[rank] = chance;
      states_[rank] = state;
    }
  }

 private:
  std::span<Code> states_;
  std::span<double> chances_;
};

}  // namespace trailmix::chains
