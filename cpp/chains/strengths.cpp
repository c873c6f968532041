#include "chains/strengths.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/parallel.hpp"
#include "runtime/vectors.hpp"

namespace trailmix::chains {
namespace {

// A level is the base-2 log of a multiplier. The grid runs from 1/256 to 32,768 times the usual
// strength, which is from hardly any pull to hardly anything else.
constexpr double kLowestLevel = -8;
constexpr double kHighestLevel = kLowestLevel + kGrid - 1;

// The rows' mean level pays this many nats for each level that it lies from its expected value, so
// it moves only as far as the held-out data gives reason to. Small data keeps the usual strengths.
constexpr double kNatsPerLevel = 1;

// The spread of the rows' levels is at least what the grid can resolve.
constexpr double kLeastSpread = 0.5;
constexpr double kMostSpread = 8;

// One user's events in a row come in bursts, so a row's curve overstates its evidence. On
// check-ins, new users were predicted best with each event counted as a tenth to a quarter of one.
constexpr double kWorthOfEvent = 0.2;

// More smoothing blurs the clusters, and the whole data will need less of it than the part that was
// fitted. So each doubling above the usual strength must gain this much on held-out events.
constexpr double kNatsPerEventForBlurring = 0.002;

constexpr double kFinestStep = 0.25;  // of a level; the likelihood is flat on that scale

// Personal strengths have no usual size to multiply. This puts their grid at 1/32 to 262,144
// events.
constexpr double kUsualHabit = 8;

constexpr Index kCurvesPerTask = 64;

using Curve = std::array<double, kGrid>;  // a number for each level of the grid

double level_at(int point) { return kLowestLevel + point; }

// The prior on the rows' mean level.
struct Expected {
  double level;
  double nats_per_level = kNatsPerLevel;

  [[nodiscard]] double log_prior(double mean) const {
    return -nats_per_level * std::abs(mean - level);
  }
};

// Climbs from `x` to a nearby peak within [low, high], in steps that shrink from `step` to
// `finest`.
template <class Score>
double climb(const Score& score, double x, double low, double high, double step, double finest) {
  double best = score(x);
  while (step >= finest) {
    for (const double direction : {step, -step}) {
      const double from = x;
      while (x + direction >= low && x + direction <= high) {
        const double next = score(x + direction);
        if (!(next > best)) break;
        best = next;
        x += direction;
      }
      if (x != from) break;
    }
    step /= 2;
  }
  return x;
}

// A normal distribution of levels, on the grid.
Curve normal(double mean, double spread) {
  Curve chances;
  for (int g = 0; g < kGrid; ++g) {
    const double z = (level_at(g) - mean) / spread;
    chances[g] = std::exp(-z * z / 2);
  }
  const double total = em::sum(chances);
  for (double& chance : chances) chance /= total;
  return chances;
}

// The peak of the sum of the curves and the prior, between grid points by a parabola.
double shared_level(std::span<const Curve> curves, Expected expected) {
  Curve sum;
  for (int g = 0; g < kGrid; ++g) sum[g] = expected.log_prior(level_at(g));
  for (const Curve& curve : curves) {
    for (int g = 0; g < kGrid; ++g) sum[g] += curve[g] - curve[0];
  }
  const auto g = static_cast<int>(std::ranges::max_element(sum) - sum.begin());
  if (g == 0 || g == kGrid - 1) return level_at(g);
  const double slope = (sum[g + 1] - sum[g - 1]) / 2;
  const double curvature = sum[g + 1] - 2 * sum[g] + sum[g - 1];
  return level_at(g) - slope / (curvature - kTiny);
}

// From each row's curve of log-likelihoods to its multiplier.
std::vector<double> multipliers_of(std::span<const Curve> curves, Expected expected, bool by_row) {
  double mean = shared_level(curves, expected);
  std::vector<double> multipliers(curves.size(), std::exp2(mean));
  if (!by_row) return multipliers;

  std::vector<std::size_t> informed;  // the rows whose curves are not flat
  std::vector<Curve> likelihoods;
  for (std::size_t row = 0; row < curves.size(); ++row) {
    const auto [least, most] = std::ranges::minmax(curves[row]);
    if (least == most) continue;
    informed.push_back(row);
    Curve& likelihood = likelihoods.emplace_back();
    for (int g = 0; g < kGrid; ++g)
      likelihood[g] = std::exp(kWorthOfEvent * (curves[row][g] - most));
  }

  // Empirical Bayes: the mean and spread under which the rows' curves are likeliest.
  const auto evidence = [&](double its_mean, double log_spread) {
    const Curve prior = normal(its_mean, std::exp2(log_spread));
    double total = expected.log_prior(its_mean);
    for (const Curve& likelihood : likelihoods) total += std::log(dot(prior, likelihood) + kTiny);
    return total;
  };
  double log_spread = 0;
  for (const double step : {1.0, 0.5}) {
    log_spread = climb([&](double x) { return evidence(mean, x); }, log_spread,
                       std::log2(kLeastSpread), std::log2(kMostSpread), step, step);
    mean = climb([&](double x) { return evidence(x, log_spread); }, mean, kLowestLevel,
                 kHighestLevel, step, kFinestStep);
  }

  const Curve prior = normal(mean, std::exp2(log_spread));
  Curve prior_times_level;
  for (int g = 0; g < kGrid; ++g) prior_times_level[g] = prior[g] * level_at(g);
  std::ranges::fill(multipliers, std::exp2(mean));
  for (std::size_t i = 0; i < informed.size(); ++i) {
    const double posterior_mean =
        dot(prior_times_level, likelihoods[i]) / (dot(prior, likelihoods[i]) + kTiny);
    multipliers[informed[i]] = std::exp2(posterior_mean);
  }
  return multipliers;
}

// The curves of one tier of contexts.
class RowCurves {
 public:
  RowCurves(const Contexts& contexts, int tier)
      : first_row_(contexts.first_row(tier)), curves_(contexts.first_row(tier + 1) - first_row_) {}

