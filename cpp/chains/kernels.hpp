// What is compiled once per instruction set.
//
// Kernels take tables (see em/table.hpp) as bare pointers. A line is K doubles, one a cluster, and
// lines are padded_width(K) apart.
#pragma once

#include "chains/keys.hpp"
#include "simd/aligned.hpp"
#include "simd/dispatch.hpp"

namespace trailmix::chains {

// Stands for log 0. It is finite, so that a sequence that no cluster can produce still has a
// posterior: among the clusters to which the fewest of its events are impossible.
inline constexpr double kLogZero = -1e12;

inline constexpr Index kBlock = 8;   // rows of a sparse matrix that are stored interleaved
inline constexpr Index kBatch = 64;  // rows whose softmax is taken together

// Entry j of row r of the block is at kBlock * j + r. Only the first `n_counted` entries of each
// row have their counts stored; the rest have a count of one.
struct Block {
  Index first_column;
  Index first_count;
  Code n_counted;
  Code n_entries;
};

struct BlockRange {
  const Block* blocks;
  const std::uint32_t* columns;
  const double* counts;
  Index begin;
  Index end;
};

struct Pass {
  const double* weights;      // by row
  const double* table;        // log-probabilities
  const double* log_weights;  // one line, added to every row's scores
  double* posteriors;         // out: a line for each row of the range, times the row's weight
  double* sizes;              // one line that they are all added to
  double* scratch;            // kBatch lines
};

struct PassKernels {
  // The posteriors. Returns the weighted log-likelihood.
  double (*expect)(BlockRange rows, Pass pass, int n_clusters);
  // Row r times the table goes to line `out_lines[r]` of `out`, or is added to it.
  void (*multiply)(BlockRange rows, const double* table, const Code* out_lines, double* out,
                   bool add, int n_clusters);
  // Rows of log-scores, a line each, become posteriors, n_clusters apart; `totals` gets their logs'
  // normalisers. At most kBatch rows; `scores` and `scratch` hold kBatch lines.
  void (*softmax)(const double* scores, Index n, int n_clusters, double* scratch,
                  double* posteriors, double* totals);
};
TRAILMIX_KERNELS(PassKernels, pass_kernels)

// Row r holds cells offsets[r] up to offsets[r + 1], and has strengths[r] pseudo-counts, shared out
// by `targets`.
struct RowRange {
  const Index* offsets;
  const double* strengths;
  const double* targets;
  Index begin;
  Index end;
};

inline constexpr int kGrid = 24;  // strengths that are tried for a row; whole vectors of any width

struct MaximiseKernels {
  // The M-step: expected counts to log-probabilities. Returns the sum of pseudo-counts times them.
  double (*logs)(RowRange rows, const double* counts, double* table, int n_clusters);
  // The same, to probabilities. Returns zero.
  double (*probabilities)(RowRange rows, const double* counts, double* table, int n_clusters);
  // Adds to `curve` the log-likelihood of `held_out` under the M-step of `counts`, with the rows'
  // strengths times each of the kGrid `multipliers`.
  void (*curve)(RowRange rows, const double* counts, const double* held_out, int n_clusters,
                const double* multipliers, double* curve);
};
TRAILMIX_KERNELS(MaximiseKernels, maximise_kernels)

// Some unit passes through this cell `count` times, which is more than once.
struct Repeat {
  Code cell;
  Code row;
  double count;
};

// In a personal chain, A is a row's strength times a cell's probability; see personal.hpp.
struct PersonalKernels {
  // For repeat i, line i of `logs` gets log (A + 1) (A + 2) ... (A + count - 1), and line i of
  // `draws` gets 1 + A / (A + 1) + ... + A / (A + count - 1). `table` holds log-probabilities.
  void (*repeats)(const Repeat* repeats, Index n, const double* table, const double* strengths,
                  int n_clusters, double* logs, double* draws);
  // Adds log((A + cell_count) / (strength + row_count)) to a line, from a line of
  // log-probabilities.
  void (*add_event)(const double* logs, double strength, double cell_count, double row_count,
                    int n_clusters, double* line);
};
TRAILMIX_KERNELS(PersonalKernels, personal_kernels)

// A fitted model's cells. A row's kOther cell holds its back-off weight.
struct CellTable {
  StateSpace space;
  KeyFinder find;
  const double* logs;
  int n_clusters;
};

struct ForwardKernels {
  // Adds to line i of `scores` the log-likelihood of sequence i under each chain.
  void (*add_sequences)(const CellTable& cells, const Events* sequences, Index n, bool whole,
                        double* scores);
  // Adds to line i of `scores` the log-probability of cell i under each chain.
  void (*add_cells)(const CellTable& cells, const Key* keys, Index n, double* scores);
  // `out` is `weights` times a table of n_clusters x n_states, scaled to sum to one.
  void (*mix)(const double* table, const double* weights, int n_clusters, Index n_states,
              double* out);
  // out[j] += sum over r of weights[r] * rows[r][j], for j from `begin` up to `end`.
  void (*add_rows)(const double* const* rows, const double* weights, int n_rows, Index begin,
                   Index end, double* out);
};
TRAILMIX_KERNELS(ForwardKernels, forward_kernels)

// A unit adds `amount` to a line of the annealer's table, whose n log n counts with `sign` in the
// profile likelihood.
struct Term {
  double amount;
  Code line;
  float sign;
};

struct Assignment {
  const Term* terms;  // each unit's in the order of their lines
  const Index* offsets;
  const double* weights;
  Index n_units;
  Code* clusters;
  double* counts;    // a table of n
  double* n_log_ns;  // a table of n log n
  double* scratch;   // one line
};

struct AnnealKernels {
  void (*tabulate)(const double* counts, double* n_log_ns, Index size);
  // Draws a unit's cluster at the given temperature. `gains` holds one line.
  Code (*choose)(const Assignment& state, Index unit, int n_clusters, double temperature,
                 Random& random, double* gains);
  // Moves a unit's counts to another cluster, on the lines from `first` up to `last`.
  void (*move)(const Assignment& state, Index unit, Code to, int n_clusters, Index first,
               Index last);
  // Redraws each unit's cluster at the given temperature, and returns how many moved.
  Index (*sweep)(Assignment state, int n_clusters, double temperature, Random& random);
};
TRAILMIX_KERNELS(AnnealKernels, anneal_kernels)

}  // namespace trailmix::chains
