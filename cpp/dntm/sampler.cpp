#include "dntm/sampler.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <limits>
#include <utility>

#include "runtime/parallel.hpp"
#include "runtime/random.hpp"

namespace trailmix::dntm {
namespace {

// Spins for about as long as a block takes, then sleeps: on a busy machine, the thread that we are
// waiting for may need this core.
void wait_until(const std::atomic<int>& stages_done, int stage) {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  for (int done = stages_done; done < stage; done = stages_done) {
    if (std::chrono::steady_clock::now() > give_up) stages_done.wait(done);
  }
}

bool all_in_range(const std::vector<double>& priors) {
  return std::ranges::all_of(priors, [](double x) { return x >= kMinPrior && x <= kMaxPrior; });
}

}  // namespace

Sampler::Sampler(const NgramIndex& index, Priors priors, std::vector<Topic> start,
                 std::uint64_t seed, int n_threads)
    : index_(&index),
      seed_(seed),
      n_topics_(static_cast<int>(std::min<Index>(std::ssize(priors.alpha), kMaxTopics))),
      n_threads_(std::min(resolve_threads(n_threads), index_->n_groups)),
      topics_(std::move(start)),
      stages_claimed_(index.n_groups) {
  require(n_topics_ >= 1, "there must be a topic");
  require(std::ssize(topics_) == index.size() &&
              std::ranges::all_of(topics_, [&](Topic k) { return k < n_topics_; }),
          "each n-gram must start in one of the topics");
  const Index width = counts_.width = row_width(n_topics_);
  require(std::max({index.n_documents(), Index{index.n_labels}, index.n_rows()}) * width <=
              std::numeric_limits<Code>::max(),
          "a table of counts would be too large");
  counts_.documents.resize(index_->n_documents() * width);
  counts_.firsts.resize(index_->n_labels * width);
  counts_.pairs.resize(index_->n_rows() * width);
  counts_.totals.resize(width);
  const AlignedVector<float> row(width);
  workspaces_.resize(index_->n_groups,
                     {counts_.totals, row, row, AlignedVector<float>(kBatch * width)});
  count_topics();
  set_priors(std::move(priors));
}

void Sampler::count_topics() {
  const NgramIndex& index = *index_;
  const Index width = counts_.width;

  const auto count = [&](AlignedVector<Code>& table, std::span<const Code> rows) {
    for (Index i = 0; i < index.size(); ++i) ++table[(rows[i] * width) + topics_[i]];
  };
  for (const Topic k : topics_) ++counts_.totals[k];
  parallel_for(index.ngram + 1, n_threads_, [&](Index f, int /*thread*/) {  // fields share no row
    count(f == 0   ? counts_.documents
          : f == 1 ? counts_.firsts
                   : counts_.pairs,
          index.field(static_cast<int>(f)));
  });
  std::fill_n(counts_.pairs.begin(), index.n_distances() * width, 0);
}

void Sampler::set_priors(Priors priors) {
  require(std::ssize(priors.alpha) == n_topics_ && std::ssize(priors.beta) == index_->ngram,
          "there must be an alpha for each topic and a beta for each label of an n-gram");
  require(all_in_range(priors.alpha) && all_in_range(priors.beta), "a prior is out of range");
  priors_ = std::move(priors);
  const Index width = counts_.width;
  const auto to_float = [](double x) { return static_cast<float>(x); };
  alpha_.resize(width);
  beta_.resize(index_->ngram);
  std::ranges::transform(priors_.alpha, alpha_.begin(), to_float);
  std::ranges::transform(priors_.beta, beta_.begin(), to_float);
  if (index_->ngram == 1) return;

  pair_weights_.resize(counts_.pairs.size());
  const int n_threads = threads_for_cells(pair_weights_.size(), n_threads_);
  parallel_ranges(index_->n_rows(), 4096, n_threads, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      const float beta = beta_[1 + index_->row_distance[row]];
      for (Index cell = row * width; cell < (row + 1) * width; ++cell) {
        pair_weights_[cell] = static_cast<float>(counts_.pairs[cell]) + beta;
      }
    }
  });
  tabulate_offsets();
  first_weights_.resize(counts_.firsts.size());
  if (!priors_.joint) context_scales_.resize(counts_.firsts.size());
  const Tables t = tables();
  for (Index cell = 0; cell < std::ssize(first_weights_); ++cell) t.follow_first(cell);
}

