#include "dntm/pair_table.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace trailmix::dntm {

PairTable::PairTable(std::vector<Index> keys, std::vector<Index> starts, std::vector<Code> topics,
                     std::vector<double> values, Code labels, int n, int topic_count)
    : n_labels(labels),
      ngram(n),
      n_topics(topic_count),
      keys_(std::move(keys)),
      starts_(std::move(starts)),
      topics_(std::move(topics)),
      values_(std::move(values)) {
  require(n_labels >= 1 && n_labels <= kMaxLabels && ngram >= 1 && ngram <= kMaxNgram &&
              n_topics >= 1 && n_topics <= kMaxTopics,
          "n_labels, ngram or n_topics is out of range");
  require(starts_.size() == keys_.size() + 1 && values_.size() == topics_.size(),
          "the arrays of pairs do not match");
  require_offsets(starts_, std::ssize(topics_));
  require_range(topics_, 0, n_topics, "a topic is out of range");
  const Index end = pair_key(n_labels, 0, 0, ngram, n_labels);
  require(std::ranges::is_sorted(keys_) && (keys_.empty() || (keys_[0] >= 0 && keys_.back() < end)),
          "the keys of pairs must be in order and in range");
  context_starts_.resize((end / n_labels) + 1);
  for (const Index key : keys_) ++context_starts_[(key / n_labels) + 1];
  std::partial_sum(context_starts_.begin(), context_starts_.end(), context_starts_.begin());
}

}  // namespace trailmix::dntm
