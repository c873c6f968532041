#include "mixture/moves.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mixture/anneal.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::mixture {
namespace {

constexpr double kTrace = 1e-3;

// Draws an index with probability proportional to its odds.
int draw(const std::vector<double>& odds, Random& random) {
  double left = random.uniform() * std::accumulate(odds.begin(), odds.end(), 0.0);
  int k = 0;
  for (; k + 1 < std::ssize(odds) && left >= odds[k]; ++k) left -= odds[k];
  return k;
}

// Between 0 and 1, and the nearer to either the greater the noise.
double noisy_share(double noise, Random& random) {
  const double x = noise * (2 * random.uniform() - 1);
  return 0.5 + 0.5 * x / std::sqrt(1 + x * x);
}

}  // namespace

Moves::Moves(const Model& model, std::vector<double> pooled)
    : model_(model),
      pooled_(std::move(pooled)),
      mean_length_(std::accumulate(&pooled_[0], &pooled_[model.n_cells()], 0.0) / pooled_.back()) {}

// Noise in each cell adds up along a sequence. This much leaves the first posteriors from soft to
// fairly hard, so that the data, and not the noise, decides the clusters.
double Moves::noise(Random& random) const {
  return std::exp(2 * random.uniform()) / std::sqrt(1 + mean_length_);
}

// Calls visit(the cell's line, its pooled count, a random stream).
template <class Visit>
void Moves::for_each_cell(Table& counts, std::uint64_t seed, int n_threads,
                          const Visit& visit) const {
  parallel_ranges(model_.n_cells(), 4096, n_threads, [&](Index begin, Index end) {
    Random random(seed, begin);
    for (Index c = begin; c < end; ++c) visit(&counts[c * model_.stride()], pooled_[c], random);
  });
}

Fit Moves::start(Random& random, int n_threads) const {
  const int n = model_.n_clusters;
  const double scale = noise(random);
  Fit fit;
  fit.counts.resize(model_.table_size());
  for_each_cell(fit.counts, random.bits(), n_threads, [&](double* line, double all, Random& own) {
    for (int k = 0; k < n; ++k) line[k] = 2 * all / n * noisy_share(scale, own);
  });
  std::fill_n(&fit.counts[model_.sizes_at()], n, pooled_.back() / n);
  return fit;
}

Fit Moves::loosened(Table counts, int n_threads) const {
  const int n = model_.n_clusters;
  double* sizes = &counts[model_.sizes_at()];
  for (int k = 0; k < n; ++k) sizes[k] += 1e-9 * pooled_.back();
  const double total = std::accumulate(sizes, sizes + n, 0.0);
  for (int k = 0; k < n; ++k) sizes[k] *= pooled_.back() / total;
  for_each_cell(counts, 0, n_threads, [&](double* line, double all, Random& /*unused*/) {
    for (int k = 0; k < n; ++k) line[k] += kTrace * all * sizes[k] / pooled_.back();
  });
  // Covariates start with no effect.
  std::fill(&counts[model_.n_cells() * model_.stride()], sizes, 0.0);
  return Fit(std::move(counts));
}

Fit Moves::shake(const Fit& from, Random& random, int n_threads) const {
  Table counts = from.counts;
  const double* sizes = &counts[model_.sizes_at()];
  const double blur = 0.5 * random.uniform() / pooled_.back();
  const double scale = 2 * noise(random);
  for_each_cell(counts, random.bits(), n_threads, [&](double* line, double all, Random& own) {
    for (int k = 0; k < model_.n_clusters; ++k) {
      line[k] = (line[k] + blur * all * sizes[k]) * 2 * noisy_share(scale, own);
    }
  });
  return loosened(std::move(counts), n_threads);
}

// Empty clusters go first. Size is otherwise no guide: good fits often have a tiny cluster.
int Moves::choose_dropped(const double* sizes, Random& random) const {
  std::vector<double> odds(model_.n_clusters);
  for (int k = 0; k < model_.n_clusters; ++k) {
    odds[k] = sizes[k] < 1e-7 * pooled_.back() ? 1e6 : 1;
  }
  return draw(odds, random);
}

Fit Moves::reseat(const Fit& from, Random& random, int n_threads) const {
  Table counts = from.counts;
  double* sizes = &counts[model_.sizes_at()];
  const int dropped = choose_dropped(sizes, random);
  std::vector<double> odds(sizes, sizes + model_.n_clusters);
  odds[dropped] = 0;
  const int split = draw(odds, random);
  const double scale = noise(random);
  for_each_cell(counts, random.bits(), n_threads, [&](double* line, double /*all*/, Random& own) {
    const double whole = line[split];
    line[dropped] = whole * noisy_share(scale, own);
    line[split] = whole - line[dropped];
  });
  sizes[dropped] = sizes[split] = sizes[split] / 2;
  return loosened(std::move(counts), n_threads);
}

Fit Moves::reseed(const Fit& from, const Counts& data, const Table& logs, Random& random,
                  int n_threads) const {
  // The worst fitted of a few units, from one to some dozens, by its loss for each event.
  Index chosen = 0;
  double worst = kWorst;
  std::vector<double> scores(model_.n_clusters);
  for (auto draws = static_cast<int>(std::exp(4 * random.uniform())); draws > 0; --draws) {
    const Index slot = random.below(data.n_units());
    const double n_events = score_unit(model_, data, slot, logs, scores);
    const double loss = -std::ranges::max(scores) / (n_events + mean_length_);
    if (loss > worst) std::tie(chosen, worst) = std::pair(slot, loss);
  }

  Table counts = from.counts;
  double* sizes = &counts[model_.sizes_at()];
  const int dropped = choose_dropped(sizes, random);
  const double share = std::exp(-1 - 3 * random.uniform()) / model_.n_clusters;
  const double own = 0.2 + 0.6 * random.uniform();
  for_each_cell(counts, 0, n_threads, [&](double* line, double all, Random& /*unused*/) {
    line[dropped] = (1 - own) * share * all;
  });
  sizes[dropped] = share * pooled_.back();
  data.rows().for_each_entry(chosen, [&](Code line, double count) {
    counts[line * model_.stride() + dropped] += own * sizes[dropped] * count;
  });
  return loosened(std::move(counts), n_threads);
}

}  // namespace trailmix::mixture
