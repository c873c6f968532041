// The n-grams of a corpus, in the order and the form in which the sampler visits them.
#pragma once

#include <functional>
#include <vector>

#include "dntm/corpus.hpp"
#include "simd/aligned.hpp"

namespace trailmix::dntm {

// Long work calls this now and then, on the thread that started it. It may throw, as for Ctrl-C.
using Poll = std::function<void()>;

// Documents and first labels are each dealt into `n_groups` groups. Block (label group, document
// group) holds the n-grams of both, so blocks on a diagonal of that square share no row of counts.
//
// An n-gram is a record of ngram + 1 numbers: its document, its first label, and for each distance
// the row that counts its pair. A pair seen once would always read zero, so all such pairs at
// distance j + 1 share row j, which is never written. The other pairs follow in the order of keys.
struct NgramIndex {
  struct Pair {
    Index key;
    Code row;
    Code ngram;  // the one that holds a pair seen once
  };

  NgramIndex(const Corpus& corpus, int groups, int n_threads, const Poll& poll);

  [[nodiscard]] Index size() const { return block_starts.back(); }
  [[nodiscard]] int n_distances() const { return ngram - 1; }
  [[nodiscard]] Index n_documents() const { return std::ssize(document_sizes); }
  [[nodiscard]] Index n_rows() const { return std::ssize(row_distance); }
  [[nodiscard]] std::span<const Code> field(int f) const {
    return std::span(fields).subspan(f * size(), size());
  }

  int ngram;
  Code n_labels;
  int n_groups;
  std::vector<Code> document_sizes;
  std::vector<Index> label_sizes;
  std::vector<Index> block_starts;   // block = label group * n_groups + document group
  AlignedVector<Code> fields;        // the records, field by field
  AlignedVector<Code> corpus_order;  // the records, document by document; empty for LDA
  std::vector<Pair> pairs;
  std::vector<std::uint8_t> row_distance;  // less one
  std::vector<Index> n_seen_once;          // pairs, by distance
};

}  // namespace trailmix::dntm
