#include "dntm/index.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "dntm/sweep.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::dntm {
namespace {

constexpr Index kMaxCount = std::numeric_limits<Code>::max();
constexpr Code kDocumentsPerPoll = 256;
constexpr Index kLeastSegment = 256;  // n-grams, on average

// The commonest label goes first, each to the lightest group. Group 0 is thus the one to start on.
std::vector<int> group_labels(const std::vector<Index>& sizes, int n_groups) {
  std::vector<Code> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Code label) { return std::pair(-sizes[label], label); });
  std::vector<Index> load(n_groups);
  std::vector<int> groups(sizes.size());
  for (const Code label : order) {
    const auto lightest = std::ranges::min_element(load);
    *lightest += sizes[label];
    groups[label] = static_cast<int>(lightest - load.begin());
  }
  return groups;
}

// Runs of documents are dealt in turn, so that every group sees every part of the corpus.
std::vector<int> group_documents(const std::vector<Code>& sizes, Index total, int n_groups) {
  const Index run = (total / (Index{16} * n_groups)) + 1;
  std::vector<int> groups(sizes.size());
  std::vector<Index> load(n_groups);
  int group = 0;
  Index dealt = 0;
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    if (dealt >= run) {
      group = static_cast<int>(std::ranges::min_element(load) - load.begin());
      dealt = 0;
    }
    groups[d] = group;
    load[group] += sizes[d];
    dealt += sizes[d];
  }
  return groups;
}

// Cuts a segment into kBatch runs and interleaves them, so that neighbours are in different
// documents.
class Interleaver {
 public:
  Interleaver(Index begin, Index end) : run_(begin), next_(begin), end_(end) {}

  Index take() {
    const Index place = next_;
    next_ += kBatch;
    if (next_ >= end_) next_ = ++run_;
    return place;
  }

 private:
  Index run_, next_, end_;
};

struct Occurrence {
  Index position;  // in the corpus
  Code ngram;      // in the index
};

// A block is made of segments. The rows of a common first label stay in the nearest cache while the
// sampler is in that label's own segment. The block's other labels share one, which keeps two
// n-grams with the same rare label from being drawn in one batch.
struct Segments {
  explicit Segments(const NgramIndex& index)
      : label_group(group_labels(index.label_sizes, index.n_groups)),
        place(index.n_labels),
        per_block(index.n_groups, 1),
        first(index.n_groups + 1) {
    for (Code label = 0; label < index.n_labels; ++label) {
      const bool common = index.ngram > 1 && index.n_groups > 1 &&
                          index.label_sizes[label] >= kLeastSegment * index.n_groups;
      if (common) place[label] = per_block[label_group[label]]++;
    }
    for (int g = 0; g < index.n_groups; ++g)
      first[g + 1] = first[g] + (per_block[g] * index.n_groups);
  }

  [[nodiscard]] Index first_of_block(int group, int document_group) const {
    return first[group] + (document_group * per_block[group]);
  }
  [[nodiscard]] Index of(Code label, int document_group) const {
    return first_of_block(label_group[label], document_group) + place[label];
  }

  std::vector<int> label_group;
  std::vector<Index> place, per_block, first;
};

// Gives each n-gram its record, less the rows, and returns them all sorted by first label.
AlignedVector<Occurrence> place_ngrams(const Corpus& corpus, const Poll& poll, NgramIndex& index) {
  std::vector<Index> next = starts_of(index.label_sizes);
  const Index total = next.back();
  const Segments segments(index);
  const auto document_group = group_documents(index.document_sizes, total, index.n_groups);
  const auto for_each = [&](const auto& visit) {
    for (Code d = 0; d < index.n_documents(); ++d) {
      if (d % kDocumentsPerPoll == 0) poll();
      corpus.for_each_ngram(d, [&](Index at) {
        const Code first = corpus.labels()[at];
        visit(d, at, first, segments.of(first, document_group[d]));
      });
    }
  };

  std::vector<Index> sizes(segments.first.back());
  for_each([&](Code, Index, Code, Index segment) { ++sizes[segment]; });
  const auto starts = starts_of(sizes);
  for (int block = 0; block < index.n_groups * index.n_groups; ++block) {
    index.block_starts.push_back(
        starts[segments.first_of_block(block / index.n_groups, block % index.n_groups)]);
  }
  index.block_starts.push_back(total);
  std::vector<Interleaver> places;
  places.reserve(sizes.size());
  for (std::size_t s = 0; s < sizes.size(); ++s) places.emplace_back(starts[s], starts[s + 1]);

  index.fields.resize(total * (index.ngram + 1));
  AlignedVector<Occurrence> by_label(index.ngram > 1 ? total : 0);
  index.corpus_order.reserve(by_label.size());
  for_each([&](Code d, Index at, Code first, Index segment) {
    const Index i = places[segment].take();
    index.fields[i] = d;
    index.fields[total + i] = first;
    if (index.ngram == 1) return;
    by_label[next[first]++] = {at, static_cast<Code>(i)};
    index.corpus_order.push_back(static_cast<Code>(i));
  });
  return by_label;
}

// Finds the pairs of one first label at a time, in a table of (distance, later label).
class PairFinder {
 public:
  explicit PairFinder(const Corpus& corpus) : corpus_(&corpus) {}

