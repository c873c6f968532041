#include "mixture/sparse.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "runtime/parallel.hpp"

namespace trailmix::mixture {
namespace {

constexpr Index kSoftmaxCost = 6;  // of one row, in entries
constexpr int kMostSorters = 16;   // each needs a counter for every line

Index cost_of(const Block& block) { return kBlock * (block.n_entries + kSoftmaxCost); }

bool is_counted(const Entry& entry) { return entry.count != 1.0; }

// A stable counting sort of `rows`, largest size first.
std::vector<Code> sort_by(const std::vector<Code>& rows, const std::vector<Code>& sizes) {
  const Code largest = sizes.empty() ? 0 : std::ranges::max(sizes);
  std::vector<Code> next(largest + 2);
  for (const Code size : sizes) ++next[largest - size + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<Code> sorted(rows.size());
  for (const Code row : rows) sorted[next[largest - sizes[row]]++] = row;
  return sorted;
}

// Runs visit(i, entries of row_of(i)) for i in [0, n).
template <class RowOf, class Visit>
void read_rows(Index n, const SparseRows::Source& source, int n_threads, const RowOf& row_of,
               const Visit& visit) {
  constexpr Index kGrain = 64 * kBlock;
  const auto read = [&](Index piece, int thread) {
    for (Index i = piece * kGrain; i < std::min(n, (piece + 1) * kGrain); ++i) {
      const Index row = row_of(i);
      visit(i, row < 0 ? std::span<const Entry>() : source(row, thread));
    }
  };
  parallel_for((n + kGrain - 1) / kGrain, n > 4 * kGrain ? n_threads : 1, read);
}

}  // namespace

SparseRows::SparseRows(Index n_rows, const Source& source, Code padding, int n_threads)
    : padding_(padding) {
  require(n_rows < std::numeric_limits<Code>::max() - kBatch, "more than 2^31 distinct sequences");
  std::vector<Code> n_entries(n_rows);
  std::vector<Code> n_counted(n_rows);
  read_rows(n_rows, source, n_threads, std::identity{}, [&](Index row, const auto& entries) {
    n_entries[row] = static_cast<Code>(entries.size());
    n_counted[row] = static_cast<Code>(std::ranges::count_if(entries, is_counted));
  });

  origins_.resize(n_rows);
  std::iota(origins_.begin(), origins_.end(), 0);
  origins_ = sort_by(sort_by(origins_, n_counted), n_entries);

  Index n_lines = 0;
  Index n_counts = 0;
  for (Index first = 0; first < n_rows; first += kBlock) {
    Block block{n_lines, n_counts, 0, n_entries[origins_[first]]};
    for (Index slot = first; slot < std::min(n_rows, first + kBlock); ++slot) {
      block.n_counted = std::max(block.n_counted, n_counted[origins_[slot]]);
    }
    n_lines += kBlock * block.n_entries;
    n_counts += kBlock * block.n_counted;
    cost_ += cost_of(block);
    blocks_.push_back(block);
  }
  origins_.resize(blocks_.size() * kBlock, -1);
  lines_ = uncleared<std::uint32_t>(n_lines + kBlock);
  counts_ = uncleared<double>(n_counts + kBlock);

  const auto origin = [&](Index slot) { return origins_[slot]; };
  read_rows(n_slots(), source, n_threads, origin, [&](Index slot, std::span<const Entry> entries) {
    const Block block = blocks_[slot / kBlock];
    std::uint32_t* lines = &lines_[block.first_line + slot % kBlock];
    double* counts = &counts_[block.first_count + slot % kBlock];
    Index front = 0;
    Index back = std::ssize(entries);
    require(back <= block.n_entries, "the data changed while it was being counted");
    for (Index j = back; j < block.n_entries; ++j) lines[j * kBlock] = padding;
    for (Index j = 0; j < block.n_counted; ++j) counts[j * kBlock] = 1.0;
    for (const Entry& entry : entries) {  // counted entries first, with no branch to mispredict
      const Index counted =
          static_cast<Index>(is_counted(entry)) & static_cast<Index>(front < block.n_counted);
      lines[(back - 1 + counted * (front - back + 1)) * kBlock] = entry.line;
      if (front < block.n_counted) counts[front * kBlock] = entry.count;
      front += counted;
      back -= 1 - counted;
    }
  });
}

SparseRows SparseRows::transposed(const BlockRange& range, Code n_lines, int n_threads) const {
  const Index first = range.begin * kBlock;
  const auto n = static_cast<Code>(range.end * kBlock - first);
  // A counting sort by line, in parts that each place their own slots.
  const Index grain =
      (n + std::min(n_threads, kMostSorters) - 1) / std::min(n_threads, kMostSorters);
  std::vector<std::vector<Index>> next((n + grain - 1) / grain, std::vector<Index>(n_lines));
  const auto for_each = [&](const auto& visit) {
    parallel_ranges(n, grain, n_threads, [&](Index begin, Index end) {
      Index* own = next[begin / grain].data();
      for (Index slot = begin; slot < end; ++slot) {
        for_each_entry(first + slot, [&](Code line, double count) {
          visit(own[line]++, Entry{static_cast<Code>(slot), count});
        });
      }
    });
  };
  for_each([](Index, Entry) {});
  Index total = 0;
  for (Code line = 0; line < n_lines; ++line) {
    for (auto& part : next) total += std::exchange(part[line], total);
  }
  const auto entries = uncleared<Entry>(total + 1);
  for_each([&](Index at, Entry entry) { entries[at] = entry; });

  const std::vector<Index>& ends = next.back();
  const auto column = [&](Index line, int /*thread*/) {
    return std::span<const Entry>(&entries[line == 0 ? 0 : ends[line - 1]], &entries[ends[line]]);
  };
  return {n_lines, column, n, n_threads};
}

std::vector<BlockRange> SparseRows::split(Index n) const {
  std::vector<BlockRange> runs;
  Index begin = 0;
  Index done = 0;
  for (Index b = 0; b < std::ssize(blocks_); ++b) {
    done += cost_of(blocks_[b]);
    if (done * n >= cost_ * (std::ssize(runs) + 1)) {
      runs.push_back({blocks_.data(), lines_.get(), counts_.get(), begin, b + 1});
      begin = b + 1;
    }
  }
  return runs;
}

}  // namespace trailmix::mixture
