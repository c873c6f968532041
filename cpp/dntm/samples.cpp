#include "dntm/samples.hpp"

#include <algorithm>
#include <utility>

#include "runtime/parallel.hpp"

namespace trailmix::dntm {

SampleSums::SampleSums(const Sampler& sampler) : sampler_(&sampler) {
  const NgramIndex& index = sampler_->index();
  documents_.resize(index.n_documents() * n_topics());
  firsts_.resize(Index{index.n_labels} * n_topics());
  pairs_.resize(index.n_rows() * n_topics());
  for (const auto& pair : index.pairs) {
    if (pair.row < index.n_distances()) holders_.push_back(pair.ngram);
  }
}

void SampleSums::add() {
  const Counts& counts = sampler_->counts();
  const Index n = n_topics();
  const auto add_table = [&](const AlignedVector<Code>& table, std::vector<double>& sums) {
    const int n_threads = threads_for_cells(sums.size(), sampler_->n_threads());
    parallel_ranges(std::ssize(sums) / n, 4096, n_threads, [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) {
        for (Index k = 0; k < n; ++k) sums[(row * n) + k] += table[(row * counts.width) + k];
      }
    });
  };
  auto& topics = holder_topics_.emplace_back(holders_.size());
  std::ranges::transform(holders_, topics.begin(), [&](Code i) { return sampler_->topics()[i]; });
  add_table(counts.documents, documents_);
  add_table(counts.firsts, firsts_);
  add_table(counts.pairs, pairs_);
  ++n_samples_;
}

std::vector<double> SampleSums::means(std::vector<double> sums) const {
  require(n_samples_ > 0, "no sample has been added");
  for (double& sum : sums) sum /= n_samples_;
  return sums;
}

SparseCounts SampleSums::pairs() const {
  const NgramIndex& index = sampler_->index();
  SparseCounts sparse;
  sparse.keys.reserve(index.pairs.size());
  sparse.starts.reserve(index.pairs.size() + 1);
  sparse.starts.push_back(0);
  const auto emit = [&](Code topic, double count) {
    sparse.topics.push_back(topic);
    sparse.counts.push_back(count);
  };
  std::vector<int> held(n_topics());
  Index holder = 0;
  for (const auto& pair : index.pairs) {
    if (pair.row < index.n_distances()) {
      for (const auto& topics : holder_topics_) ++held[topics[holder]];
      for (const auto& topics : holder_topics_) {
        if (const int count = std::exchange(held[topics[holder]], 0)) emit(topics[holder], count);
      }
      ++holder;
    } else {
      const double* sums = pairs_.data() + (Index{pair.row} * n_topics());
      for (Code k = 0; k < n_topics(); ++k) {
        if (sums[k] > 0) emit(k, sums[k]);
      }
    }
    sparse.keys.push_back(pair.key);
    sparse.starts.push_back(std::ssize(sparse.topics));
  }
  sparse.counts = means(std::move(sparse.counts));
  return sparse;
}

}  // namespace trailmix::dntm
