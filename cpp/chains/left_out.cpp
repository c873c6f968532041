#include "chains/left_out.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "chains/chains.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::chains {
namespace {

constexpr Index kEventsPerPiece = 1 << 14;  // in one task
constexpr double kCountRounding = 1e-9;     // this share of a count may be rounding error
constexpr double kLeastChance = 1e-150;     // keeps logs finite

struct Visit {
  Code cell;
  Code count;
};

// A run of units, each with the cells that it visits.
struct Piece {
  Index first_unit = 0;
  std::vector<Index> offsets{0};
  std::vector<Visit> visits;

  template <class Use>
  void for_each_unit(const Use& use) const {
    for (Index i = 0; i + 1 < std::ssize(offsets); ++i) {
      use(first_unit + i, std::span(visits).subspan(offsets[i], offsets[i + 1] - offsets[i]));
    }
  }
};

// Units of no weight are given no visits.
std::vector<Piece> count_visits(const Cells& cells, const Units& units,
                                std::span<const double> weights, int n_threads) {
  const std::vector<Index> cuts = units.pieces(kEventsPerPiece);
  const KeyFinder find = cells.index().finder();
  std::vector<Piece> pieces(cuts.size() - 1);
  std::vector<std::vector<Code>> counts_by_thread(n_threads);
  parallel_for(std::ssize(pieces), n_threads, [&](Index index, int thread) {
    std::vector<Code>& counts = counts_by_thread[thread];
    counts.resize(cells.size());
    std::vector<Code> visited;
    const auto note = [&](Key key) {
      const Code cell = find(key);
      require(cell >= 0, "the data has a cell that is not listed");
      if (counts[cell]++ == 0) visited.push_back(cell);
    };
    Piece& piece = pieces[index];
    piece.first_unit = cuts[index];
    for (Index unit = cuts[index]; unit < cuts[index + 1]; ++unit) {
      for (Index i = units.first_sequence(unit); i < units.first_sequence(unit + 1); ++i) {
        if (weights[unit] > 0) cells.space().walk(units.sequences[i], true, note);
      }
      for (const Code cell : visited)
        piece.visits.push_back({cell, std::exchange(counts[cell], 0)});
      piece.offsets.push_back(std::ssize(piece.visits));
      visited.clear();
    }
  });
  return pieces;
}

// Counts by cell and their sums by row, in every context. A line has one for each cluster, and
// then their sum, which is the pooled chain's.
class Tally {
 public:
  Tally(const Cells& cells, Index n_clusters)
      : width_(n_clusters + 1), cells_(cells.size() * width_), rows_(cells.n_rows() * width_) {}

  double* cell(Code cell) { return &cells_[cell * width_]; }
  double* row(Code row) { return &rows_[row * width_]; }
  [[nodiscard]] const double* cell(Code cell) const { return &cells_[cell * width_]; }
  [[nodiscard]] const double* row(Code row) const { return &rows_[row * width_]; }

 private:
  Index width_;
  std::vector<double> cells_, rows_;
};

// One thread's working memory.
struct Scratch {
  Tally own;                    // the unit's part of the counts; zeros between units
  std::vector<double> chances;  // a line: of one cell in each cluster, and in the pooled chain
};

class LeftOut {
 public:
  LeftOut(const std::shared_ptr<const Contexts>& contexts, const Units& units,
          const FittedRows& fitted, const Memberships& given, int n_threads)
      : contexts_(*contexts),
        cells_(contexts->cells()),
        fitted_(fitted),
        given_(given),
        n_clusters_(given.n_clusters),
        n_threads_(n_threads),
        pieces_(count_visits(cells_, units, given.weights, n_threads)),
        all_(cells_, n_clusters_) {
    add_up();
    const std::vector<Code>& observed = contexts_.observed_cells();
    Table totals({.n_clusters = 1, .n_cells = static_cast<Code>(observed.size())});
    for (Index i = 0; i < std::ssize(observed); ++i) {
      // The prior tells rare cells by their counts, which rounding must not put below a whole one.
      totals[i][0] = all_.cell(observed[i])[pooled()] * (1 + kCountRounding);
    }
    const Prior prior(contexts, totals, fitted.back_off, fitted.smoothing);
    back_off_ = prior.usual_back_off().times(fitted.back_off).strengths;
    smoothing_ = prior.usual_smoothing().times(fitted.smoothing).strengths;
  }

