// The collapsed Gibbs sampler of the DNTM.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "dntm/counts.hpp"

namespace trailmix::dntm {

// A sweep is `n_groups` stages, each one diagonal of the index's square of blocks. The blocks of a
// stage run side by side, each with its own copy of the topic totals, which are merged when the
// stage ends. Nothing depends on which thread takes a block. With one group the sampler is exact.
class Sampler {
 public:
  // The index must outlive the sampler.
  Sampler(const NgramIndex& index, Priors priors, std::vector<Topic> start, std::uint64_t seed,
          int n_threads);

  // Returns the number of n-grams that changed topic.
  Index run_stages(Index n_stages);

  void set_priors(Priors priors);

  [[nodiscard]] const NgramIndex& index() const { return *index_; }
  [[nodiscard]] const Priors& priors() const { return priors_; }
  [[nodiscard]] const Counts& counts() const { return counts_; }
  [[nodiscard]] const std::vector<Topic>& topics() const { return topics_; }
  [[nodiscard]] int n_topics() const { return n_topics_; }
  [[nodiscard]] int n_threads() const { return n_threads_; }

 private:
  // What one group of documents has to itself during a stage.
  struct Workspace {
    AlignedVector<Code> totals;
    AlignedVector<float> total_scales, context_scales, scratch;
    Index n_moves = 0;
  };

  void count_topics();
  void tabulate_offsets();
  [[nodiscard]] Tables tables();
  int claim_block(Index stage, int thread);
  void run_block(Index stage, int group);
  void merge_totals();

  const NgramIndex* index_;
  Priors priors_;
  std::uint64_t seed_;
  int n_topics_;
  int n_threads_;
  Index stages_done_ = 0;

  std::vector<Topic> topics_;
  std::vector<std::atomic<Index>> stages_claimed_;  // by group of labels
  Counts counts_;
  std::vector<Workspace> workspaces_;

  // Derived from the counts and the priors; see Tables.
  AlignedVector<float> alpha_, beta_, offsets_, first_weights_, pair_weights_, context_scales_;
  float least_total_ = kLeastTotal;
};

}  // namespace trailmix::dntm
