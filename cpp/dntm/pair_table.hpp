// A fitted model's sparse values by pair of labels and topic.
#pragma once

#include <span>
#include <vector>

#include "dntm/corpus.hpp"

namespace trailmix::dntm {

// Pair i has keys[i] (see pair_key), and entries starts[i] to starts[i + 1].
class PairTable {
 public:
  PairTable(std::vector<Index> keys, std::vector<Index> starts, std::vector<Code> topics,
            std::vector<double> values, Code n_labels, int ngram, int n_topics);

  // Adds `sign` times the pair's values to a row of topics. `later` must be below n_labels.
  template <class T>
  void add_to(T* row, Code first, int j, Code later, T sign = 1) const {
    const Index context = (Index{first} * (ngram - 1)) + j;
    const Index key = pair_key(first, j, later, ngram, n_labels);
    Index at = context_starts_[context];
    Index size = context_starts_[context + 1] - at;
    if (size == 0) return;
    while (size > 1) {  // a binary search with no branch on the keys
      const Index half = size / 2;
      at += keys_[at + half] <= key ? half : 0;
      size -= half;
    }
    if (keys_[at] != key) return;
    for (Index e = starts_[at]; e < starts_[at + 1]; ++e) {
      row[topics_[e]] += sign * static_cast<T>(values_[e]);
    }
  }

  const Code n_labels;
  const int ngram;
  const int n_topics;

 private:
  std::vector<Index> keys_, starts_, context_starts_;
  std::vector<Code> topics_;
  std::vector<double> values_;
};

}  // namespace trailmix::dntm
