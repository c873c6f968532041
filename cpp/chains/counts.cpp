#include "chains/counts.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "runtime/parallel.hpp"

namespace trailmix::chains {
namespace {

// A block is eight units. A tile is a run of blocks that share a transpose, and a chunk is the
// tiles that one task sums. Chunks are fixed by the data, and their sums are added in order, so
// threads change no bit. Costs are in nanoseconds; see SparseMatrix::cost.
constexpr Index kChunkCost = 24'000;   // the least that is worth a task
constexpr Index kMaxChunks = 256;      // enough to balance 64 threads
constexpr Index kCostPerFeature = 48;  // a chunk must dwarf the clearing and adding of its table
constexpr Index kSmallTable = 2048;    // features whose lines fit the second-level cache
constexpr Index kEnoughChunks = 32;    // with fewer, a large table is better swept as a whole
constexpr Index kTileUnits = 1024;     // whose posteriors fit the first-level cache
constexpr Index kTileCostPerFeature = 16;  // a tile visits every feature, which must not dominate
constexpr Index kThreadedCost = 100'000;   // below it, waking threads takes longer than they save
constexpr Index kDoublesPerSum = 256;      // of the chunks' tables, that one task adds up

// Samples favour units that sway the likelihood. Sway grows faster than the root of a unit's length
// and slower than its length.
constexpr double kSwayExponent = 0.75;
constexpr int kRateRefinements = 6;  // bring a sample within a percent or so of its wanted cost

Index chunks_for(Index cost, Index least_each) {
  return std::clamp(cost / least_each, Index{1}, kMaxChunks);
}

double* at_least(Doubles& table, Index size) {
  if (std::ssize(table) < size) table.resize(size);
  return table.data();
}

void add_to(double* __restrict sum, const double* __restrict part, Index n) {
  for (Index i = 0; i < n; ++i) sum[i] += part[i];
}

}  // namespace

Counts::Counts(std::span<const double> weights, const SparseMatrix::Source& source, Code n_features,
               int n_threads)
    : n_features_(n_features),
      n_units_(std::ssize(weights)),
      by_unit_(n_units_, source, /*padding: the table's line of zeros*/ n_features + 1, n_threads),
      weights_(by_unit_.n_slots()) {
  for (Index slot = 0; slot < n_units_; ++slot) weights_[slot] = weights[by_unit_.origins()[slot]];
  if (n_units_ > 0) cut_into_tiles(n_threads);

  // With one cluster, the expected counts are the totals.
  const Table logs({.n_clusters = 1, .n_cells = n_features});
  totals_ = logs;
  Scratch scratch;
  Counts::expect(logs, totals_, scratch, n_threads);
}

void Counts::cut_into_tiles(int n_threads) {
  const Code n_features = n_features_;
  const Index cost = by_unit_.cost();
  n_chunks_ = chunks_for(cost, std::max(kChunkCost, kCostPerFeature * n_features));
  if (n_features > kSmallTable && n_chunks_ < kEnoughChunks) {
    const Tile& tile = tiles_.emplace_back().emplace(
        Tile{by_unit_.all(), by_unit_.transposed(by_unit_.all(), n_features, n_threads)});
    unit_sweep_ = by_unit_.split(chunks_for(cost, kChunkCost));
    feature_sweep_ = tile.by_feature.split(chunks_for(tile.by_feature.cost(), kChunkCost));
    return;
  }
  const Index n_tiles =
      std::min(n_units_ / kTileUnits, cost / (kTileCostPerFeature * (n_features + 1)));
  const auto ranges = by_unit_.split(std::max(n_tiles, n_chunks_));
  tiles_.resize(ranges.size());
  n_chunks_ = std::min<Index>(n_chunks_, std::ssize(ranges));
  parallel_for(std::ssize(ranges), cost < kThreadedCost ? 1 : n_threads,
               [&](Index i, int /*thread*/) {
                 tiles_[i] = Tile{ranges[i], by_unit_.transposed(ranges[i], n_features, 1)};
               });
}

double Counts::expect(const Table& logs, Table& statistics, Scratch& scratch, int n_threads) const {
  const int n_clusters = logs.shape().n_clusters;
  const Index stride = logs.shape().stride();
  require(logs.shape().n_features() == n_features_, "the table belongs to other data");
  if (by_unit_.cost() * std::max(stride / kClustersPerCost, Index{1}) < kThreadedCost)
    n_threads = 1;
  if (std::ssize(scratch.threads) < n_threads) scratch.threads.resize(n_threads);
  const Pass pass{weights_.data(), logs[0], logs.clusters().data(), nullptr, nullptr, nullptr};
  double* sums = statistics[0];
  const bool is_tiled = unit_sweep_.empty();
  return is_tiled ? expect_by_tile(pass, sums, n_clusters, scratch, n_threads)
                  : expect_at_once(pass, sums, n_clusters, scratch, n_threads);
}

double Counts::expect_by_tile(Pass pass, double* sums, int n_clusters, Scratch& scratch,
                              int n_threads) const {
  const PassKernels& kernels = pass_kernels();
  const Index stride = padded_width(n_clusters);
  const Index size = em::Shape{n_clusters, n_features_}.n_doubles();
  const Index spacing = (size + 15) / 16 * 16;  // no two chunks share a pair of cache lines
  const bool serial = n_threads <= 1 || n_chunks_ <= 1;
  scratch.shared.resize(spacing * (serial ? 1 : n_chunks_));
  std::array<double, kMaxChunks> log_likelihoods;

  std::fill_n(sums, size, 0.0);
  const auto run = [&](Index chunk, int thread) {
    double* part = chunk == 0 ? sums : &scratch.shared[serial ? 0 : chunk * spacing];
    if (chunk > 0) std::fill_n(part, size, 0.0);
    double log_likelihood = 0;
    const Index n_tiles = std::ssize(tiles_);
    for (Index i = chunk * n_tiles / n_chunks_; i < (chunk + 1) * n_tiles / n_chunks_; ++i) {
      const auto& [units, by_feature] = *tiles_[i];
      const Index n = (units.end - units.begin) * kBlock;
      Pass own = pass;
      own.scratch = at_least(scratch.threads[thread], (kBatch + n + 1) * stride);
      own.posteriors = own.scratch + kBatch * stride;
      own.sizes = part + n_features_ * stride;
      log_likelihood += kernels.expect(units, own, n_clusters);
      std::fill_n(own.posteriors + n * stride, stride, 0.0);
      kernels.multiply(by_feature.all(), own.posteriors, by_feature.origins().data(), part, true,
                       n_clusters);
    }
    log_likelihoods[chunk] = log_likelihood;
    if (serial && chunk > 0) add_to(sums, part, size);
  };
  parallel_for(n_chunks_, n_threads, std::ref(run));
  if (!serial) {
    parallel_ranges(size, kDoublesPerSum, n_threads, [&](Index begin, Index end) {
      for (Index chunk = 1; chunk < n_chunks_; ++chunk) {
        add_to(sums + begin, &scratch.shared[chunk * spacing + begin], end - begin);
      }
    });
  }
  return std::accumulate(log_likelihoods.begin(), log_likelihoods.begin() + n_chunks_, 0.0);
}

double Counts::expect_at_once(Pass pass, double* sums, int n_clusters, Scratch& scratch,
                              int n_threads) const {
  const PassKernels& kernels = pass_kernels();
  const Index stride = padded_width(n_clusters);
  const Index n_chunks = std::ssize(unit_sweep_);
  double* posteriors = at_least(scratch.shared, (by_unit_.n_slots() + 1) * stride);
  std::fill_n(posteriors + by_unit_.n_slots() * stride, stride, 0.0);
  std::array<double, kMaxChunks> log_likelihoods;
  std::vector<double> sizes(n_chunks * stride);

  parallel_for(n_chunks, n_threads, [&](Index chunk, int thread) {
    Pass own = pass;
    own.scratch = at_least(scratch.threads[thread], (kBatch + 1) * stride);
    own.posteriors = posteriors + unit_sweep_[chunk].begin * kBlock * stride;
    own.sizes = own.scratch + kBatch * stride;
    std::fill_n(own.sizes, stride, 0.0);
    log_likelihoods[chunk] = kernels.expect(unit_sweep_[chunk], own, n_clusters);
    std::copy_n(own.sizes, stride, &sizes[chunk * stride]);
  });
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor fills every tile
  const Code* features = tiles_[0]->by_feature.origins().data();
  parallel_for(std::ssize(feature_sweep_), n_threads, [&](Index chunk, int /*thread*/) {
    kernels.multiply(feature_sweep_[chunk], posteriors, features, sums, false, n_clusters);
  });
  std::fill_n(sums + n_features_ * stride, stride, 0.0);
  for (Index chunk = 0; chunk < n_chunks; ++chunk) {
    add_to(sums + n_features_ * stride, &sizes[chunk * stride], stride);
  }
  return std::accumulate(log_likelihoods.begin(), log_likelihoods.begin() + n_chunks, 0.0);
}

Counts Counts::sample(double share, Code n_cells, Random random, int n_threads) const {
  // A unit is kept with probability min(1, rate * worth), so heavy and long ones are all there.
  // For the least variance at a given cost, worth is its sway on the likelihood over its cost's
  // root.
  std::vector<double> worths(n_units_), costs(n_units_, kSoftmaxCost);
  parallel_ranges(n_units_, kTileUnits, n_threads, [&](Index slot, Index end) {
    for (; slot < end; ++slot) {
      double n_events = 1;
      by_unit_.for_each_entry(slot, [&](Code feature, double n) {
        n_events += feature < n_cells ? n : 0;
        ++costs[slot];
      });
      worths[slot] = weights_[slot] * std::pow(n_events, kSwayExponent) / std::sqrt(costs[slot]);
    }
  });
  const auto cost_at = [&](double rate) {
    double cost = 0;
    for (Index i = 0; i < n_units_; ++i) cost += std::min(1.0, rate * worths[i]) * costs[i];
    return cost;
  };
  const double wanted = share * static_cast<double>(by_unit_.cost());
  double rate = wanted / std::inner_product(worths.begin(), worths.end(), costs.begin(), 0.0);
  for (int refinement = 0; refinement < kRateRefinements; ++refinement)
    rate *= wanted / cost_at(rate);

  // Systematic sampling along the slots, which also stratifies by length.
  std::vector<Index> slots;
  std::vector<double> weights;
  double due = random.uniform();
  for (Index slot = 0; slot < n_units_; ++slot) {
    const double chance = std::min(1.0, rate * worths[slot]);
    due += chance;
    if (due < 1) continue;
    due -= 1;
    slots.push_back(slot);
    weights.push_back(weights_[slot] / chance);
  }
  const auto without_covariates = [&](Entry entry) {
    return entry.column < n_cells ? entry : Entry{kDropped, 0};
  };
  return rebuilt(slots, weights, without_covariates, n_cells, n_threads);
}

Counts Counts::recoded(const Recode& recode, Code n_features, int n_threads) const {
  std::vector<Index> slots(n_units_);
  std::iota(slots.begin(), slots.end(), 0);
  return rebuilt(slots, std::span(weights_).first(n_units_), recode, n_features, n_threads);
}

Counts Counts::rebuilt(std::span<const Index> slots, std::span<const double> weights,
                       const Recode& recode, Code n_features, int n_threads) const {
  std::vector<RowBuilder> builders(n_threads, RowBuilder(n_features));
  const auto row = [&](Index i, int thread) {
    return builders[thread].build([&](const auto& add) {
      by_unit_.for_each_entry(slots[i], [&](Code feature, double count) {
        const Entry entry = recode({feature, count});
        if (entry.column != kDropped) add(entry.column, entry.count);
      });
    });
  };
  return {weights, row, n_features, n_threads};
}

}  // namespace trailmix::chains
