// The data as EM sees it: a weighted sparse row of counts for each distinct unit.
#pragma once

#include <optional>

#include "mixture/sparse.hpp"

namespace trailmix::mixture {

using Table = AlignedVector<double>;

// Tables for n lines have two more: the clusters' log prior (or, in sums, their sizes), and one
// that padding points at, which must be zero in a table of logs.
inline constexpr Code kExtraLines = 2;

class Counts {
 public:
  // Working memory for `expect`, kept between calls.
  struct Scratch {
    Table shared;
    std::vector<Table> threads;
  };

  Counts(std::span<const double> weights, const SparseRows::Source& source, Code n_lines,
         int n_threads);

  // The E-step: fills `sums` with expected counts and returns the log-likelihood. Both tables have
  // n_lines() + kExtraLines lines. The result does not depend on n_threads.
  double expect(const double* table, double* sums, int n_clusters, Scratch& scratch,
                int n_threads) const;

  // Each line's weighted total, and then the total weight.
  [[nodiscard]] std::vector<double> pooled(int n_threads) const;

  // A random subset with about `share` of the cost, weighted to stand for the whole. It keeps the
  // first n_lines lines.
  [[nodiscard]] Counts sample(double share, Code n_lines, Random random, int n_threads) const;

  [[nodiscard]] Code n_lines() const { return n_lines_; }
  [[nodiscard]] Index n_units() const { return n_units_; }  // they fill the first slots
  [[nodiscard]] const SparseRows& rows() const { return by_unit_; }
  [[nodiscard]] const Table& weights() const { return weights_; }  // by slot

 private:
  // A run of units, and their entries by line.
  struct Tile {
    BlockRange units;
    SparseRows by_line;
  };

  double expect_by_tile(Pass pass, double* sums, int n_clusters, Scratch& scratch,
                        int n_threads) const;
  double expect_at_once(Pass pass, double* sums, int n_clusters, Scratch& scratch,
                        int n_threads) const;

  Code n_lines_;
  Index n_units_;
  SparseRows by_unit_;
  Table weights_;
  // Where the table is small, tiles keep their posteriors in the cache, and each chunk of tiles
  // sums into a table of its own. Otherwise there is one tile, and threads share each of its two
  // sweeps.
  std::vector<std::optional<Tile>> tiles_;
  Index n_chunks_ = 0;
  std::vector<BlockRange> unit_sweep_, line_sweep_;
};

}  // namespace trailmix::mixture
