#include "mixture/logit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace trailmix::mixture {
namespace {

// With few distinct covariate rows the M-step is solved exactly. With many it only climbs, which
// has the same fixed points (generalised EM) and keeps it no dearer than the E-step.
constexpr Index kStepBudget = 400'000;
constexpr Index kMaxSteps = 60;
constexpr int kMaxHalvings = 30;
constexpr double kLongestStep = 8;

double dot(const Table& a, const Table& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void add_scaled(Table& a, double scale, const Table& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += scale * b[i];
}

// What one step of L-BFGS learnt: the move, and the fall in the gradient along it.
struct Secant {
  Table move, fall;
  double curvature;
};

// The two-loop recursion, from a diagonal guess at the inverse Hessian.
Table ascent_direction(Table direction, const std::vector<Secant>& history, const Table& guess) {
  std::vector<double> shares(history.size());
  for (Index i = std::ssize(history) - 1; i >= 0; --i) {
    shares[i] = dot(history[i].move, direction) / history[i].curvature;
    add_scaled(direction, -shares[i], history[i].fall);
  }
  for (std::size_t i = 0; i < direction.size(); ++i) direction[i] *= guess[i];
  for (Index i = 0; i < std::ssize(history); ++i) {
    const double back = dot(history[i].fall, direction) / history[i].curvature;
    add_scaled(direction, shares[i] - back, history[i].move);
  }
  return direction;
}

}  // namespace

Logit::Logit(const Counts& covariates, double ridge, int n_clusters, int n_threads)
    : covariates_(covariates),
      ridge_(ridge),
      n_clusters_(n_clusters),
      n_threads_(n_threads),
      stride_(padded_width(n_clusters)),
      n_slopes_(covariates.n_lines() * stride_) {}

void Logit::evaluate(Point& point) {
  point.expected.resize(point.coefficients.size());
  point.normaliser = covariates_.expect(point.coefficients.data(), point.expected.data(),
                                        n_clusters_, scratch_, n_threads_);
}

double Logit::penalty(const Table& coefficients) const {
  const auto* slopes = coefficients.data();
  return -ridge_ / 2 * std::inner_product(slopes, slopes + n_slopes_, slopes, 0.0);
}

Table Logit::gradient(const double* sums, const Point& point) const {
  Table slope(point.coefficients.size());
  for (Index i = 0; i < n_slopes_ + stride_; ++i) {
    slope[i] = sums[i] - point.expected[i] - (i < n_slopes_ ? ridge_ * point.coefficients[i] : 0);
  }
  return slope;
}

double Logit::maximise(const double* sums, Table& coefficients) {
  if (coefficients != current_.coefficients) {
    current_.coefficients = coefficients;
    evaluate(current_);
  }
  const auto value = [&](const Point& point) {
    const auto* b = point.coefficients.data();
    return std::inner_product(b, b + n_slopes_ + stride_, sums, 0.0) - point.normaliser +
           penalty(point.coefficients);
  };

  // For whitened covariates, a cluster's block of the Hessian is about its size times the identity.
  const double total = std::accumulate(sums + n_slopes_, sums + n_slopes_ + stride_, 0.0);
  Table guess(coefficients.size());
  for (Index i = 0; i < std::ssize(guess); ++i) {
    const Index size = n_slopes_ + i % stride_;
    guess[i] = 1 / (std::max(sums[size], current_.expected[size]) + 1e-9 * total +
                    (i < n_slopes_ ? ridge_ : 0));
  }

  std::vector<Secant> history;
  Table slope = gradient(sums, current_);
  Point trial;
  const Index cost = covariates_.rows().cost() + 1;
  for (Index steps = std::clamp(kStepBudget / cost, Index{1}, kMaxSteps); steps > 0; --steps) {
    const Table direction = ascent_direction(slope, history, guess);
    if (!(dot(direction, slope) > 1e-24 * total)) break;
    double length = std::min(1.0, kLongestStep / std::sqrt(dot(direction, direction)));
    Table next_slope;
    bool better = false;
    for (int halving = 0; halving < kMaxHalvings && !better; ++halving, length /= 2) {
      trial.coefficients = current_.coefficients;
      add_scaled(trial.coefficients, length, direction);
      evaluate(trial);
      next_slope = gradient(sums, trial);
      // The function is concave, so a slope that still rises proves a gain too small to see.
      better = dot(next_slope, direction) >= 0 || value(trial) > value(current_);
    }
    if (!better) break;
    Secant secant{trial.coefficients, slope, 0};
    add_scaled(secant.move, -1, current_.coefficients);
    add_scaled(secant.fall, -1, next_slope);
    secant.curvature = dot(secant.move, secant.fall);
    if (secant.curvature > 0) history.push_back(std::move(secant));
    std::swap(current_, trial);
    slope = std::move(next_slope);
  }
  coefficients = current_.coefficients;
  return current_.normaliser;
}

}  // namespace trailmix::mixture