  // Each unit's posteriors under the other units' counts.
  [[nodiscard]] std::vector<double> rescored() const {
    std::vector<double> posteriors(given_.posteriors.begin(), given_.posteriors.end());
    std::vector<std::optional<Scratch>> by_thread(n_threads_);
    parallel_for(std::ssize(pieces_), n_threads_, [&](Index piece, int thread) {
      std::optional<Scratch>& scratch = by_thread[thread];
      if (!scratch) scratch = {Tally(cells_, n_clusters_), std::vector<double>(n_clusters_ + 1)};
      pieces_[piece].for_each_unit([&](Index unit, std::span<const Visit> visits) {
        if (visits.empty()) return;
        const auto scores = std::span(posteriors).subspan(unit * n_clusters_, n_clusters_);
        score(unit, visits, *scratch, scores);
        posterior_of(scores.data(), scores);
      });
    });
    return posteriors;
  }

 private:
  [[nodiscard]] Index pooled() const { return n_clusters_; }  // its place in a line
  [[nodiscard]] bool is_personal() const { return !fitted_.habits.empty(); }
  [[nodiscard]] double posterior(Index unit, Index k) const {
    return given_.posteriors[unit * n_clusters_ + k];
  }

  // What a visit adds to cluster k: its count or, under personal chains, its expected draws.
  [[nodiscard]] double draws(Visit visit, Index k) const {
    if (!is_personal() || visit.count == 1) return visit.count;
    const double fresh =
        fitted_.habits[cells_.row_of(visit.cell)] * fitted_.chances[visit.cell * n_clusters_ + k];
    double sum = 1;
    for (Code n_earlier = 1; n_earlier < visit.count; ++n_earlier)
      sum += fresh / (fresh + n_earlier);
    return sum;
  }

  // Calls use(line) for the lines of the cell and its row, and for theirs in each shorter context.
  template <class Use>
  void for_each_line(Tally& tally, Code cell, const Use& use) const {
    while (true) {
      const Code row = cells_.row_of(cell);
      use(tally.cell(cell));
      use(tally.row(row));
      if (is_last(row)) return;
      cell = contexts_.parent(cell);
    }
  }

  // Whether the row has no shorter context.
  [[nodiscard]] bool is_last(Code row) const { return row == 0 || cells_.is_wait(row); }

  // Adds a count for each cluster. `counts` is a line, whose last place is filled here.
  void add(Tally& tally, Code cell, std::span<double> counts) const {
    counts[pooled()] = em::sum(counts.first(n_clusters_));
    for_each_line(tally, cell, [&](double* line) {
      for (Index k = 0; k <= pooled(); ++k) line[k] += counts[k];
    });
  }

  // The expected counts of all units.
  void add_up() {
    std::vector<std::vector<double>> by_cluster(n_clusters_, std::vector<double>(cells_.size()));
    parallel_for(n_clusters_, n_threads_, [&](Index k, int /*thread*/) {
      for (const Piece& piece : pieces_) {
        piece.for_each_unit([&](Index unit, std::span<const Visit> visits) {
          const double mass = given_.weights[unit] * posterior(unit, k);
          for (const Visit visit : visits) by_cluster[k][visit.cell] += mass * draws(visit, k);
        });
      }
    });
    std::vector<double> counts(n_clusters_ + 1);
    for (const Code cell : contexts_.observed_cells()) {
      for (Index k = 0; k < n_clusters_; ++k) counts[k] = by_cluster[k][cell];
      add(all_, cell, counts);
    }
  }

