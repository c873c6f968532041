// The data as EM sees it: a weighted sparse row of counts for each distinct unit.
#pragma once

#include <optional>

#include "chains/sparse.hpp"
#include "em/table.hpp"

namespace trailmix::chains {

using em::Table;

// Data that an E-step can be taken on, wherever it lies.
class Data {
 public:
  // Working memory for `expect`, kept between calls.
  struct Scratch {
    Doubles shared;
    std::vector<Doubles> threads;
    Table recoded_logs, recoded_statistics, draws;  // for personal chains
  };

  virtual ~Data() = default;

  // The E-step: from a table of log-parameters, fills a table of expected statistics and returns
  // the log-likelihood. The result does not depend on n_threads.
  virtual double expect(const Table& logs, Table& statistics, Scratch& scratch,
                        int n_threads) const = 0;

  // The statistics of one cluster that holds everything.
  [[nodiscard]] virtual const Table& totals() const = 0;

  // Roughly the nanoseconds of an E-step of up to eight clusters.
  [[nodiscard]] virtual Index cost() const = 0;

  [[nodiscard]] Code n_features() const { return totals().shape().n_features(); }
  [[nodiscard]] double total(Index feature) const { return totals()[feature][0]; }
  [[nodiscard]] double total_weight() const { return totals().clusters()[0]; }
};

// Data in this process.
class Counts : public Data {
 public:
  using Recode = std::function<Entry(Entry)>;
  static constexpr Code kDropped = -1;  // a feature that an entry may be recoded to

  Counts(std::span<const double> weights, const SparseMatrix::Source& source, Code n_features,
         int n_threads);

  double expect(const Table& logs, Table& statistics, Scratch& scratch,
                int n_threads) const override;
  [[nodiscard]] const Table& totals() const override { return totals_; }
  [[nodiscard]] Index cost() const override { return by_unit_.cost(); }

  // A random subset with about `share` of the cost, weighted to stand for the whole. It keeps the
  // cells and drops the covariates.
  [[nodiscard]] Counts sample(double share, Code n_cells, Random random, int n_threads) const;

  // The same units, with each entry replaced. Entries that land on one feature are added up.
  [[nodiscard]] Counts recoded(const Recode& recode, Code n_features, int n_threads) const;

  // Units are known by their slots in the sparse matrix, of which they fill the first.
  [[nodiscard]] Index n_units() const { return n_units_; }
  [[nodiscard]] const SparseMatrix& matrix() const { return by_unit_; }
  [[nodiscard]] const Doubles& weights() const { return weights_; }

 private:
  // A run of units, and the transpose of their counts.
  struct Tile {
    BlockRange units;
    SparseMatrix by_feature;
  };

  void cut_into_tiles(int n_threads);
  double expect_by_tile(Pass pass, double* sums, int n_clusters, Scratch& scratch,
                        int n_threads) const;
  double expect_at_once(Pass pass, double* sums, int n_clusters, Scratch& scratch,
                        int n_threads) const;
  [[nodiscard]] Counts rebuilt(std::span<const Index> slots, std::span<const double> weights,
                               const Recode& recode, Code n_features, int n_threads) const;

  Code n_features_;
  Index n_units_;
  SparseMatrix by_unit_;
  Doubles weights_;
  Table totals_;
  // Where the table is small, tiles keep their posteriors in the cache, and each chunk of tiles
  // sums into a table of its own. Otherwise there is one tile, and threads share each of its two
  // sweeps.
  std::vector<std::optional<Tile>> tiles_;
  Index n_chunks_ = 0;
  std::vector<BlockRange> unit_sweep_, feature_sweep_;
};

}  // namespace trailmix::chains
