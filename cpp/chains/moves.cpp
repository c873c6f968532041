// Sizes of moves are drawn from wide ranges, since no one size suits all data. The ranges and the
// mix of moves were tuned on the public data sets of docs/benchmarks/mixture.md.
#include "chains/moves.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/parallel.hpp"

namespace trailmix::chains {
namespace {

constexpr Index kCellsPerTask = 4096;  // each task has a random stream of its own

// What `loosened` adds: enough for EM to grow from, too little to change a cluster.
constexpr double kCountFloor = 1e-3;
constexpr double kSizeFloor = 1e-9;

constexpr double kEmptyShare = 1e-7;  // of the data; a smaller cluster has no member
constexpr double kOddsOfDroppingEmpty = 1e6;

constexpr double kNoiseLogRange = 2;       // noise spans a factor of e^2
constexpr double kMostBlur = 0.5;          // a shake adds up to this much of the pooled counts
constexpr double kShakeNoise = 2;          // times a start's, as fitted clusters are harder to move
constexpr double kCandidatesLogRange = 4;  // a seed is the worst fitted of 1 to e^4 units
// A seeded cluster has e^-1 to e^-4 of an even share. The seed supplies a fifth to four fifths of
// its counts, and the pooled chain the rest.
constexpr double kSeedLogShare = -1;
constexpr double kSeedLogShareRange = 3;
constexpr double kLeastSeedPart = 0.2;
constexpr double kSeedPartRange = 0.6;

// Cumulative chances of the moves that do not anneal; drop_and_split has the rest.
constexpr double kUpToRestart = 0.1;
constexpr double kUpToShake = 0.33;
constexpr double kUpToSeed = 0.53;

// Annealing pays where posteriors are so near 0 or 1 that EM stops at once.
constexpr double kHardPosterior = 0.9;  // the mean top posterior from which it is used
constexpr double kChanceOfAnnealing = 0.5;
constexpr double kChanceOfNoSplit = 0.5;  // otherwise it starts from a drop and a split
constexpr double kLeastHeat = 0.1;        // the share of units that move in its first sweeps
constexpr double kHeatRange = 0.3;
constexpr double kPassesPerSweep = 16;
constexpr Index kMostSweeps = 60;
constexpr Index kFewestSweeps = 10;  // faster cooling finds nothing
constexpr double kFewestRuns = 8;    // that the budget must pay for

// Draws an index with probability proportional to its odds.
int draw(const std::vector<double>& odds, Random& random) {
  double left = random.uniform() * em::sum(odds);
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

Starts::Starts(const ChainProblem& problem, int n_threads)
    : data_(problem.data()),
      shape_(problem.shape()),
      n_threads_(n_threads),
      total_weight_(data_.whole->total_weight()),
      mean_length_(data_.n_events() / total_weight_) {}

// Noise in each cell adds up along a sequence. This much leaves the first posteriors from soft to
// fairly hard, so that the data, and not the noise, decides the clusters.
double Starts::noise(Random& random) const {
  return std::exp(kNoiseLogRange * random.uniform()) / std::sqrt(1 + mean_length_);
}

// Calls visit(the cell's line, its pooled count, a random stream).
template <class Visit>
void Starts::for_each_cell(Table& counts, std::uint64_t seed, const Visit& visit) const {
  const Table& pooled = data_.whole->totals();
  parallel_ranges(shape_.n_cells, kCellsPerTask, n_threads_, [&](Index begin, Index end) {
    Random random(seed, begin);
    for (Index cell = begin; cell < end; ++cell) visit(counts[cell], pooled[cell][0], random);
  });
}

em::Fit Starts::noisy_copies(Random& random) const {
  const int n = shape_.n_clusters;
  const double scale = noise(random);
  Table counts(shape_);
  for_each_cell(counts, random.bits(), [&](double* line, double pooled, Random& own) {
    for (int k = 0; k < n; ++k) line[k] = 2 * pooled / n * noisy_share(scale, own);
  });
  std::ranges::fill(counts.clusters(), total_weight_ / n);
  return em::Fit(std::move(counts));
}

em::Fit Starts::loosened(Table counts) const {
  const auto sizes = counts.clusters();
  for (double& size : sizes) size += kSizeFloor * total_weight_;
  const double total = em::sum(sizes);
  for (double& size : sizes) size *= total_weight_ / total;
  for_each_cell(counts, 0, [&](double* line, double pooled, Random& /*unused*/) {
    for (int k = 0; k < shape_.n_clusters; ++k) {
      line[k] += kCountFloor * pooled * sizes[k] / total_weight_;
    }
  });
  std::ranges::fill(counts.covariates(), 0.0);  // they start with no effect
  return em::Fit(std::move(counts));
}

em::Fit Starts::shake(const em::Fit& from, Random& random) const {
  Table counts = from.statistics;
  const auto sizes = counts.clusters();
  const double blur = kMostBlur * random.uniform() / total_weight_;
  const double scale = kShakeNoise * noise(random);
  for_each_cell(counts, random.bits(), [&](double* line, double pooled, Random& own) {
    for (int k = 0; k < shape_.n_clusters; ++k) {
      line[k] = (line[k] + blur * pooled * sizes[k]) * 2 * noisy_share(scale, own);
    }
  });
  return loosened(std::move(counts));
}

// Empty clusters go first. Size is otherwise no guide: good fits often have a tiny cluster.
int Starts::choose_dropped(std::span<const double> sizes, Random& random) const {
  std::vector<double> odds;
  for (const double size : sizes) {
    odds.push_back(size < kEmptyShare * total_weight_ ? kOddsOfDroppingEmpty : 1);
  }
  return draw(odds, random);
}

em::Fit Starts::drop_and_split(const em::Fit& from, Random& random) const {
  Table counts = from.statistics;
  const auto sizes = counts.clusters();
  const int dropped = choose_dropped(sizes, random);
  std::vector<double> odds(sizes.begin(), sizes.end());
  odds[dropped] = 0;
  const int split = draw(odds, random);

  const double scale = noise(random);
  for_each_cell(counts, random.bits(), [&](double* line, double /*pooled*/, Random& own) {
    const double whole = line[split];
    line[dropped] = whole * noisy_share(scale, own);
    line[split] = whole - line[dropped];
  });
  sizes[split] /= 2;
  sizes[dropped] = sizes[split];
  return loosened(std::move(counts));
}

// The worst of a few random units, by its loss for each event. Short units are pulled towards no
// loss, or one odd event would win.
Index Starts::badly_fitted_unit(const Table& logs, Random& random) const {
  const auto n_candidates = static_cast<int>(std::exp(kCandidatesLogRange * random.uniform()));
  Index worst = 0;
  double worst_loss = em::kWorst;
  std::vector<double> scores(shape_.n_clusters);
  for (int i = 0; i < n_candidates; ++i) {
    const Index unit = random.below(data_.local->n_units());
    const double n_events = score_unit(*data_.local, unit, logs, scores);
    const double loss = -std::ranges::max(scores) / (n_events + mean_length_);
    if (loss > worst_loss) {
      worst = unit;
      worst_loss = loss;
    }
  }
  return worst;
}

em::Fit Starts::drop_and_seed(const em::Fit& from, const Table& logs, Random& random) const {
  const Index founder = badly_fitted_unit(logs, random);
  Table counts = from.statistics;
  const auto sizes = counts.clusters();
  const int dropped = choose_dropped(sizes, random);
  const double share =
      std::exp(kSeedLogShare - kSeedLogShareRange * random.uniform()) / shape_.n_clusters;
  const double seed_part = kLeastSeedPart + kSeedPartRange * random.uniform();

  sizes[dropped] = share * total_weight_;
  for_each_cell(counts, 0, [&](double* line, double pooled, Random& /*unused*/) {
    line[dropped] = (1 - seed_part) * share * pooled;
  });
  data_.local->matrix().for_each_entry(founder, [&](Code feature, double count) {
    counts[feature][dropped] += seed_part * sizes[dropped] * count;
  });
  return loosened(std::move(counts));
}

ChainMoves::ChainMoves(const ChainProblem& problem, const em::Fit& best,
                       const em::MoveOptions& options, Progress& progress)
    : problem_(problem),
      options_(options),
      progress_(progress),
      starts_(problem, options.n_threads),
      n_sweeps_(std::min(kMostSweeps,
                         static_cast<Index>(options.budget / (kFewestRuns * kPassesPerSweep)))) {
  if (n_sweeps_ < kFewestSweeps || problem.data().has_stand_in() || progress.should_stop()) return;
  if (assign(*problem.data().local, logs_of(best), options.n_threads).certainty > kHardPosterior) {
    annealer_.emplace(problem, options.large_passes, options.n_threads);
  }
}

Table ChainMoves::logs_of(const em::Fit& fit) const {
  return problem_.logs_of(fit.statistics, options_.n_threads);
}

em::Proposal ChainMoves::propose(const em::Fit& from, Random& random) const {
  if (annealer_ && random.uniform() < kChanceOfAnnealing) return annealed(*annealer_, from, random);
  const double kind = random.uniform();
  // Without restarts, their chance goes to shaking.
  if (kind < kUpToRestart && options_.restarts) return {starts_.noisy_copies(random)};
  if (kind < kUpToShake) return {starts_.shake(from, random)};
  if (kind < kUpToSeed) return {starts_.drop_and_seed(from, logs_of(from), random)};
  return {starts_.drop_and_split(from, random)};
}

em::Proposal ChainMoves::annealed(const Annealer& annealer, const em::Fit& from,
                                  Random& random) const {
  const bool split_first = random.uniform() >= kChanceOfNoSplit;
  Table logs = split_first ? logs_of(starts_.drop_and_split(from, random)) : logs_of(from);
  std::vector<Code> clusters = assign(*problem_.data().local, logs, options_.n_threads).clusters;
  logs = {};  // the annealer needs the memory

  const double heat = kLeastHeat + kHeatRange * random.uniform();
  Table counts = annealer.run(std::move(clusters), heat, n_sweeps_, random, progress_);
  return {starts_.loosened(std::move(counts)), kPassesPerSweep * static_cast<double>(n_sweeps_)};
}

}  // namespace trailmix::chains
