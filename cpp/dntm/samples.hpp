// The counts of several samples, added up.
#pragma once

#include <vector>

#include "dntm/sampler.hpp"

namespace trailmix::dntm {

// Pair i has entries starts[i] to starts[i + 1], one for each topic that has held it.
struct SparseCounts {
  std::vector<Index> keys;
  std::vector<Index> starts;
  std::vector<Code> topics;
  std::vector<double> counts;
};

class SampleSums {
 public:
  explicit SampleSums(const Sampler& sampler);

  // Adds the sampler's present state.
  void add();

  // Means over the samples. The first two have rows of n_topics.
  [[nodiscard]] std::vector<double> documents() const { return means(documents_); }
  [[nodiscard]] std::vector<double> firsts() const { return means(firsts_); }
  [[nodiscard]] SparseCounts pairs() const;

  [[nodiscard]] int n_topics() const { return sampler_->n_topics(); }

 private:
  [[nodiscard]] std::vector<double> means(std::vector<double> sums) const;

  const Sampler* sampler_;
  int n_samples_ = 0;
  std::vector<double> documents_, firsts_, pairs_;

  // A pair seen once has no row, so its n-gram's topic is kept from each sample.
  std::vector<Code> holders_;
  std::vector<std::vector<Topic>> holder_topics_;
};

}  // namespace trailmix::dntm
