#include "mixture/moves.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/parallel.hpp"

namespace trailmix::mixture {
namespace {

double env(const char* n, double d) { return getenv(n) ? atof(getenv(n)) : d; }
double kTrace = env("TRACE", 1e-3);
double kNoise = env("NOISE", 1);
double kDrop = env("DROP", 0.5);
double kSplit = env("SPLIT", 1);
double kSeed = env("SEED", 0);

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

Moves::Moves(const Model& model, const Counts& counts, int n_threads)
    : model_(model), counts_(counts), pooled_(model.n_lines() + 1) {
  const Index stride = padded_width(1);
  const Table logs((model.n_lines() + kExtraLines) * stride);
  Table sums(logs.size());
  Counts::Scratch scratch;
  counts.expect(logs.data(), sums.data(), 1, scratch, n_threads);
  for (Index line = 0; line <= model.n_lines(); ++line) pooled_[line] = sums[line * stride];
  mean_length_ = std::accumulate(&pooled_[0], &pooled_[model.n_cells()], 0.0) / pooled_.back();
}

// Noise in each cell adds up along a sequence. This much leaves the first posteriors from soft to
// fairly hard, so that the data, and not the noise, decides the clusters.
double Moves::noise(Random& random) const {
  return kNoise * std::exp(2 * random.uniform()) / std::sqrt(1 + mean_length_);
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
  Fit fit;
  fit.counts = std::move(counts);
  return fit;
}

Fit Moves::reseat(const Fit& from, Random& random, int n_threads) const {
  const int n = model_.n_clusters;
  Table counts = from.counts;
  double* sizes = &counts[model_.sizes_at()];
  std::vector<double> odds(n);
  for (int k = 0; k < n; ++k) odds[k] = std::pow(sizes[k] / pooled_.back() + 1e-12, -kDrop);
  const int dropped = draw(odds, random);
  for (int k = 0; k < n; ++k) odds[k] = k == dropped ? 0 : std::pow(sizes[k], kSplit);
  const int split = draw(odds, random);

  if (random.uniform() < kSeed) {
    const double part = std::exp(-1 - 3 * random.uniform());
    const double own = 0.2 + 0.6 * random.uniform();
    for_each_cell(counts, 0, n_threads, [&](double* line, double all, Random&) {
      line[dropped] = all * part * (1 - own) / n;
    });
    sizes[dropped] = part * pooled_.back() / n;
    const Index slot = random.below(counts_.n_units());
    counts_.rows().for_each_entry(slot, [&](Code line, double c) {
      counts[line * model_.stride() + dropped] += c * own * sizes[dropped];
    });
    return loosened(std::move(counts), n_threads);
  }
  const double scale = noise(random);
  for_each_cell(counts, random.bits(), n_threads, [&](double* line, double /*all*/, Random& own) {
    const double whole = line[split];
    line[dropped] = whole * noisy_share(scale, own);
    line[split] = whole - line[dropped];
  });
  sizes[dropped] = sizes[split] = sizes[split] / 2;
  return loosened(std::move(counts), n_threads);
}

}  // namespace trailmix::mixture
