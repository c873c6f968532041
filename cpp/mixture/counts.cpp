#include "mixture/counts.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "runtime/parallel.hpp"

namespace trailmix::mixture {
namespace {

// Chunks are fixed by the data, and their sums are added in order, so threads change no bit.
constexpr Index kChunkCost = 24'000;
constexpr Index kMaxChunks = 256;
constexpr Index kCostPerLine = 48;  // a chunk must dwarf the clearing and adding of its table
constexpr Index kSmallTable = 2048;
constexpr Index kEnoughChunks = 32;
constexpr Index kThreadedCost = 100'000;

Index chunks_for(Index cost, Index least_each) {
  return std::clamp(cost / least_each, Index{1}, kMaxChunks);
}

void add_to(double* __restrict sum, const double* __restrict part, Index n) {
  for (Index i = 0; i < n; ++i) sum[i] += part[i];
}

}  // namespace

Counts::Counts(std::span<const double> weights, const SparseRows::Source& source, Code n_lines,
               int n_threads)
    : n_lines_(n_lines),
      n_units_(std::ssize(weights)),
      by_unit_(n_units_, source, n_lines + 1, n_threads),
      weights_(by_unit_.n_slots()) {
  for (Index slot = 0; slot < n_units_; ++slot) weights_[slot] = weights[by_unit_.origins()[slot]];
  Index n_chunks = chunks_for(by_unit_.cost(), std::max(kChunkCost, kCostPerLine * n_lines));
  if (n_lines > kSmallTable && n_chunks < kEnoughChunks) {
    by_line_.emplace(transposed(n_threads));
    line_chunks_ = by_line_->split(chunks_for(by_line_->cost(), kChunkCost));
    n_chunks = chunks_for(by_unit_.cost(), kChunkCost);
  }
  unit_chunks_ = by_unit_.split(n_chunks);
}

SparseRows Counts::transposed(int n_threads) const {
  std::vector<Index> ends(n_lines_ + 1);
  for (Index slot = 0; slot < n_units_; ++slot) {
    by_unit_.for_each_entry(slot, [&](Code line, double /*count*/) { ++ends[line + 1]; });
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<Entry> all(ends.back());
  for (Code slot = 0; slot < n_units_; ++slot) {
    by_unit_.for_each_entry(slot, [&](Code line, double n) { all[ends[line]++] = {slot, n}; });
  }
  const auto column = [&](Index line, int /*thread*/, std::vector<Entry>& entries) {
    entries.assign(all.begin() + (line == 0 ? 0 : ends[line - 1]), all.begin() + ends[line]);
  };
  return {n_lines_, column, static_cast<Code>(by_unit_.n_slots()), n_threads};
}

double Counts::expect(const double* table, double* sums, int n_clusters, Scratch& scratch,
                      int n_threads) const {
  const PassKernels& kernels = pass_kernels();
  const Index stride = padded_width(n_clusters);
  const Index n_chunks = std::ssize(unit_chunks_);
  if (by_unit_.cost() * std::max(stride / 8, Index{1}) < kThreadedCost) n_threads = 1;

  // Each chunk sums the lines from `first` on into a table of its own.
  const Index first = by_line_ ? n_lines_ : 0;
  const Index size = (n_lines_ + kExtraLines - first) * stride;
  const Index spacing = (size + 15) / 16 * 16;
  double* total = sums + first * stride;
  const bool serial = n_threads <= 1 || n_chunks <= 1;
  scratch.partial_sums.resize(spacing * (serial ? 1 : n_chunks));
  scratch.batches.resize(kBatch * stride * std::max(n_threads, 1));
  if (by_line_) {
    scratch.posteriors.resize((by_unit_.n_slots() + 1) * stride);
    std::fill_n(scratch.posteriors.end() - stride, stride, 0.0);
  }

  std::array<double, kMaxChunks> log_likelihoods;
  const auto run = [&](Index chunk, int thread) {
    double* part = chunk == 0 ? total : &scratch.partial_sums[serial ? 0 : chunk * spacing];
    std::fill_n(part, size, 0.0);
    const Pass pass{weights_.data(),
                    table,
                    table + n_lines_ * stride,
                    by_line_ ? nullptr : part,
                    scratch.posteriors.data(),
                    part + (n_lines_ - first) * stride,
                    &scratch.batches[kBatch * stride * thread]};
    log_likelihoods[chunk] = kernels.expect(unit_chunks_[chunk], pass, n_clusters);
    if (serial && chunk > 0) add_to(total, part, size);
  };
  if (n_chunks == 0) std::fill_n(total, size, 0.0);
  parallel_for(n_chunks, n_threads, std::ref(run));
  if (!serial) {
    parallel_ranges(size, 256, n_threads, [&](Index begin, Index end) {
      for (Index chunk = 1; chunk < n_chunks; ++chunk) {
        add_to(total + begin, &scratch.partial_sums[chunk * spacing + begin], end - begin);
      }
    });
  }
  if (by_line_) {
    const Code* lines = by_line_->origins().data();
    parallel_for(std::ssize(line_chunks_), n_threads, [&](Index chunk, int /*thread*/) {
      kernels.multiply(line_chunks_[chunk], scratch.posteriors.data(), lines, sums, n_clusters);
    });
  }
  return std::accumulate(log_likelihoods.begin(), log_likelihoods.begin() + n_chunks, 0.0);
}

Counts Counts::sample(double share, Code n_lines, Random random, int n_threads) const {
  // A unit is kept with probability min(1, rate * weight): heavy units are all there, exactly.
  const auto kept_at = [&](double rate) {
    double kept = 0;
    for (const double weight : weights_) kept += std::min(1.0, rate * weight);
    return kept;
  };
  const double wanted = share * static_cast<double>(n_units_);
  double rate = wanted / std::accumulate(weights_.begin(), weights_.end(), 0.0);
  for (int refinement = 0; refinement < 4; ++refinement) rate *= wanted / kept_at(rate);

  // Systematic sampling along the slots, which also stratifies by length.
  std::vector<Index> slots;
  std::vector<double> weights;
  double due = random.uniform();
  for (Index slot = 0; slot < n_units_; ++slot) {
    const double chance = std::min(1.0, rate * weights_[slot]);
    due += chance;
    if (due < 1) continue;
    due -= 1;
    slots.push_back(slot);
    weights.push_back(weights_[slot] / chance);
  }
  const auto row = [&](Index i, int /*thread*/, std::vector<Entry>& entries) {
    by_unit_.for_each_entry(slots[i], [&](Code line, double n) {
      if (line < n_lines) entries.push_back({line, n});
    });
  };
  return {weights, row, n_lines, n_threads};
}

}  // namespace trailmix::mixture
