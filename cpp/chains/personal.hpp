// Personal chains: each unit has a chain of its own, drawn around its cluster's.
//
// Row r of the unit's chain is Dirichlet(A), where A = strength_r * theta_kr. With that summed out,
// a unit with counts x has the likelihood
//
//   product over rows of  [product over cells of A (A + 1) ... (A + x - 1)]
//                       / [s (s + 1) ... (s + row's x - 1)],   s = the row's strength.
//
// This is Polya's urn: each event either copies one of the unit's earlier ones, or is a fresh
// *draw* from the cluster's chain. EM treats the draws as hidden, so the statistics are expected
// draws where a plain fit has expected counts, and the M-step is the same.
#pragma once

#include <memory>

#include "chains/cells.hpp"
#include "chains/counts.hpp"

namespace trailmix::chains {

// Counts, recoded so that the usual kernels can score them. Each distinct (cell, count) is a
// feature that a unit has or lacks. The features are the cells for a count of one, then the
// repeats, and then the covariates.
class Repeats {
 public:
  Repeats(const Cells& cells, const Counts& counts, int n_threads);

  [[nodiscard]] Code n_rows() const { return static_cast<Code>(n_further_cells_.size()); }
  [[nodiscard]] Index cost() const;

  // The E-step without the rows' terms, which are the same for all clusters. It leaves the
  // statistics of the recoded features in `scratch`.
  double expect(const Table& logs, std::span<const double> strengths, Table& statistics,
                Data::Scratch& scratch, int n_threads) const;

  // Each row's term of the log-likelihood.
  [[nodiscard]] std::vector<double> row_terms(std::span<const double> strengths) const;

  // Each row's part of the log-likelihood that depends on its strength, given the memberships
  // behind `recoded_statistics`.
  [[nodiscard]] std::vector<double> score_rows(const Table& logs, const Table& recoded_statistics,
                                               std::span<const double> strengths,
                                               int n_threads) const;

  // The units that use each cell at all, which is the fewest draws that there can be.
  [[nodiscard]] Table fewest_draws() const;

  // Each unit's expected draws under one chain. A plain mixture of these is the personal mixture to
  // first order around that chain, so it is a cheap place to search.
  [[nodiscard]] Counts draws(const Table& logs, std::span<const double> strengths,
                             int n_threads) const;

 private:
  // Fills a line of `products` and of `draws` for each repeat; see PersonalKernels::repeats.
  void tabulate(const Table& logs, std::span<const double> strengths, double* products,
                double* draws, int n_threads) const;
  [[nodiscard]] const Counts& recoded() const { return *recoded_; }
  [[nodiscard]] Code n_repeats() const { return static_cast<Code>(repeats_.size()); }
  [[nodiscard]] em::Shape recoded_shape(int n_clusters) const {
    return {n_clusters, n_cells_ + n_repeats(), n_covariates_};
  }

  Code n_cells_;
  Code n_covariates_;
  std::vector<Repeat> repeats_;
  std::unique_ptr<const Counts> recoded_;
  // For the rows' terms: each distinct (row, count above one) and the weight of its units, and by
  // row the weight of the cells that units use beyond their first.
  std::vector<Repeat> row_totals_;
  std::vector<double> row_total_weights_;
  std::vector<double> n_further_cells_;
};

// Data under personal chains of given strengths, one for each row of its cells.
class PersonalCounts : public Data {
 public:
  PersonalCounts(std::shared_ptr<const Repeats> repeats, std::vector<double> strengths);

  double expect(const Table& logs, Table& statistics, Scratch& scratch,
                int n_threads) const override;
  [[nodiscard]] const Table& totals() const override { return totals_; }
  [[nodiscard]] Index cost() const override { return repeats_->cost(); }

 private:
  std::shared_ptr<const Repeats> repeats_;
  std::vector<double> strengths_;
  double row_terms_;
  Table totals_;
};

}  // namespace trailmix::chains