  // The M-step of prior.hpp for one cell, with `own` taken out of the counts.
  void chances_without(const Tally& own, Code cell, std::span<double> chances) const {
    const Code row = cells_.row_of(cell);
    const auto count = [&](Index k) {
      return std::max(all_.cell(cell)[k] - own.cell(cell)[k], 0.0);
    };
    const auto total = [&](Index k) { return std::max(all_.row(row)[k] - own.row(row)[k], 0.0); };
    if (is_last(row)) {
      const Code n_listed = cells_.end(row) - cells_.begin(row) - 1;
      std::ranges::fill(chances, 1.0 / n_listed);
    } else {
      chances_without(own, contexts_.parent(cell), chances);
    }
    // pooled = (N + b * shorter context's probability) / (row's N + b)
    const double shorter = chances[pooled()];
    const double b = back_off_[row];
    chances[pooled()] = (count(pooled()) + b * shorter) / (total(pooled()) + b);

    // theta = (n + s * pooled) / (row's n + s). A cell that only this unit visits would not be
    // listed without it, and so would follow the cluster's own shorter context.
    const bool is_listed = count(pooled()) > kCountRounding * all_.cell(cell)[pooled()];
    const double s = smoothing_[row];
    for (Index k = 0; k < n_clusters_; ++k) {
      const double target = chances[pooled()] * (is_listed ? 1 : chances[k] / shorter);
      chances[k] = std::max((count(k) + s * target) / (total(k) + s), kLeastChance);
    }
  }

  // The unit's log prior plus its log-likelihood, in each cluster.
  void score(Index unit, std::span<const Visit> visits, Scratch& scratch,
             std::span<double> scores) const {
    std::vector<double>& line = scratch.chances;
    for (const Visit visit : visits) {
      for (Index k = 0; k < n_clusters_; ++k) {
        line[k] = given_.left_out[unit] * posterior(unit, k) * draws(visit, k);
      }
      add(scratch.own, visit.cell, line);
    }

    const bool has_own_prior = std::ssize(given_.log_priors) > n_clusters_;
    std::copy_n(&given_.log_priors[has_own_prior ? unit * n_clusters_ : 0], n_clusters_,
                scores.begin());
    for (const Visit visit : visits) {
      chances_without(scratch.own, visit.cell, line);
      for (Index k = 0; k < n_clusters_; ++k) scores[k] += log_likelihood(visit, line[k]);
    }

    for (const Visit visit : visits) {
      for_each_line(scratch.own, visit.cell,
                    [&](double* own) { std::fill_n(own, line.size(), 0); });
    }
  }

  // Under personal chains it is that of personal.hpp, less the terms that all clusters share.
  [[nodiscard]] double log_likelihood(Visit visit, double chance) const {
    if (!is_personal()) return visit.count * std::log(chance);
    const double fresh = fitted_.habits[cells_.row_of(visit.cell)] * chance;
    double sum = 0;
    for (Code n_earlier = 0; n_earlier < visit.count; ++n_earlier)
      sum += std::log(fresh + n_earlier);
    return sum;
  }

  const Contexts& contexts_;
  const Cells& cells_;
  FittedRows fitted_;
  Memberships given_;
  Index n_clusters_;
  int n_threads_;
  std::vector<Piece> pieces_;
  Tally all_;
  std::vector<double> back_off_, smoothing_;  // pseudo-counts by row
};

}  // namespace

std::vector<double> left_out_posteriors(const std::shared_ptr<const Contexts>& contexts,
                                        const Units& units, const FittedRows& fitted,
                                        const Memberships& memberships, int n_threads) {
  const Cells& cells = contexts->cells();
  const Index n_clusters = memberships.n_clusters;
  const Index n_priors = std::ssize(memberships.log_priors);
  units.sequences.require_within(cells.space());
  require(n_clusters > 0 && std::ssize(memberships.posteriors) == units.size() * n_clusters &&
              (n_priors == n_clusters || n_priors == units.size() * n_clusters) &&
              std::ssize(memberships.weights) == units.size() &&
              std::ssize(memberships.left_out) == units.size(),
          "the memberships are of other units");
  require(fitted.habits.empty() || (std::ssize(fitted.habits) == cells.n_rows() &&
                                    std::ssize(fitted.chances) == cells.size() * n_clusters),
          "the personal chains are of other cells");

  return LeftOut(contexts, units, fitted, memberships, n_threads).rescored();
}

}  // namespace trailmix::chains
