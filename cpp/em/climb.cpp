#include "em/climb.hpp"

#include <algorithm>
#include <cmath>

#include "em/kernels.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::em {
namespace {

// A run is given up when this many more cycles at its present pace would not reach its rival.
// Gains shrink about geometrically, so few runs ever gain more than that.
constexpr double kCyclesOfPatience = 10;

// The length of SQUAREM's jump is capped. The cap starts at this factor, grows by it after a
// success at the cap, and shrinks by it after a failure, as its authors advise.
constexpr double kJumpFactor = 4;
constexpr double kLowestCap = 2;  // a length of 1 is plain EM

}  // namespace

Climber::Climber(const Problem& problem, Progress& progress, int n_threads)
    : steps_(problem.steps(n_threads)), progress_(progress), n_threads_(n_threads) {}

Index Climber::climb(Fit& fit, const Stopping& stopping) {
  n_passes_ = 0;
  score(fit, next_);
  if (fit.trace.empty()) fit.trace.push_back(fit.objective);
  const auto has_room_for = [&](Index n_steps) {
    return std::ssize(fit.trace) + n_steps <= stopping.max_steps && !progress_.should_stop();
  };

  double longest_jump = kJumpFactor;
  double last_gain = 0;
  fit.converged = false;
  while (!fit.converged && has_room_for(1)) {
    const double before = fit.objective;
    plain_step(fit);
    if (stopping.accelerate && has_room_for(2)) {
      try_jump(fit, longest_jump);
      plain_step(fit);  // settles the jump
    }
    const double gain = fit.objective - before;
    fit.converged = stopping.tolerance > 0 && gain <= stopping.tolerance * std::abs(fit.objective);

    const bool is_slowing = gain < last_gain;
    if (is_slowing && fit.objective + kCyclesOfPatience * last_gain < stopping.rival) break;
    last_gain = gain;
  }
  return n_passes_;
}

// An M-step from the fit's statistics, and an E-step into `next`, which also scores the fit.
void Climber::score(Fit& fit, Table& next) {
  if (next.empty()) next = Table(fit.statistics.shape());
  const double log_prior = steps_->maximise(fit);
  fit.log_likelihood = steps_->expect(next);
  fit.objective = fit.log_likelihood + log_prior;
  ++n_passes_;
}

void Climber::plain_step(Fit& fit) {
  std::swap(previous_, fit.statistics);
  std::swap(fit.statistics, next_);
  score(fit, next_);
  fit.trace.push_back(fit.objective);
}

// Jumps ahead along the last three iterates. If that loses, next_ is left as it was, so the plain
// step that must follow goes on as if there had been no jump.
void Climber::try_jump(Fit& fit, double& longest_jump) {
  const double before = fit.objective;
  const Table coefficients_before = fit.coefficients;

  const double length = extrapolate(previous_, fit.statistics, next_, longest_jump);
  std::swap(fit.statistics, previous_);
  Table& after_jump = previous_;  // free again
  score(fit, after_jump);

  if (fit.objective >= before) {
    fit.trace.push_back(fit.objective);
    std::swap(next_, after_jump);
    if (length == longest_jump) longest_jump *= kJumpFactor;
  } else {
    fit.coefficients = coefficients_before;
    longest_jump = std::max(kLowestCap, length / kJumpFactor);
  }
}

// SQUAREM (Varadhan and Roland 2008). With r = x1 - x0 and v = x2 - 2 x1 + x0,
//
//   x = x0 + 2 s r + s^2 v,   s = |r| / |v|.
//
// Counts are extrapolated as square roots, which keeps them positive. The result replaces x0, and
// x1 is spoilt. Returns s; 1 gives x2.
double Climber::extrapolate(Table& x0, Table& x1, const Table& x2, double longest_jump) const {
  const SquaremKernels& kernels = squarem_kernels();
  const Index n_counts = std::ssize(x0.cells());
  const Index n_clusters = x0.shape().n_clusters;

  std::vector<SquaredNorms> pieces((n_counts + kPieceSize - 1) / kPieceSize);
  parallel_ranges(n_counts, kPieceSize, n_threads_, [&](Index i, Index end) {
    pieces[i / kPieceSize] = kernels.measure(x0[0] + i, x1[0] + i, x2[0] + i, end - i);
  });
  SquaredNorms norms =
      kernels.measure(x0.clusters().data(), x1.clusters().data(), x2.clusters().data(), n_clusters);
  for (const SquaredNorms& piece : pieces) {
    norms.change += piece.change;
    norms.curvature += piece.curvature;
  }
  const double best_length = std::sqrt(norms.change / (norms.curvature + kTiny));
  const double length = std::clamp(best_length, 1.0, longest_jump);

  parallel_ranges(n_counts, kPieceSize, n_threads_, [&](Index i, Index end) {
    kernels.extrapolate(x0[0] + i, x1[0] + i, x2[0] + i, end - i, length);
  });
  // Sums of covariates have signs, so they have no roots.
  for (std::size_t i = 0; i < x0.covariates().size(); ++i) {
    const double r = x1.covariates()[i] - x0.covariates()[i];
    const double v = x2.covariates()[i] - 2 * x1.covariates()[i] + x0.covariates()[i];
    x0.covariates()[i] += length * (2 * r + length * v);
  }
  // The clusters' sizes must still add up to the data's.
  kernels.extrapolate(x0.clusters().data(), x1.clusters().data(), x2.clusters().data(), n_clusters,
                      length);
  const double scale = sum(x2.clusters()) / sum(x0.clusters());
  for (double& size : x0.clusters()) size *= scale;
  return length;
}

}  // namespace trailmix::em
