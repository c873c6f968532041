// The topics that the sampler starts from.
#pragma once

#include <cstdint>
#include <vector>

#include "dntm/index.hpp"
#include "dntm/sweep.hpp"

namespace trailmix::dntm {

// A topic for each record of the index.
//
// For LDA they are random. Longer n-grams hold on to their topics so firmly that, from a random
// start, each first label settles on its own numbering of the topics and the sampler never lines
// them up. So documents, cut into short pieces, are clustered first, and a piece starts in one
// topic.
std::vector<Topic> starting_topics(const NgramIndex& index, int n_topics, Code bands,
                                   std::uint64_t seed, int n_threads, const Poll& poll);

}  // namespace trailmix::dntm
