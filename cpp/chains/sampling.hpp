// Simulating sequences from fitted chains.
#pragma once

#include "chains/chains.hpp"

namespace trailmix::chains {

struct Sample {
  std::vector<Code> codes;
  std::vector<Index> offsets;
};

// Sequence i follows chain clusters[i] for lengths[i] steps, or until the end state.
// With `timetables`, one a sequence, the events happen in the same bands of the clock as theirs.
Sample sample(const Chains& chains, std::span<const Code> clusters, std::span<const Index> lengths,
              std::uint64_t seed, int n_threads, std::span<const Events> timetables = {});

}  // namespace trailmix::chains
