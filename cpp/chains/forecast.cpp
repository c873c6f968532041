#include "chains/forecast.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "chains/flow.hpp"
#include "chains/habits.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::chains {
namespace {

constexpr Index kOutputPerTask = 1 << 16;  // doubles
constexpr Index kPrefixesPerTask = 4096;
constexpr Index kSinglePrefixesPerTask = 64;  // each replays its history
constexpr Index kOriginsPerTask = 24;  // three of the widest vectors, which fill the registers
constexpr Index kDoublesPerBatch = 1 << 22;  // 32 MB of distributions at a time

Index rows_per_task(Index n_states) { return kOutputPerTask / n_states + 1; }

// Where a prefix leaves a chain: in a row, and then some steps on that were not seen.
struct Origin {
  Code row;
  Index n_gaps;
};

Origin origin_of(const Cells& cells, const Events& prefix) {
  const StateSpace& space = cells.space();
  const Code* codes = prefix.codes;
  Index known = prefix.size;
  while (known > 0 && codes[known - 1] == kGap) --known;
  Key context = kStart;  // shifted out if the prefix is longer than the order
  for (Index t = std::max(Index{0}, known - space.memory); t < known; ++t) {
    context = codes[t] == kGap ? kAfterGap : space.context_after(space.cell(context, codes[t]));
  }
  return {cells.longest_row(context), prefix.size - known};
}

// Numbers distinct origins in the order in which they are met.
class OriginIndex {
 public:
  explicit OriginIndex(Code n_rows) : without_gaps_(n_rows) {}

  Code number(const Origin& origin) {
    Code& count = origin.n_gaps == 0
                      ? without_gaps_[origin.row]
                      : with_gaps_[origin.n_gaps * std::ssize(without_gaps_) + origin.row];
    if (count == 0) {
      origins.push_back(origin);
      count = static_cast<Code>(origins.size());
    }
    return count - 1;
  }

  std::vector<Origin> origins;

 private:
  // Each holds the number plus one. Nearly all origins have no gaps, and an array is faster.
  std::vector<Code> without_gaps_;
  std::unordered_map<Index, Code> with_gaps_;
};

// Runs one chain on from each origin, through its gaps and then `steps` more. The distribution of
// the state from origin i goes to out + i * spacing.
void run_on(const Flow& flow, std::span<const Origin> origins, Index steps, double* out,
            Index spacing, Progress& progress) {
  const auto n = static_cast<int>(origins.size());
  Table mass = flow.no_mass(n);
  Table spare = mass;
  const Index most_gaps = std::ranges::max(origins, {}, &Origin::n_gaps).n_gaps;
  for (Index gaps_left = most_gaps; gaps_left >= 0 && !progress.should_stop(); --gaps_left) {
    for (int i = 0; i < n; ++i) {
      if (origins[i].n_gaps == gaps_left) mass[origins[i].row][i] = 1;
    }
    if (gaps_left == 0) break;
    flow.step(mass, spare);
    flow.drop_ended(mass);  // a gap is an event, so the sequence had not ended
  }
  for (Index step = 0; step < steps && !progress.should_stop(); ++step) flow.step(mass, spare);
  flow.sum_by_state(mass, out, spacing);
}

std::vector<std::unique_ptr<Flow>> flows_of(const Chains& chains, int n_threads) {
  std::vector<std::unique_ptr<Flow>> flows(chains.n_clusters());
  parallel_for(chains.n_clusters(), n_threads, [&](Index k, int /*thread*/) {
    flows[k] = std::make_unique<Flow>(chains, static_cast<int>(k));
  });
  return flows;
}

// As run_on, for one unit's chain around one cluster's. In each row, a part of the mass follows the
// unit's own earlier moves, and the rest the cluster's chain.
void run_own_chain(const Cells& cells, const Flow& flow, const Habits& habits, const Events& prefix,
                   Index steps, double* out, Progress& progress) {
  const StateSpace& space = cells.space();
  const Origin origin = origin_of(cells, prefix);
  Table mass = flow.no_mass(1);
  Table spare = mass;
  mass[origin.row][0] = 1;
  std::vector<Entry> copied;
  for (Index step = -origin.n_gaps; step < steps && !progress.should_stop(); ++step) {
    flow.enter_band(mass, space.band_at(prefix, prefix.size + step));
    copied.clear();
    for (const Code row : habits.used_rows()) {
      if (cells.is_wait(row)) continue;
      habits.for_each_copy(row, [&](Code state, double chance) {
        const Key next = space.context_after(space.cell(cells.context(row), state));
        copied.push_back({cells.longest_row(next), mass[row][0] * chance});
      });
      mass[row][0] *= habits.chance_of_draw(row);
    }
    flow.step(mass, spare);
    for (const auto [row, amount] : copied) mass[row][0] += amount;
    if (step < 0) flow.drop_ended(mass);  // a gap is an event, so the sequence had not ended
  }
  flow.sum_by_state(mass, out, 0);
}

}  // namespace

void next_states(const Chains& chains, std::span<const Key> contexts, const double* weights,
                 double* out, int n_threads) {
  const Index n_states = chains.space().n_states;
  parallel_ranges(std::ssize(contexts), rows_per_task(n_states), n_threads,
                  [&](Index i, Index end) {
                    auto scratch = chains.make_scratch();
                    for (; i < end; ++i) {
                      chains.next_state(contexts[i], weights + i * chains.n_clusters(),
                                        out + i * n_states, scratch.data());
                    }
                  });
}

