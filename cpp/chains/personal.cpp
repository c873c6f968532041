#include "chains/personal.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/parallel.hpp"

namespace trailmix::chains {
namespace {

constexpr Index kRepeatsPerTask = 2048;
constexpr Index kCostPerRepeat = 30;  // nanoseconds, for an exp and one to three logs

// Small counts are by far the commonest, so they are looked up in an array and not in a tree.
class CountsSeen {
 public:
  explicit CountsSeen(Code n_items) : small_(n_items) {}

  // A number that belongs to the item and the count, and is zero at first.
  double& at(Code item, double count) {
    if (count > kLargestSmall) return large_[{item, count}];
    std::vector<double>& own = small_[item];
    const auto index = static_cast<std::size_t>(count);
    if (own.size() <= index) own.resize(index + 1);
    return own[index];
  }

  // The same, for a pair that has been seen.
  [[nodiscard]] double find(Code item, double count) const {
    if (count > kLargestSmall) return large_.at({item, count});
    return small_[item][static_cast<std::size_t>(count)];
  }

  // Calls visit(item, count, its number) where that is not zero.
  template <class Visit>
  void for_each(const Visit& visit) {
    for (Code item = 0; item < std::ssize(small_); ++item) {
      for (std::size_t count = 0; count < small_[item].size(); ++count) {
        if (small_[item][count] != 0) visit(item, static_cast<double>(count), small_[item][count]);
      }
    }
    for (auto& [pair, number] : large_) visit(pair.first, pair.second, number);
  }