// offset(c) tends to the mean of the masses. The table ends where its last entry will do, or where
// no count can reach.
void Sampler::tabulate_offsets() {
  const int n = index_->n_distances();
  std::vector<double> masses(priors_.beta.begin() + 1, priors_.beta.end());
  double mean = 0;
  for (double& mass : masses) mean += (mass *= priors_.outcomes(index_->n_labels)) / n;
  const Index largest = priors_.joint ? index_->size() : std::ranges::max(index_->label_sizes);
  offsets_.clear();
  for (Index c = 0; c <= largest; ++c) {
    const double centre = static_cast<double>(c) + mean;
    double log_ratio = 0;
    double ratio = 1;
    for (const double mass : masses) {
      ratio *= (static_cast<double>(c) + mass) / centre;
      if (ratio < 1e-200) log_ratio += std::log(std::exchange(ratio, 1));
    }
    log_ratio += std::log(ratio);
    offsets_.push_back(static_cast<float>(mean + (centre * std::expm1(log_ratio / n))));
    if (log_ratio > -1e-6) break;
  }
  // A distance's factor is at most 1, unless its beta is above offset(0).
  double least = kLeastTotal;
  for (int j = 0; j < n; ++j)
    least =
        std::min(least * std::max(priors_.beta[1 + j] / offsets_[0], 1.0), double{kGreatestTotal});
  least_total_ = static_cast<float>(least);
}

Tables Sampler::tables() {
  Tables t{};
  t.n_topics = n_topics_;
  t.n_distances = index_->n_distances();
  t.width = static_cast<Code>(counts_.width);
  t.joint = priors_.joint;
  t.far_documents = counts_.documents.size() > (1U << 20);
  t.alpha = alpha_.data();
  t.beta = beta_.data();
  t.first_mass = static_cast<float>(index_->n_labels * priors_.beta[0]);
  t.offsets = offsets_.data();
  t.last_offset = static_cast<Code>(offsets_.size()) - 1;
  t.least_total = least_total_;
  t.documents = counts_.documents.data();
  t.firsts = counts_.firsts.data();
  t.pairs = counts_.pairs.data();
  t.first_weights = first_weights_.data();
  t.pair_weights = pair_weights_.data();
  t.context_scales = context_scales_.data();
  return t;
}

// Label group g meets document group g + stage. A thread takes the heaviest block among its own
// documents, whose rows are then still in its cache, and only after those another thread's.
int Sampler::claim_block(Index stage, int thread) {
  const int n_groups = index_->n_groups;
  for (int attempt = 0;; ++attempt) {
    const int group = attempt % n_groups;
    const bool mine = (group + stage) % n_groups % n_threads_ == thread;
    std::atomic<Index>& claimed = stages_claimed_[group];
    if ((mine || attempt >= n_groups) && claimed <= stage && claimed.exchange(stage + 1) <= stage) {
      return group;
    }
  }
}

void Sampler::run_block(Index stage, int group) {
  const Index n_groups = index_->n_groups;
  const Index documents = (group + stage) % n_groups;
  Workspace& mine = workspaces_[documents];
  std::ranges::copy(counts_.totals, mine.totals.begin());
  Tables t = tables();
  t.totals = mine.totals.data();
  t.total_scales = mine.total_scales.data();
  t.scratch = mine.scratch.data();
  if (t.joint) t.context_scales = mine.context_scales.data();
  for (int k = 0; k < n_topics_; ++k) t.follow_total(k);

  const Index block = (group * n_groups) + documents;
  const Index begin = index_->block_starts[block];
  const Run run{index_->fields.data() + begin, index_->size(), topics_.data() + begin,
                index_->block_starts[block + 1] - begin, Random(seed_, stage + 1, group).bits()};
  mine.n_moves += (n_groups == 1 ? sweep_kernels().exact : sweep_kernels().batched)(t, run);
}

void Sampler::merge_totals() {
  for (int k = 0; k < n_topics_; ++k) {
    Code change = 0;
    for (const Workspace& workspace : workspaces_)
      change += workspace.totals[k] - counts_.totals[k];
    counts_.totals[k] += change;
  }
}

// One parallel loop covers all the stages, so a thread that holds no block delays nobody.
Index Sampler::run_stages(Index n_stages) {
  require(n_stages >= 0 && n_stages <= 1'000'000, "n_stages is out of range");
  const int n_groups = index_->n_groups;
  std::atomic<int> stages_done{0};
  std::atomic<Index> blocks_done{0};
  parallel_for(n_stages * n_groups, n_threads_, [&](Index task, int thread) {
    const auto stage = static_cast<int>(task / n_groups);
    wait_until(stages_done, stage);
    run_block(stages_done_ + stage, claim_block(stages_done_ + stage, thread));
    if (++blocks_done % n_groups != 0) return;
    merge_totals();
    ++stages_done;
    stages_done.notify_all();
  });
  stages_done_ += n_stages;
  Index n_moves = 0;
  for (Workspace& workspace : workspaces_) n_moves += std::exchange(workspace.n_moves, 0);
  return n_moves;
}

}  // namespace trailmix::dntm