void forecast(const Chains& chains, const TimedSequences& prefixes, const double* weights,
              Index steps, double* out, int n_threads, Progress& progress) {
  prefixes.require_within(chains.space());
  const Cells& cells = chains.cells();
  const Index n = prefixes.size();
  const Index n_states = chains.space().n_states;
  const int n_clusters = chains.n_clusters();
  const auto is_one_step = [&](const Origin& origin) { return steps == 1 && origin.n_gaps == 0; };

  // One step ahead is a row of the chains.
  const auto origins = uncleared<Origin>(n + 1);
  const Index grain = std::min(kPrefixesPerTask, rows_per_task(n_states));
  parallel_ranges(n, grain, n_threads, [&](Index i, Index end) {
    auto scratch = chains.make_scratch();
    for (; i < end; ++i) {
      origins[i] = origin_of(cells, prefixes[i]);
      if (!is_one_step(origins[i])) continue;
      chains.next_state(cells.context(origins[i].row), weights + i * n_clusters, out + i * n_states,
                        scratch.data());
    }
  });

  // Further ahead, each chain is run once from each distinct origin, and the prefixes mix those.
  OriginIndex index(cells.n_rows());
  std::vector<Code> numbers(n, -1);
  for (Index i = 0; i < n; ++i) {
    if (!is_one_step(origins[i])) numbers[i] = index.number(origins[i]);
  }
  const Index n_origins = std::ssize(index.origins);
  if (n_origins == 0) return;
  const auto flows = flows_of(chains, n_threads);

  const Index per_origin = n_clusters * n_states;
  const Index batch_size = std::min(n_origins, kDoublesPerBatch / per_origin + 1);
  std::vector<double> distributions(batch_size * per_origin);
  for (Index first = 0; first < n_origins; first += batch_size) {
    const Index n_batch = std::min(batch_size, n_origins - first);
    const Index n_groups = (n_batch + kOriginsPerTask - 1) / kOriginsPerTask;
    parallel_for(n_clusters * n_groups, n_threads, [&](Index task, int /*thread*/) {
      const Index k = task / n_groups;
      const Index begin = task % n_groups * kOriginsPerTask;
      const Index count = std::min(kOriginsPerTask, n_batch - begin);
      run_on(*flows[k], std::span(index.origins).subspan(first + begin, count), steps,
             &distributions[begin * per_origin + k * n_states], per_origin, progress);
    });
    parallel_ranges(n, grain, n_threads, [&](Index i, Index end) {
      for (; i < end; ++i) {
        const Index origin = numbers[i] - first;
        if (origin < 0 || origin >= n_batch) continue;
        forward_kernels().mix(&distributions[origin * per_origin], weights + i * n_clusters,
                              n_clusters, n_states, out + i * n_states);
      }
    });
  }
}

void forecast_each(const Chains& chains, const TimedSequences& prefixes, const History& history,
                   const LogPriors& priors, Index steps, double* out, int n_threads,
                   Progress& progress) {
  const StateSpace& space = chains.space();
  const Cells& cells = chains.cells();
  const Units& earlier = history.earlier;
  prefixes.require_within(space);
  earlier.sequences.require_within(space);
  require(std::ssize(history.unit_of) == prefixes.size(), "each prefix needs its history");
  require_range(history.unit_of, -1, earlier.size(), "there is no such history");
  const int n_clusters = chains.n_clusters();
  const Index n_states = space.n_states;

  std::vector<std::unique_ptr<Flow>> flows;
  std::once_flag flows_made;  // few forecasts need them
  parallel_ranges(prefixes.size(), kSinglePrefixesPerTask, n_threads, [&](Index i, Index end) {
    Habits habits(chains);
    Doubles scores(padded_width(n_clusters));
    std::vector<double> posterior(n_clusters), by_cluster;
    auto scratch = chains.make_scratch();
    const auto observe = [&](Key cell) { habits.observe(cell, scores.data()); };
    for (; i < end && !progress.should_stop(); ++i) {
      habits.clear();
      std::copy_n(priors[i], n_clusters, scores.begin());
      if (const Code unit = history.unit_of[i]; unit >= 0) {
        for (Index j = earlier.first_sequence(unit); j < earlier.first_sequence(unit + 1); ++j) {
          space.walk(earlier.sequences[j], true, observe);
        }
      }
      space.walk(prefixes[i], false, observe);
      posterior_of(scores.data(), posterior);

      double* chances = out + i * n_states;
      const Origin origin = origin_of(cells, prefixes[i]);
      if (steps == 1 && origin.n_gaps == 0) {
        const Code band = space.band_at(prefixes[i], prefixes[i].size);
        const Key context = space.predicting(cells.context(origin.row), band);
        chains.next_state(context, posterior.data(), chances, scratch.data());
        habits.personalise(context, chances);
        continue;
      }
      std::call_once(flows_made, [&] { flows = flows_of(chains, 1); });
      by_cluster.resize(n_clusters * n_states);
      for (int k = 0; k < n_clusters; ++k) {
        run_own_chain(cells, *flows[k], habits, prefixes[i], steps, &by_cluster[k * n_states],
                      progress);
      }
      forward_kernels().mix(by_cluster.data(), posterior.data(), n_clusters, n_states, chances);
    }
  });
}

}  // namespace trailmix::chains
