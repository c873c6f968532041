#include "chains/anneal.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/parallel.hpp"

namespace trailmix::chains {
namespace {

constexpr Index kUnitsPerTask = 256;

constexpr Index kStagesPerSweep =
    16;                        // in a sweep; so few units move at once that they hardly interact
constexpr Index kTasks = 128;  // in a stage, enough to balance 64 threads

// The temperature chases a falling share of moves, so the schedule needs no scale. After each sweep
// it is multiplied by (wanted moves / moves)^kResponse, within a factor of kLargestChange.
constexpr double kFirstTemperature = 2;
constexpr double kResponse = 0.3;  // low enough not to oscillate
constexpr double kLargestChange = 2;
constexpr double kFrozen = 0.02;  // the last share of moves, as a part of the first

}  // namespace

double score_unit(const Counts& counts, Index unit, const Table& logs,
                  std::vector<double>& scores) {
  const em::Shape shape = logs.shape();
  std::ranges::copy(logs.clusters(), scores.begin());
  double n_events = 0;
  counts.matrix().for_each_entry(unit, [&](Code feature, double count) {
    if (feature >= shape.n_cells) return;
    const double* line = logs[feature];
    for (int k = 0; k < shape.n_clusters; ++k) scores[k] += count * line[k];
    n_events += count;
  });
  return n_events;
}

Assigned assign(const Counts& counts, const Table& logs, int n_threads) {
  const Index n = counts.n_units();
  std::vector<Code> clusters(n);
  std::vector<double> certainties(n);
  parallel_ranges(n, kUnitsPerTask, n_threads, [&](Index begin, Index end) {
    std::vector<double> scores(logs.shape().n_clusters);
    for (Index unit = begin; unit < end; ++unit) {
      score_unit(counts, unit, logs, scores);
      const auto best = std::ranges::max_element(scores);
      clusters[unit] = static_cast<Code>(best - scores.begin());
      double odds = 0;
      for (const double score : scores) odds += std::exp(score - *best);
      certainties[unit] = counts.weights()[unit] / odds;
    }
  });
  return {std::move(clusters), em::sum(certainties) / em::sum(counts.weights())};
}

Annealer::Annealer(const ChainProblem& problem, bool in_stages, int n_threads)
    : shape_(problem.shape()),
      cells_(*problem.data().cells),
      prior_(problem.row_prior()),
      counts_(*problem.data().local),
      in_stages_(in_stages),
      n_threads_(n_threads) {
  RowBuilder row_totals(cells_.n_rows());
  for (Index unit = 0; unit < counts_.n_units(); ++unit) {
    const double weight = counts_.weights()[unit];
    const auto totals = row_totals.build([&](const auto& add) {
      counts_.matrix().for_each_entry(unit, [&](Code feature, double count) {
        if (feature >= shape_.n_cells) return;
        terms_.push_back({weight * count, feature, 1});
        add(cells_.row_of(feature), weight * count);
      });
    });
    for (const auto [row, total] : totals) terms_.push_back({total, line_of_row(row), -1});
    terms_.push_back({weight, line_of_sizes(), 1});
    offsets_.push_back(std::ssize(terms_));
  }
  parallel_ranges(counts_.n_units(), kUnitsPerTask, n_threads, [&](Index unit, Index end) {
    for (; unit < end; ++unit) {
      std::ranges::sort(terms_.begin() + offsets_[unit], terms_.begin() + offsets_[unit + 1], {},
                        &Term::line);
    }
  });
}

// A stage chooses against the counts from before it. Then each thread makes the moves on lines of
// its own, so every line is changed in the same order on any number of threads.
Index Annealer::sweep_in_stages(const Assignment& state, double temperature,
                                std::uint64_t seed) const {
  const AnnealKernels& kernels = anneal_kernels();
  const Index grain = state.n_units / (kStagesPerSweep * kTasks) + 1;
  const Index n_lines = line_of_sizes() + 1;
  std::vector<Code> chosen(state.n_units);
  Index moved = 0;
  for (Index stage = 0; stage < kStagesPerSweep; ++stage) {
    // Units are sorted by length, so a stage takes runs from all over to even out the work.
    const auto for_each_unit = [&](Index task, const auto& visit) {
      const Index first = (task * kStagesPerSweep + stage) * grain;
      for (Index unit = first; unit < std::min(first + grain, state.n_units); ++unit) visit(unit);
    };
    parallel_for(kTasks, n_threads_, [&](Index task, int /*thread*/) {
      Doubles gains(shape_.stride());
      Random random(seed, stage, task);
      for_each_unit(task, [&](Index unit) {
        chosen[unit] =
            kernels.choose(state, unit, shape_.n_clusters, temperature, random, gains.data());
      });
    });
    std::vector<Index> movers;
    for (Index task = 0; task < kTasks; ++task) {
      for_each_unit(task, [&](Index unit) {
        if (chosen[unit] != state.clusters[unit]) movers.push_back(unit);
      });
    }
    parallel_ranges(n_lines, n_lines / n_threads_ + 1, n_threads_, [&](Index begin, Index end) {
      for (const Index unit : movers)
        kernels.move(state, unit, chosen[unit], shape_.n_clusters, begin, end);
    });
    for (const Index unit : movers) state.clusters[unit] = chosen[unit];
    moved += std::ssize(movers);
  }
  return moved;
}

// The prior's pseudo-counts, and each unit's terms in its cluster.
Doubles Annealer::table_of(const std::vector<Code>& clusters) const {
  const Index stride = shape_.stride();
  Doubles table((line_of_sizes() + 1) * stride);
  for (Code row = 0; row < cells_.n_rows(); ++row) {
    const double strength = prior_.strengths[row];
    std::fill_n(&table[line_of_row(row) * stride], stride, strength);
    for (Code cell = cells_.begin(row); cell < cells_.end(row); ++cell) {
      std::fill_n(&table[cell * stride], stride, strength * prior_.targets[cell]);
    }
  }
  for (Index unit = 0; unit < counts_.n_units(); ++unit) {
    for (Index t = offsets_[unit]; t < offsets_[unit + 1]; ++t) {
      table[terms_[t].line * stride + clusters[unit]] += terms_[t].amount;
    }
  }
  return table;
}

void Annealer::cool(std::vector<Code>& clusters, double heat, Index n_sweeps, Random& random,
                    Progress& progress) const {
  const AnnealKernels& kernels = anneal_kernels();
  Doubles table = table_of(clusters);
  Doubles n_log_ns(table.size());
  Doubles scratch(shape_.stride());
  kernels.tabulate(table.data(), n_log_ns.data(), std::ssize(table));
  const Assignment state{.terms = terms_.data(),
                         .offsets = offsets_.data(),
                         .weights = counts_.weights().data(),
                         .n_units = counts_.n_units(),
                         .clusters = clusters.data(),
                         .counts = table.data(),
                         .n_log_ns = n_log_ns.data(),
                         .scratch = scratch.data()};

  double temperature = kFirstTemperature;
  for (Index sweep = 1; sweep <= n_sweeps && !progress.should_stop(); ++sweep) {
    const Index moved = in_stages_ ? sweep_in_stages(state, temperature, random.bits())
                                   : kernels.sweep(state, shape_.n_clusters, temperature, random);
    const double time_left = 1 - static_cast<double>(sweep) / static_cast<double>(n_sweeps);
    const double wanted = heat * std::max(time_left, kFrozen) * static_cast<double>(state.n_units);
    const double change = std::pow((wanted + 1) / static_cast<double>(moved + 1), kResponse);
    temperature *= std::clamp(change, 1 / kLargestChange, kLargestChange);
  }
}

Table Annealer::run(std::vector<Code> clusters, double heat, Index n_sweeps, Random& random,
                    Progress& progress) const {
  cool(clusters, heat, n_sweeps, random, progress);
  Table statistics(shape_);
  for (Index unit = 0; unit < counts_.n_units(); ++unit) {
    const double weight = counts_.weights()[unit];
    statistics.clusters()[clusters[unit]] += weight;
    counts_.matrix().for_each_entry(unit, [&](Code feature, double count) {
      statistics[feature][clusters[unit]] += weight * count;
    });
  }
  return statistics;
}

}  // namespace trailmix::chains
