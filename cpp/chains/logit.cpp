#include "chains/logit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/vectors.hpp"

namespace trailmix::chains {
namespace {

// With few distinct covariate rows the M-step is solved exactly. With many it only climbs, which
// has the same fixed points (generalised EM) and keeps it no dearer than the E-step.
constexpr Index kStepBudget = 400'000;  // nanoseconds
constexpr Index kMaxSteps = 60;         // L-BFGS has reached rounding error long before
constexpr int kMaxHalvings = 30;        // of a step that does not gain
constexpr double kLongestStep = 8;      // in log odds; a separating covariate has no optimum
constexpr double kNoGain = 1e-24;       // for each unit; the square of a gradient's rounding error
constexpr double kLeastSize = 1e-9;     // of the data; keeps an empty cluster's steps finite

// What one step of L-BFGS learnt: the move, and the fall in the gradient along it.
struct Secant {
  Doubles move, fall;
  double curvature;
};

// The two-loop recursion, from a diagonal guess at the inverse Hessian.
Doubles ascent_direction(Doubles direction, const std::vector<Secant>& history,
                         const Doubles& guess) {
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

Logit::Logit(const Counts& covariates, double slope_precision, int n_threads)
    : covariates_(covariates), slope_precision_(slope_precision), n_threads_(n_threads) {}

void Logit::evaluate(Point& point) {
  if (point.expected.empty()) point.expected = Table(point.coefficients.shape());
  point.normaliser = covariates_.expect(point.coefficients, point.expected, scratch_, n_threads_);
}

double Logit::log_prior(const Table& coefficients) const {
  const auto slopes = coefficients.covariates();
  return -slope_precision_ / 2 *
         std::inner_product(slopes.begin(), slopes.end(), slopes.begin(), 0.0);
}

// The members' sums, less those that the logit expects, less the pull of the prior.
Doubles Logit::gradient(const Table& observed, const Point& point) const {
  Doubles result = observed.values();
  add_scaled(result, -1, point.expected.values());
  const auto slopes = point.coefficients.covariates();
  for (std::size_t i = 0; i < slopes.size(); ++i) result[i] -= slope_precision_ * slopes[i];
  return result;
}

// For whitened covariates, a cluster's block of the Hessian is about its size times the identity.
Doubles Logit::inverse_hessian_guess(const Table& observed) const {
  const em::Shape shape = observed.shape();
  const double least_size = kLeastSize * em::sum(observed.clusters());
  Table guess(shape);
  for (int k = 0; k < shape.n_clusters; ++k) {
    const double size =
        std::max(observed.clusters()[k], current_.expected.clusters()[k]) + least_size;
    for (Code j = 0; j < shape.n_covariates; ++j) guess[j][k] = 1 / (size + slope_precision_);
    guess.clusters()[k] = 1 / size;
  }
  return std::move(guess.values());
}

double Logit::maximise(const Table& statistics, Table& coefficients) {
  Table observed(coefficients.shape());
  std::ranges::copy(statistics.covariates(), observed.covariates().begin());
  std::ranges::copy(statistics.clusters(), observed.clusters().begin());
  const auto value = [&](const Point& point) {
    return dot(point.coefficients.values(), observed.values()) - point.normaliser +
           log_prior(point.coefficients);
  };

  if (coefficients.values() != current_.coefficients.values()) {
    current_.coefficients = coefficients;
    evaluate(current_);
  }
  const Doubles guess = inverse_hessian_guess(observed);
  const double no_gain = kNoGain * em::sum(observed.clusters());
  const Index n_steps = std::clamp(kStepBudget / (covariates_.cost() + 1), Index{1}, kMaxSteps);
  std::vector<Secant> history;
  Doubles rise = gradient(observed, current_);
  Point trial;
  for (Index step = 0; step < n_steps; ++step) {
    const Doubles direction = ascent_direction(rise, history, guess);
    if (!(dot(direction, rise) > no_gain)) break;

    double length = std::min(1.0, kLongestStep / std::sqrt(dot(direction, direction)));
    Doubles next_rise;
    bool better = false;
    for (int halving = 0; halving < kMaxHalvings && !better; ++halving, length /= 2) {
      trial.coefficients = current_.coefficients;
      add_scaled(trial.coefficients.values(), length, direction);
      evaluate(trial);
      next_rise = gradient(observed, trial);
      // The function is concave, so a gradient that still rises proves a gain too small to see.
      better = dot(next_rise, direction) >= 0 || value(trial) > value(current_);
    }
    if (!better) break;

    Secant secant{trial.coefficients.values(), rise, 0};
    add_scaled(secant.move, -1, current_.coefficients.values());
    add_scaled(secant.fall, -1, next_rise);
    secant.curvature = dot(secant.move, secant.fall);
    if (secant.curvature > 0) history.push_back(std::move(secant));
    std::swap(current_, trial);
    rise = std::move(next_rise);
  }
  coefficients = current_.coefficients;
  return current_.normaliser;
}

}  // namespace trailmix::chains
