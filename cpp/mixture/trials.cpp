#include "mixture/trials.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/parallel.hpp"

namespace trailmix::mixture {
namespace {

constexpr double kSame = 1e-5;               // relative
constexpr double kNiche = 0.04;              // fits nearer than this in shape compete for one place
constexpr double kSharedPassCost = 600'000;  // from here on, threads share each pass
constexpr Index kHeldDoubles = 12'500'000;   // in the pool

double cost_of_pass(const Model& model, const Counts& counts) {
  const Index one_vector = counts.rows().cost() + 6 * model.n_cells() + 1000;
  return static_cast<double>(one_vector * std::max(model.stride(), Index{6})) / 8;
}

}  // namespace

bool same_optimum(double a, double b) { return std::abs(a - b) <= kSame * std::abs(a) + 1e-9; }

Index count_at(double optimum, const std::vector<double>& objectives) {
  return std::ranges::count_if(objectives, [&](double end) { return same_optimum(optimum, end); });
}

Trials::Trials(const Model& model, const Counts& counts, const Settings& settings, Watch& watch)
    : pass_cost(cost_of_pass(model, counts)),
      shares_passes(pass_cost >= kSharedPassCost),
      inner_threads(shares_passes || settings.n_starts == 1 ? settings.n_threads : 1),
      model_(model),
      counts_(counts),
      settings_(settings),
      watch_(watch),
      room_(std::max(Index{1}, kHeldDoubles / model.table_size())),
      ems_(settings.n_threads / inner_threads) {}

Em& Trials::em(int thread) {
  if (!ems_[thread]) ems_[thread] = std::make_unique<Em>(model_, counts_, watch_, inner_threads);
  return *ems_[thread];
}

void Trials::run(Index n, Index round, Stopping stopping, const Start& start) {
  round = std::min(round, room_);
  for (Index first = 0; first < n && (pool.empty() || !watch_.should_stop()); first += round) {
    std::vector<Fit> fits(std::min(round, n - first));
    std::vector<double> costs(fits.size());
    if (settings_.search) {
      stopping.rival = std::ssize(pool) == pool_size_ ? pool.back().objective : kWorst;
    }
    parallel_for(std::ssize(fits), static_cast<int>(ems_.size()), [&](Index i, int thread) {
      if (i > 0 && watch_.should_stop()) return;
      const Index level = settings_.search ? counts_.n_units() : 0;
      Random random(settings_.seed, level, objectives.size() + i);
      fits[i] = start(first + i, random, em(thread), costs[i]);
      costs[i] += static_cast<double>(em(thread).climb(fits[i], stopping));
    });
    for (std::size_t i = 0; i < fits.size(); ++i) {
      passes += costs[i];
      if (costs[i] > 0) admit(std::move(fits[i]));
    }
    watch_.best = pool.front().log_likelihood;
  }
}

// The roots of the clusters' shares, sorted. Fits that differ only in detail agree in this, so a
// pool with one fit of each shape does not fill up with variants of its best.
std::vector<double> Trials::shape_of(const Fit& fit) const {
  const double* sizes = &fit.counts[model_.sizes_at()];
  std::vector<double> shape(sizes, sizes + model_.n_clusters);
  const double total = std::accumulate(shape.begin(), shape.end(), 0.0);
  for (double& size : shape) size = total > 0 ? std::sqrt(size / total) : 0;
  std::ranges::sort(shape);
  return shape;
}

void Trials::admit(Fit fit) {
  if (std::isnan(fit.objective)) fit.objective = kWorst;
  objectives.push_back(fit.objective);
  if (pool.empty() ||
      (fit.objective > pool[0].objective && !same_optimum(fit.objective, pool[0].objective))) {
    last_gain = std::ssize(objectives);
  }
  const auto shape = shape_of(fit);
  const auto is_twin = [&](const Fit& other) {
    return same_optimum(other.objective, fit.objective) ||
           std::ranges::equal(shape, shape_of(other),
                              [](double a, double b) { return std::abs(a - b) < kNiche; });
  };
  for (const Fit& other : pool) {
    if (other.objective >= fit.objective && is_twin(other)) return;
  }
  std::erase_if(pool, is_twin);
  pool.push_back(std::move(fit));
  std::ranges::stable_sort(pool, std::greater{}, &Fit::objective);
  if (std::ssize(pool) > pool_size_) pool.pop_back();
}

}  // namespace trailmix::mixture
