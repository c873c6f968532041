// By Louis's identity, the observed information is that of the complete data less the posterior
// covariance of its score. That covariance times a direction is the derivative of the E-step's
// statistics along it, so the matrix over the chains is never formed. Chains are parameterised by
// their logits, and a vector over them is laid out as the cells of a table.
#include "chains/information.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/krylov.hpp"
#include "runtime/vectors.hpp"

namespace trailmix::chains {
namespace {

constexpr double kNudge = 1e-6;       // of a finite difference; balances rounding and curvature
constexpr double kLeastCount = 1e-6;  // a cell with less is taken as fixed at zero
constexpr double kTolerance = 1e-4;   // of the solver, which gives errors to four digits
constexpr Index kMostProducts = 1000;

class Information {
 public:
  Information(const ChainProblem& problem, const Table& logs, int n_threads, Progress& progress)
      : problem_(problem),
        cells_(*problem.data().cells),
        n_clusters_(logs.shape().n_clusters),
        n_threads_(n_threads),
        progress_(progress),
        logs_(logs),
        statistics_(problem.expect(logs, n_threads)),
        chances_(logs.shape()),
        complete_(logs.shape()) {
    for_each_row([&](Code row, int k) {
      double unlisted = 1;
      double total = problem.row_prior().strengths[row];
      for (Code cell = cells_.begin(row) + 1; cell < cells_.end(row); ++cell) {
        chances_[cell][k] = std::exp(logs[cell][k]);
        unlisted -= chances_[cell][k];
        total += statistics_[cell][k];
      }
      chances_[cells_.begin(row)][k] = cells_.lists_every_state(row) ? 0 : std::max(unlisted, 0.0);
      for (Code cell = cells_.begin(row); cell < cells_.end(row); ++cell) {
        complete_[cell][k] = total * chances_[cell][k];
      }
    });
  }

  // The missing information times a direction of the log-parameters.
  [[nodiscard]] Table missing(const Table& direction) {
    progress_.should_stop();
    double largest = kTiny;
    for (const double value : direction.values()) largest = std::max(largest, std::abs(value));
    Table nudged = logs_;
    add_scaled(nudged.values(), kNudge / largest, direction.values());
    Table change(logs_.shape());
    problem_.data().whole->expect(nudged, change, scratch_, n_threads_);
    add_scaled(change.values(), -1, statistics_.values());
    for (double& value : change.values()) value *= largest / kNudge;

    // The score of a logit is the cell's count, less its probability times the row's count.
    for_each_row([&](Code row, int k) {
      double total = 0;
      for (Code cell = cells_.begin(row); cell < cells_.end(row); ++cell) total += change[cell][k];
      for (Code cell = cells_.begin(row); cell < cells_.end(row); ++cell) {
        change[cell][k] -= chances_[cell][k] * total;
      }
    });
    return change;
  }

  // Solves (the chains' own information) x = b, and sets to zero the part of b that is fixed.
  [[nodiscard]] Vector solve_for_chains(Vector& b) {
    Vector scales(b.size());
    for (std::size_t i = 0; i < b.size(); ++i) {
      const double count = complete_.cells()[i];
      if (count > kLeastCount) {
        scales[i] = 1 / count;
      } else {
        b[i] = 0;
      }
    }
    const LinearMap product = [&](const Vector& logits) { return of_chains(logits); };
    return conjugate_gradients(product, b, scales, kTolerance, kMostProducts);
  }

  // How the log-probabilities change with the logits: each row loses its mean.
  [[nodiscard]] Table as_logs(const Vector& logits) const {
    Table direction(logs_.shape());
    std::ranges::copy(logits, direction.cells().begin());
    for_each_row([&](Code row, int k) {
      double mean = 0;
      for (Code cell = cells_.begin(row); cell < cells_.end(row); ++cell) {
        mean += chances_[cell][k] * direction[cell][k];
      }
      for (Code cell = cells_.begin(row); cell < cells_.end(row); ++cell)
        direction[cell][k] -= mean;
    });
    return direction;
  }

 private:
  template <class Visit>
  void for_each_row(const Visit& visit) const {
    for (Code row = 0; row < cells_.n_rows(); ++row) {
      for (int k = 0; k < n_clusters_; ++k) visit(row, k);
    }
  }

  [[nodiscard]] Vector of_chains(const Vector& logits) {
    const Table direction = as_logs(logits);
    const Table lost = missing(direction);
    Vector product(logits.size());
    for (std::size_t i = 0; i < product.size(); ++i) {
      product[i] = complete_.cells()[i] * direction.cells()[i] - lost.cells()[i];
    }
    return product;
  }

  const ChainProblem& problem_;
  const Cells& cells_;
  int n_clusters_;
  int n_threads_;
  Progress& progress_;
  const Table& logs_;
  Table statistics_;
  Table chances_;
  Table complete_;  // the row's count and pseudo-counts, times the cell's probability
  Data::Scratch scratch_;
};

}  // namespace

// With M for the missing information, b for the coefficients, c for the chains and I for the
// chains' own information, the loss is M_bb + M_bc I^-1 M_cb, and the chains' logits follow the
// coefficients by I^-1 M_cb.
LostInformation lost_information(const ChainProblem& problem, const Table& logs, int n_threads,
                                 Progress& progress) {
  const em::Shape shape = problem.shape();
  const int n_free = shape.n_clusters - 1;
  const Index n = Index{shape.n_covariates + 1} * n_free;
  const auto coefficient = [&](Table& table, Index i) -> double& {
    return table[shape.n_cells + i / n_free][1 + i % n_free];
  };

  Information information(problem, logs, n_threads, progress);
  Vector lost(n * n);
  std::vector<Table> responses;
  std::vector<Vector> couplings;  // the rows of M_bc
  for (Index i = 0; i < n; ++i) {
    Table direction(shape);
    coefficient(direction, i) = 1;
    Table change = information.missing(direction);
    couplings.emplace_back(change.cells().begin(), change.cells().end());
    const Vector solved = information.solve_for_chains(couplings.back());
    responses.push_back(information.as_logs(solved));
    for (Index j = 0; j <= i; ++j) {
      lost[i * n + j] = coefficient(change, j) + dot(couplings[j], solved);
      lost[j * n + i] = lost[i * n + j];
    }
  }
  return {std::move(lost), std::move(responses)};
}

}  // namespace trailmix::chains
