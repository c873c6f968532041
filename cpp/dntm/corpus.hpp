// Documents of labels, and where their n-grams start.
#pragma once

#include <numeric>
#include <span>
#include <vector>

#include "runtime/types.hpp"

namespace trailmix::dntm {

inline constexpr int kMaxNgram = 128;
inline constexpr int kMaxTopics = 4096;
inline constexpr Code kMaxLabels = 1 << 24;

// Labels below `n_known` stand for states. The others stand for gaps, and start no n-gram. Where a
// model has no labels for gaps, they are kGap.
struct Corpus {
  SequenceView documents;
  Code n_known;
  int ngram;
  Index stride;

  Corpus(std::span<const Code> labels, std::span<const Index> offsets, Code all_labels,
         Code known_labels, int n, Code step)
      : documents(labels, offsets, all_labels), n_known(known_labels), ngram(n), stride(step) {
    require(n_known >= 1 && n_known <= all_labels, "n_known must be from 1 to n_labels");
    require(ngram >= 1 && ngram <= kMaxNgram, "ngram is out of range");
    require(stride >= 1, "stride must be positive");
  }

  [[nodiscard]] Code n_labels() const { return documents.n_states; }
  [[nodiscard]] const Code* labels() const { return documents.codes.data(); }

  [[nodiscard]] bool is_known(Code label) const { return label >= 0 && label < n_known; }

  // Calls visit(position in the corpus) for each n-gram of a document.
  template <class Visit>
  void for_each_ngram(Index document, const Visit& visit) const {
    const Index last = documents.offsets[document + 1] - ngram;
    for (Index at = documents.offsets[document]; at <= last; at += stride) {
      if (is_known(labels()[at])) visit(at);
    }
  }

  [[nodiscard]] std::vector<Index> count_ngrams() const {
    std::vector<Index> counts(documents.size());
    for (Index d = 0; d < documents.size(); ++d) {
      Index count = 0;
      for_each_ngram(d, [&](Index) { ++count; });
      counts[d] = count;
    }
    return counts;
  }
};

inline std::vector<Index> starts_of(const std::vector<Index>& sizes) {
  std::vector<Index> starts(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
  return starts;
}

// Pairs sort by first label, then distance, then later label. `j` is the distance less one.
inline Index pair_key(Code first, int j, Code later, int ngram, Code n_labels) {
  return (((Index{first} * (ngram - 1)) + j) * n_labels) + later;
}

}  // namespace trailmix::dntm
