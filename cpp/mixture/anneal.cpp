#include "mixture/anneal.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/parallel.hpp"

namespace trailmix::mixture {

double score_unit(const Model& model, const Counts& counts, Index slot, const Table& logs,
                  std::vector<double>& scores) {
  std::copy_n(&logs[model.sizes_at()], model.n_clusters, scores.begin());
  double n_events = 0;
  counts.rows().for_each_entry(slot, [&](Code cell, double count) {
    if (cell >= model.n_cells()) return;
    const double* line = &logs[cell * model.stride()];
    for (int k = 0; k < model.n_clusters; ++k) scores[k] += count * line[k];
    n_events += count;
  });
  return n_events;
}

Assigned assign(const Model& model, const Counts& counts, const Table& logs, int n_threads) {
  const Index n = counts.n_units();
  std::vector<Code> clusters(n);
  std::vector<double> certainties(n);
  parallel_ranges(n, 2048, n_threads, [&](Index begin, Index end) {
    std::vector<double> scores(model.n_clusters);
    for (Index slot = begin; slot < end; ++slot) {
      score_unit(model, counts, slot, logs, scores);
      const auto best = std::ranges::max_element(scores);
      clusters[slot] = static_cast<Code>(best - scores.begin());
      double odds = 0;
      for (const double score : scores) odds += std::exp(score - *best);
      certainties[slot] = counts.weights()[slot] / odds;
    }
  });
  const auto sum = [](const auto& values) {
    return std::accumulate(values.begin(), values.end(), 0.0);
  };
  return {std::move(clusters), sum(certainties) / sum(counts.weights())};
}

Annealer::Annealer(const Model& model, const Counts& counts, bool in_batches, int n_threads)
    : model_(model), counts_(counts), in_batches_(in_batches), n_threads_(n_threads) {
  const auto n_cells = static_cast<Code>(model.n_cells());
  const auto n_rows = static_cast<Code>(model.strengths.size());
  std::vector<Code> row_of(n_cells);
  for (Code row = 0; row < n_rows; ++row) {
    std::fill(row_of.begin() + model.row_offsets[row], row_of.begin() + model.row_offsets[row + 1],
              row);
  }
  std::vector<double> totals(n_rows);
  std::vector<Code> rows;
  for (Index slot = 0; slot < counts.n_units(); ++slot) {
    const double weight = counts.weights()[slot];
    rows.clear();
    counts.rows().for_each_entry(slot, [&](Code line, double count) {
      if (line >= n_cells) return;
      terms_.push_back({weight * count, line, 1});
      if (totals[row_of[line]] == 0) rows.push_back(row_of[line]);
      totals[row_of[line]] += weight * count;
    });
    for (const Code row : rows)
      terms_.push_back({std::exchange(totals[row], 0), n_cells + row, -1});
    terms_.push_back({weight, n_cells + n_rows, 1});
    offsets_.push_back(std::ssize(terms_));
  }
  parallel_ranges(counts.n_units(), 256, n_threads, [&](Index unit, Index end) {
    for (; unit < end; ++unit) {
      std::ranges::sort(terms_.begin() + offsets_[unit], terms_.begin() + offsets_[unit + 1], {},
                        &Term::line);
    }
  });
}

// A batch chooses against the counts from before it. Then each thread makes the moves on lines of
// its own, so every line is changed in the same order on any number of threads.
Index Annealer::sweep_in_batches(const Assignment& state, double temperature,
                                 std::uint64_t seed) const {
  constexpr Index kBatches = 16;
  constexpr Index kTasks = 128;  // in a batch
  const AnnealKernels& kernels = anneal_kernels();
  const Index grain = state.n_units / (kBatches * kTasks) + 1;
  const Index n_lines = model_.n_cells() + std::ssize(model_.strengths) + 1;
  std::vector<Code> chosen(state.n_units);
  Index moved = 0;
  for (Index batch = 0; batch < kBatches; ++batch) {
    // Units are sorted by length, so a batch takes runs from all over to even out the work.
    const auto for_each_unit = [&](Index task, const auto& visit) {
      const Index first = (task * kBatches + batch) * grain;
      for (Index unit = first; unit < std::min(first + grain, state.n_units); ++unit) visit(unit);
    };
    parallel_for(kTasks, n_threads_, [&](Index task, int /*thread*/) {
      Table gains(model_.stride());
      Random random(seed, batch, task);
      for_each_unit(task, [&](Index unit) {
        chosen[unit] =
            kernels.choose(state, unit, model_.n_clusters, temperature, random, gains.data());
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
        kernels.move(state, unit, chosen[unit], model_.n_clusters, begin, end);
    });
    for (const Index unit : movers) state.clusters[unit] = chosen[unit];
    moved += std::ssize(movers);
  }
  return moved;
}

Table Annealer::run(std::vector<Code> clusters, double heat, Index n_sweeps, Random& random,
                    Watch& watch) const {
  const Index stride = model_.stride();
  const Index n_units = counts_.n_units();
  const Index n_rows = std::ssize(model_.strengths);
  {
    Table counts((model_.n_cells() + n_rows + 1) * stride);
    for (Index row = 0; row < n_rows; ++row) {
      const double strength = model_.strengths[row];
      std::fill_n(&counts[(model_.n_cells() + row) * stride], stride, strength);
      for (Index cell = model_.row_offsets[row]; cell < model_.row_offsets[row + 1]; ++cell) {
        std::fill_n(&counts[cell * stride], stride, strength * model_.targets[cell]);
      }
    }
    for (Index unit = 0; unit < n_units; ++unit) {
      for (Index t = offsets_[unit]; t < offsets_[unit + 1]; ++t) {
        counts[terms_[t].line * stride + clusters[unit]] += terms_[t].amount;
      }
    }
    Table entropies(counts.size());
    Table scratch(stride);
    const Assignment state{terms_.data(),    offsets_.data(), counts_.weights().data(),
                           n_units,          clusters.data(), counts.data(),
                           entropies.data(), scratch.data()};
    anneal_kernels().tabulate(counts.data(), entropies.data(), std::ssize(counts));

    // The temperature chases a falling share of moves, so the schedule needs no scale.
    constexpr double kFrozen = 0.02;  // of the first share
    double temperature = 2;
    for (Index sweep = 1; sweep <= n_sweeps && !watch.should_stop(); ++sweep) {
      const auto moved =
          in_batches_ ? sweep_in_batches(state, temperature, random.bits())
                      : anneal_kernels().sweep(state, model_.n_clusters, temperature, random);
      const double left = 1 - static_cast<double>(sweep) / static_cast<double>(n_sweeps);
      const double wanted = heat * std::max(left, kFrozen) * static_cast<double>(n_units);
      temperature *=
          std::clamp(std::pow((wanted + 1) / static_cast<double>(moved + 1), 0.3), 0.5, 2.0);
    }
  }
  Table counts(model_.table_size());
  for (Index slot = 0; slot < n_units; ++slot) {
    const double weight = counts_.weights()[slot];
    counts[model_.sizes_at() + clusters[slot]] += weight;
    counts_.rows().for_each_entry(slot, [&](Code line, double count) {
      counts[line * stride + clusters[slot]] += weight * count;
    });
  }
  return counts;
}

}  // namespace trailmix::mixture