  // Adds the log-likelihood of held-out counts. The tables count every context.
  void add(const RowPrior& usual, const Table& counts, const Table& held_out, int n_threads) {
    Curve grid;
    for (int g = 0; g < kGrid; ++g) grid[g] = std::exp2(level_at(g));
    parallel_ranges(std::ssize(curves_), kCurvesPerTask, n_threads, [&](Index i, Index end) {
      for (; i < end; ++i) {
        const RowRange row{usual.row_offsets.data(), usual.strengths.data(), usual.targets.data(),
                           first_row_ + i, first_row_ + i + 1};
        maximise_kernels().curve(row, counts[0], held_out[0], counts.shape().n_clusters,
                                 grid.data(), curves_[i].data());
      }
    });
  }

  // Sets these rows' entries of `multipliers`.
  void choose(Expected expected, bool by_row, std::vector<double>& multipliers) const {
    std::ranges::copy(multipliers_of(curves_, expected, by_row), multipliers.begin() + first_row_);
  }

 private:
  Code first_row_;
  std::vector<Curve> curves_;
};

}  // namespace

std::vector<double> learn_back_off(const std::shared_ptr<const Contexts>& contexts,
                                   std::span<const Split> splits, bool by_row, int n_threads) {
  std::vector<double> multipliers(contexts->n_rows(), 1.0);
  // A row backs off to a shorter one, so those are settled first.
  for (int tier = 0; tier < contexts->n_tiers(); ++tier) {
    RowCurves curves(*contexts, tier);
    for (const auto& [fitted, held_out] : splits) {
      require(fitted.shape().n_clusters == 1 && held_out.shape().n_clusters == 1,
              "the pooled chain has one cluster");
      const Prior prior(contexts, fitted, multipliers, multipliers);
      curves.add(prior.usual_back_off(), contexts->in_every_context(fitted),
                 contexts->in_every_context(held_out), n_threads);
    }
    curves.choose({.level = 0}, by_row, multipliers);
  }
  return multipliers;
}

std::vector<double> learn_smoothing(const ChainProblem& problem, const Table& statistics,
                                    const Data& held_out, bool by_row, int n_threads) {
  const Contexts& contexts = problem.prior().contexts();
  const RowPrior& usual = problem.prior().usual_smoothing();
  const em::Shape shape{statistics.shape().n_clusters, statistics.shape().n_cells};
  require(held_out.n_features() == shape.n_cells, "the held-out counts are of other cells");

  // The held-out units' memberships change with the strength, and EM would follow that too slowly.
  // So one level for all rows is found by their actual likelihood.
  RowPrior rows = problem.row_prior();
  Table logs(shape);
  std::ranges::copy(problem.logs_of(statistics, n_threads).clusters(), logs.clusters().begin());
  Table held_statistics(shape);
  Data::Scratch scratch;
  const auto score = [&](double level) {
    for (std::size_t row = 0; row < rows.strengths.size(); ++row) {
      rows.strengths[row] = std::exp2(level) * usual.strengths[contexts.observed_rows()[row]];
    }
    rows.maximise(statistics, logs, n_threads);
    return held_out.expect(logs, held_statistics, scratch, n_threads);
  };
  double n_events = 0;
  for (Code cell = 0; cell < shape.n_cells; ++cell) n_events += held_out.total(cell);
  const double blurring = shape.n_clusters > 1 ? kNatsPerEventForBlurring * n_events : 0;
  const auto penalised = [&](double level) {
    return score(level) + Expected{.level = 0}.log_prior(level) - blurring * std::max(level, 0.0);
  };
  const double level = climb(penalised, 0, kLowestLevel, kHighestLevel, /*step=*/2, /*finest=*/1);
  score(level);

  // Then each row has its say, given the memberships at that level.
  const Table counts = contexts.in_every_context(statistics);
  const Table held_counts = contexts.in_every_context(held_statistics);
  std::vector<double> multipliers(contexts.n_rows());
  for (int tier = 0; tier < contexts.n_tiers(); ++tier) {
    RowCurves curves(contexts, tier);
    curves.add(usual, counts, held_counts, n_threads);
    curves.choose({level, kNatsPerLevel + blurring}, by_row, multipliers);
  }
  return multipliers;
}

std::vector<double> learn_habits(const Contexts& contexts, const Table& logs,
                                 const Repeats& held_out, std::span<const double> present,
                                 bool by_row, int n_threads) {
  const std::vector<Code>& rows = contexts.observed_rows();
  require(held_out.n_rows() == std::ssize(rows), "the held-out counts are of other cells");
  Table statistics(logs.shape());
  Data::Scratch scratch;
  held_out.expect(logs, present, statistics, scratch, n_threads);

  std::vector<Curve> curves(contexts.n_rows());
  parallel_for(kGrid, n_threads, [&](Index g, int /*thread*/) {
    const double strength = kUsualHabit * std::exp2(level_at(static_cast<int>(g)));
    const std::vector<double> all_alike(rows.size(), strength);
    const auto scores = held_out.score_rows(logs, scratch.recoded_statistics, all_alike, 1);
    for (std::size_t row = 0; row < rows.size(); ++row) curves[rows[row]][g] = scores[row];
  });
  // Habits must be shown: where no unit repeats a row, they are taken to be weak.
  std::vector<double> strengths = multipliers_of(curves, {.level = kHighestLevel / 2}, by_row);
  for (double& strength : strengths) strength *= kUsualHabit;
  return strengths;
}

}  // namespace trailmix::chains