  // The pairs in order. For now, `row` holds how often each occurs.
  std::vector<NgramIndex::Pair> find(Code first, std::span<const Occurrence> occurrences) {
    std::vector<NgramIndex::Pair> pairs;
    const Index base = first_key(first);
    for_each_cell(occurrences, [&](Code ngram, int, Index cell) {
      if (table_[cell]++ == 0) pairs.push_back({base + cell, 0, ngram});
    });
    std::ranges::sort(pairs, {}, &NgramIndex::Pair::key);
    for (auto& pair : pairs) pair.row = std::exchange(table_[pair.key - base], 0);
    return pairs;
  }

  void write_rows(Code first, std::span<const Occurrence> occurrences,
                  std::span<const NgramIndex::Pair> pairs, NgramIndex& index) {
    const Index base = first_key(first);
    const Index size = index.size();
    for (const auto& pair : pairs) table_[pair.key - base] = pair.row;
    for_each_cell(occurrences, [&](Code ngram, int j, Index cell) {
      index.fields[((2 + j) * size) + ngram] = table_[cell];
    });
  }

 private:
  Index first_key(Code first) {
    table_.resize(static_cast<std::size_t>(corpus_->n_labels()) * (corpus_->ngram - 1));
    return pair_key(first, 0, 0, corpus_->ngram, corpus_->n_labels());
  }

  template <class Visit>
  void for_each_cell(std::span<const Occurrence> occurrences, const Visit& visit) const {
    const Index n_labels = corpus_->n_labels();
    const int n_distances = corpus_->ngram - 1;
    for (const auto [position, ngram] : occurrences) {
      const Code* later = corpus_->labels() + position + 1;
      for (int j = 0; j < n_distances; ++j) visit(ngram, j, (j * n_labels) + later[j]);
    }
  }

  const Corpus* corpus_;
  std::vector<Code> table_;
};

void number_pairs(const Corpus& corpus, std::span<const Occurrence> by_label, int n_threads,
                  const Poll& poll, NgramIndex& index) {
  const auto starts = starts_of(index.label_sizes);
  std::vector<PairFinder> finders(n_threads, PairFinder(corpus));
  const auto for_each_label = [&](const auto& visit) {
    parallel_for(corpus.n_known, n_threads, [&](Index first, int thread) {
      if (index.label_sizes[first] == 0) return;
      if (thread == 0) poll();
      visit(static_cast<Code>(first), by_label.subspan(starts[first], index.label_sizes[first]),
            finders[thread]);
    });
  };

  std::vector<std::vector<NgramIndex::Pair>> found(corpus.n_known);
  for_each_label([&](Code first, auto occurrences, PairFinder& finder) {
    found[first] = finder.find(first, occurrences);
  });

  const int n_distances = index.n_distances();
  index.n_seen_once.resize(n_distances);
  index.row_distance.resize(n_distances);
  std::iota(index.row_distance.begin(), index.row_distance.end(), std::uint8_t{0});
  std::size_t n_pairs = 0;
  for (auto& pairs : found) {
    n_pairs += pairs.size();
    for (auto& pair : pairs) {
      const auto j = static_cast<std::uint8_t>(pair.key / index.n_labels % n_distances);
      const bool once = pair.row == 1;
      require(index.n_rows() < kMaxCount, "too many distinct pairs of labels");
      pair.row = once ? j : static_cast<Code>(index.n_rows());
      if (once) {
        ++index.n_seen_once[j];
      } else {
        index.row_distance.push_back(j);
      }
    }
  }

  for_each_label([&](Code first, auto occurrences, PairFinder& finder) {
    finder.write_rows(first, occurrences, found[first], index);
  });
  index.pairs.reserve(n_pairs);
  for (auto& pairs : found) {
    index.pairs.insert(index.pairs.end(), pairs.begin(), pairs.end());
    pairs = std::vector<NgramIndex::Pair>();
  }
}

}  // namespace

NgramIndex::NgramIndex(const Corpus& corpus, int groups, int n_threads, const Poll& poll)
    : ngram(corpus.ngram), n_labels(corpus.n_labels()), n_groups(groups) {
  require(n_groups >= 1 && n_groups <= 256, "n_groups must be from 1 to 256");
  require(n_labels <= kMaxLabels, "too many labels");
  require(std::ssize(corpus.documents.codes) < kMaxCount && corpus.documents.size() < kMaxCount,
          "the corpus is too large");
  if (ngram > 1) require_range(corpus.documents.codes, 0, n_labels, "gaps must have labels");
  document_sizes.resize(corpus.documents.size());
  label_sizes.resize(n_labels);
  for (Index d = 0; d < n_documents(); ++d) {
    Code size = 0;
    corpus.for_each_ngram(d, [&](Index at) {
      ++size;
      ++label_sizes[corpus.labels()[at]];
    });
    document_sizes[d] = size;
  }
  const auto by_label = place_ngrams(corpus, poll, *this);
  n_threads = n_groups > 1 ? resolve_threads(n_threads) : 1;
  if (ngram > 1) number_pairs(corpus, by_label, n_threads, poll, *this);
}

}  // namespace trailmix::dntm