 private:
  static constexpr double kLargestSmall = 255;
  std::vector<std::vector<double>> small_;
  std::map<std::pair<Code, double>, double> large_;
};

void reshape(Table& table, const em::Shape& shape) {
  if (table.empty() || table.shape() != shape) table = Table(shape);
}

}  // namespace

Repeats::Repeats(const Cells& cells, const Counts& counts, int n_threads)
    : n_cells_(cells.size()),
      n_covariates_(counts.n_features() - n_cells_),
      n_further_cells_(cells.n_rows()) {
  require(n_covariates_ >= 0, "the counts are of other cells");
  CountsSeen features(n_cells_);
  CountsSeen totals(cells.n_rows());
  RowBuilder rows(cells.n_rows());
  for (Index unit = 0; unit < counts.n_units(); ++unit) {
    const double weight = counts.weights()[unit];
    const auto row_counts = rows.build([&](const auto& add) {
      counts.matrix().for_each_entry(unit, [&](Code cell, double count) {
        if (cell >= n_cells_) return;
        require(count >= 1 && count == std::floor(count), "personal chains need whole counts");
        if (count > 1) features.at(cell, count) = 1;
        n_further_cells_[cells.row_of(cell)] += weight;
        add(cells.row_of(cell), count);
      });
    });
    for (const auto [row, count] : row_counts) {
      n_further_cells_[row] -= weight;
      if (count > 1) totals.at(row, count) += weight;
    }
  }
  features.for_each([&](Code cell, double count, double& feature) {
    feature = n_cells_ + n_repeats();
    repeats_.push_back({cell, cells.row_of(cell), count});
  });
  totals.for_each([&](Code row, double count, double weight) {
    row_totals_.push_back({.cell = 0, .row = row, .count = count});
    row_total_weights_.push_back(weight);
  });

  const auto recode = [&](Entry entry) -> Entry {
    if (entry.column >= n_cells_) return {entry.column + n_repeats(), entry.count};
    if (entry.count == 1) return entry;
    return {static_cast<Code>(features.find(entry.column, entry.count)), 1};
  };
  recoded_ =
      std::make_unique<Counts>(counts.recoded(recode, recoded_shape(1).n_features(), n_threads));
}

Index Repeats::cost() const { return recoded().cost() + kCostPerRepeat * n_repeats(); }

void Repeats::tabulate(const Table& logs, std::span<const double> strengths, double* products,
                       double* draws, int n_threads) const {
  require(logs.shape().n_cells == n_cells_ && std::ssize(strengths) == n_rows(),
          "the parameters are of other cells");
  const Index stride = logs.shape().stride();
  parallel_ranges(n_repeats(), kRepeatsPerTask, n_threads, [&](Index begin, Index end) {
    personal_kernels().repeats(&repeats_[begin], end - begin, logs[0], strengths.data(),
                               logs.shape().n_clusters, products + begin * stride,
                               draws + begin * stride);
  });
}

double Repeats::expect(const Table& logs, std::span<const double> strengths, Table& statistics,
                       Data::Scratch& scratch, int n_threads) const {
  require(logs.shape().n_covariates == n_covariates_, "the table belongs to other data");
  const int n_clusters = logs.shape().n_clusters;
  Table& recoded_logs = scratch.recoded_logs;
  Table& sums = scratch.recoded_statistics;
  reshape(recoded_logs, recoded_shape(n_clusters));
  reshape(sums, recoded_shape(n_clusters));
  reshape(scratch.draws, {.n_clusters = n_clusters, .n_cells = n_repeats()});

  // A feature's entry is log theta (A + 1) ... (A + x - 1). The strength in A is in the row's term.
  tabulate(logs, strengths, recoded_logs[n_cells_], scratch.draws[0], n_threads);
  std::ranges::copy(logs.cells(), recoded_logs.cells().begin());
  for (Code i = 0; i < n_repeats(); ++i) {
    const double* first = logs[repeats_[i].cell];
    double* line = recoded_logs[n_cells_ + i];
    for (int k = 0; k < n_clusters; ++k) line[k] += first[k];
  }
  std::ranges::copy(logs.covariates(), recoded_logs.covariates().begin());
  std::ranges::copy(logs.clusters(), recoded_logs.clusters().begin());

  const double log_likelihood = recoded().expect(recoded_logs, sums, scratch, n_threads);

  // A cell's draws are the sum over its features of their units times the draws of each.
  std::copy_n(sums[0], statistics.cells().size(), statistics[0]);
  for (Code i = 0; i < n_repeats(); ++i) {
    const double* units = sums[n_cells_ + i];
    const double* draws = scratch.draws[i];
    double* line = statistics[repeats_[i].cell];
    for (int k = 0; k < n_clusters; ++k) line[k] += units[k] * draws[k];
  }
  std::ranges::copy(sums.covariates(), statistics.covariates().begin());
  std::ranges::copy(sums.clusters(), statistics.clusters().begin());
  return log_likelihood;
}

// For a unit that uses d cells of the row, x times in all: log s^(d - 1) / ((s + 1) ... (s + x -
// 1)).
std::vector<double> Repeats::row_terms(std::span<const double> strengths) const {
  require(std::ssize(strengths) == n_rows(), "there must be one strength a row");
  const Index n_totals = std::ssize(row_totals_);
  const Table certain(
      {.n_clusters = 1, .n_cells = 1});  // a probability of one makes A the strength
  Table products({.n_clusters = 1, .n_cells = static_cast<Code>(n_totals)});
  Table unused = products;
  personal_kernels().repeats(row_totals_.data(), n_totals, certain[0], strengths.data(), 1,
                             products[0], unused[0]);

  std::vector<double> terms(n_rows());
  for (Code row = 0; row < n_rows(); ++row)
    terms[row] = n_further_cells_[row] * std::log(strengths[row]);
  for (Index i = 0; i < n_totals; ++i)
    terms[row_totals_[i].row] -= row_total_weights_[i] * products[i][0];
  return terms;
}

std::vector<double> Repeats::score_rows(const Table& logs, const Table& recoded_statistics,
                                        std::span<const double> strengths, int n_threads) const {
  const int n_clusters = logs.shape().n_clusters;
  Table products({.n_clusters = n_clusters, .n_cells = n_repeats()});
  Table unused = products;
  tabulate(logs, strengths, products[0], unused[0], n_threads);
  std::vector<double> scores = row_terms(strengths);
  for (Code i = 0; i < n_repeats(); ++i) {
    const double* units = recoded_statistics[n_cells_ + i];
    scores[repeats_[i].row] += std::inner_product(units, units + n_clusters, products[i], 0.0);
  }
  return scores;
}

Table Repeats::fewest_draws() const {
  const Table& units = recoded().totals();
  Table draws({.n_clusters = 1, .n_cells = n_cells_ + n_covariates_});
  for (Code cell = 0; cell < n_cells_; ++cell) draws[cell][0] = units[cell][0];
  for (Code i = 0; i < n_repeats(); ++i) draws[repeats_[i].cell][0] += units[n_cells_ + i][0];
  for (Code j = n_cells_; j < n_cells_ + n_covariates_; ++j)
    draws[j][0] = units[j + n_repeats()][0];
  draws.clusters()[0] = units.clusters()[0];
  return draws;
}

Counts Repeats::draws(const Table& logs, std::span<const double> strengths, int n_threads) const {
  Table draws({.n_clusters = logs.shape().n_clusters, .n_cells = n_repeats()});
  Table unused = draws;
  tabulate(logs, strengths, unused[0], draws[0], n_threads);
  const auto recode = [&](Entry entry) -> Entry {
    const Code i = entry.column - n_cells_;
    if (i < 0) return entry;
    if (i >= n_repeats()) return {entry.column - n_repeats(), entry.count};
    return {repeats_[i].cell, draws[i][0]};
  };
  return recoded().recoded(recode, n_cells_ + n_covariates_, n_threads);
}

PersonalCounts::PersonalCounts(std::shared_ptr<const Repeats> repeats,
                               std::vector<double> strengths)
    : repeats_(std::move(repeats)),
      strengths_(std::move(strengths)),
      row_terms_(em::sum(repeats_->row_terms(strengths_))),
      totals_(repeats_->fewest_draws()) {}

double PersonalCounts::expect(const Table& logs, Table& statistics, Scratch& scratch,
                              int n_threads) const {
  return repeats_->expect(logs, strengths_, statistics, scratch, n_threads) + row_terms_;
}

}  // namespace trailmix::chains
