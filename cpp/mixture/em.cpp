#include "mixture/em.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/parallel.hpp"

namespace trailmix::mixture {
namespace {

constexpr Index kPieceSize = 1 << 15;  // doubles of a table in one task

// A run is given up when this many more cycles at its present pace would not reach its rival.
constexpr double kPatience = 10;

}  // namespace

Em::Em(const Model& model, Expect expect, Watch& watch, int n_threads)
    : model_(model),
      expect_(std::move(expect)),
      watch_(watch),
      n_threads_(n_threads),
      row_pieces_{0},
      logs_(model.table_size()),
      next_(model.table_size()) {
  const Index n_rows = std::ssize(model.strengths);
  for (Index row = 1; row <= n_rows; ++row) {
    const Index cells = model.row_offsets[row] - model.row_offsets[row_pieces_.back()];
    if (cells * model.stride() >= kPieceSize || row == n_rows) row_pieces_.push_back(row);
  }
  if (model.covariates != nullptr) {
    logit_.emplace(*model.covariates, model.ridge, model.n_clusters, n_threads);
  }
  best_penalty_ = maximise_chains(next_);  // with no counts, every row is at the prior's peak
}

Em::Em(const Model& model, const Counts& counts, Watch& watch, int n_threads)
    : Em(
          model,
          [&counts, k = model.n_clusters, n_threads, scratch = Counts::Scratch{}](
              const double* table, double* sums) mutable {
            return counts.expect(table, sums, k, scratch, n_threads);
          },
          watch, n_threads) {}

double Em::maximise_chains(const Table& counts) {
  std::vector<double> penalties(row_pieces_.size() - 1);
  parallel_for(std::ssize(penalties), n_threads_, [&](Index piece, int /*thread*/) {
    const RowRange rows{model_.row_offsets.data(), model_.strengths.data(), model_.targets.data(),
                        row_pieces_[piece], row_pieces_[piece + 1]};
    penalties[piece] =
        update_kernels().maximise(rows, counts.data(), logs_.data(), model_.n_clusters);
  });
  return std::accumulate(penalties.begin(), penalties.end(), 0.0);
}

void Em::set_log_weights(const Table& counts) {
  const double* sizes = &counts[model_.sizes_at()];
  const double total = std::accumulate(sizes, sizes + model_.n_clusters, 0.0);
  for (int k = 0; k < model_.n_clusters; ++k) {
    logs_[model_.sizes_at() + k] = sizes[k] > 0 ? std::log(sizes[k] / total) : kLogZero;
  }
}

const Table& Em::logs(const Fit& fit) {
  maximise_chains(fit.counts);
  set_log_weights(fit.counts);
  return logs_;
}

// An M-step from the fit's counts, then an E-step into `next`, which also scores the fit.
void Em::step(Fit& fit, Table& next) {
  double penalty = maximise_chains(fit.counts) - best_penalty_;
  double normaliser = 0;
  set_log_weights(fit.counts);
  if (logit_) {
    const Index first = model_.n_cells() * model_.stride();
    if (fit.coefficients.empty()) {  // no slopes, and intercepts that give the clusters' sizes
      fit.coefficients.resize(model_.table_size() - first);
      for (Index i = model_.sizes_at(); i < model_.sizes_at() + model_.n_clusters; ++i) {
        fit.coefficients[i - first] = std::max(logs_[i], -30.0);
      }
    }
    normaliser = logit_->maximise(&fit.counts[first], fit.coefficients);
    penalty += logit_->penalty(fit.coefficients);
    std::ranges::copy(fit.coefficients, logs_.begin() + first);
  }
  next.resize(model_.table_size());
  fit.log_likelihood = expect_(logs_.data(), next.data()) - normaliser;
  fit.objective = fit.log_likelihood + penalty;
}

// SQUAREM (Varadhan and Roland 2008) from three successive iterates, into x0. Spoils x1. Returns
// the step length, where 1 gives x2.
double Em::extrapolate(Table& x0, Table& x1, const Table& x2, double longest) const {
  const UpdateKernels& kernels = update_kernels();
  const Index n = model_.n_cells() * model_.stride();
  std::vector<StepLengths> parts((n + kPieceSize - 1) / kPieceSize);
  parallel_ranges(n, kPieceSize, n_threads_, [&](Index i, Index end) {
    parts[i / kPieceSize] = kernels.measure(&x0[i], &x1[i], &x2[i], end - i);
  });
  const Index sizes = model_.sizes_at();
  StepLengths lengths = kernels.measure(&x0[sizes], &x1[sizes], &x2[sizes], model_.n_clusters);
  for (const StepLengths& part : parts) {
    lengths.first += part.first;
    lengths.curvature += part.curvature;
  }
  const double step =
      std::clamp(std::sqrt(lengths.first / (lengths.curvature + 1e-300)), 1.0, longest);

  parallel_ranges(n, kPieceSize, n_threads_, [&](Index i, Index end) {
    kernels.extrapolate(&x0[i], &x1[i], &x2[i], end - i, step);
  });
  for (Index i = n; i < sizes; ++i) {  // sums of covariates have signs, so no roots
    x0[i] += step * (2 * (x1[i] - x0[i]) + step * (x2[i] - 2 * x1[i] + x0[i]));
  }
  kernels.extrapolate(&x0[sizes], &x1[sizes], &x2[sizes], model_.n_clusters, step);
  const auto total = [&](const Table& x) {
    return std::accumulate(&x[sizes], &x[sizes + model_.n_clusters], 0.0);
  };
  const double scale = total(x2) / total(x0);
  for (int k = 0; k < model_.n_clusters; ++k) x0[sizes + k] *= scale;
  return step;
}

Index Em::climb(Fit& fit, const Stopping& stopping) {
  // Between steps, `fit` is scored and next_ holds its E-step.
  Index passes = 1;
  step(fit, next_);
  if (fit.trace.empty()) fit.trace.push_back(fit.objective);
  const auto plain_step = [&] {
    std::swap(spare_, fit.counts);  // the iterate before, for SQUAREM
    std::swap(fit.counts, next_);
    step(fit, next_);
    fit.trace.push_back(fit.objective);
    ++passes;
  };

  double longest = 4;
  double last_gain = 0;
  fit.converged = false;
  while (!fit.converged && std::ssize(fit.trace) < stopping.max_steps && !watch_.should_stop()) {
    const double before = fit.objective;
    plain_step();
    if (stopping.accelerate && std::ssize(fit.trace) + 2 <= stopping.max_steps &&
        !watch_.should_stop()) {
      const double plain = fit.objective;
      const Table coefficients = fit.coefficients;
      const double length = extrapolate(spare_, fit.counts, next_, longest);
      std::swap(fit.counts, spare_);
      step(fit, spare_);
      ++passes;
      if (fit.objective >= plain) {
        fit.trace.push_back(fit.objective);
        std::swap(next_, spare_);
        if (length == longest) longest *= 4;
      } else {
        fit.coefficients = coefficients;
        longest = std::max(2.0, length / 4);
      }
      plain_step();
    }
    const double gain = fit.objective - before;
    fit.converged = stopping.tolerance > 0 && gain <= stopping.tolerance * std::abs(fit.objective);
    if (gain < last_gain && fit.objective + kPatience * last_gain < stopping.rival) break;
    last_gain = gain;
  }
  return passes;
}

}  // namespace trailmix::mixture
