#include "chains/sparse.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <utility>

#include "runtime/parallel.hpp"

namespace trailmix::chains {
namespace {

constexpr int kMostSorters = 16;  // each needs a counter for every column

Index cost_of(const Block& block) { return kBlock * (block.n_entries + kSoftmaxCost); }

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

constexpr Index kGrain = 64 * kBlock;  // rows in one task

// Rows as they come, each with its counted entries first, until they can be sorted.
class Staged {
 public:
  std::vector<Code> n_entries, n_counted;

  Staged(Index n_rows, const SparseMatrix::Source& source, int n_threads)
      : n_entries(n_rows),
        n_counted(n_rows),
        starts_(n_rows),
        pieces_((n_rows + kGrain - 1) / kGrain) {
    std::vector<Piece> buffers(n_threads);
    parallel_for(std::ssize(pieces_), n_threads, [&](Index p, int thread) {
      Piece buffer = std::move(buffers[thread]);
      Start used{0, 0};
      for (Index row = p * kGrain; row < std::min(n_rows, (p + 1) * kGrain); ++row) {
        const auto entries = source(row, thread);
        const Index n = std::ssize(entries);
        if (std::ssize(buffer.columns) < used.column + n)
          buffer.columns.resize(2 * (used.column + n));
        if (std::ssize(buffer.counts) < used.count + n) buffer.counts.resize(2 * (used.count + n));
        Code* columns = buffer.columns.data() + used.column;
        double* counts = buffer.counts.data() + used.count;
        Index front = 0;
        Index back = n - 1;
        for (const Entry entry : entries) {  // written at both ends, so no branch can mispredict
          columns[front] = columns[back] = entry.column;
          counts[front] = entry.count;
          const auto counted = static_cast<Index>(entry.count != 1.0);
          front += counted;
          back -= 1 - counted;
        }
        n_entries[row] = static_cast<Code>(n);
        n_counted[row] = static_cast<Code>(front);
        starts_[row] = std::exchange(used, {used.column + n, used.count + front});
      }
      pieces_[p].columns.assign(buffer.columns.begin(), buffer.columns.begin() + used.column);
      pieces_[p].counts.assign(buffer.counts.begin(), buffer.counts.begin() + used.count);
      buffers[thread] = std::move(buffer);
    });
  }

  [[nodiscard]] std::span<const Code> columns(Index row) const {
    return std::span(pieces_[row / kGrain].columns).subspan(starts_[row].column, n_entries[row]);
  }
  [[nodiscard]] std::span<const double> counts(Index row) const {
    return std::span(pieces_[row / kGrain].counts).subspan(starts_[row].count, n_counted[row]);
  }

 private:
  struct Start {
    Index column, count;
  };
  struct Piece {
    std::vector<Code> columns;
    std::vector<double> counts;
  };
  std::vector<Start> starts_;
  std::vector<Piece> pieces_;
};

// Writes one row of a block: its values, then `filler` up to the block's length.
template <class From, class To>
void interleave(std::span<const From> values, To filler, Index length, To* out) {
  for (Index j = 0; j < std::ssize(values); ++j) out[j * kBlock] = values[j];
  for (Index j = std::ssize(values); j < length; ++j) out[j * kBlock] = filler;
}

}  // namespace

SparseMatrix::SparseMatrix(Index n_rows, const Source& source, Code padding, int n_threads)
    : padding_(padding) {
  require(n_rows < std::numeric_limits<Code>::max() - kBatch, "more than 2^31 distinct sequences");
  if (n_rows <= 4 * kGrain) n_threads = 1;
  const Staged staged(n_rows, source, n_threads);
  const auto& n_entries = staged.n_entries;
  const auto& n_counted = staged.n_counted;
  origins_.resize(n_rows);
  std::iota(origins_.begin(), origins_.end(), 0);
  origins_ = sort_by(sort_by(origins_, n_counted), n_entries);

  Index n_stored = 0;
  Index n_counts = 0;
  for (Index first = 0; first < n_rows; first += kBlock) {
    Block block{n_stored, n_counts, 0, n_entries[origins_[first]]};
    for (Index slot = first; slot < std::min(n_rows, first + kBlock); ++slot) {
      block.n_counted = std::max(block.n_counted, n_counted[origins_[slot]]);
    }
    n_stored += kBlock * block.n_entries;
    n_counts += kBlock * block.n_counted;
    cost_ += cost_of(block);
    blocks_.push_back(block);
  }
  origins_.resize(blocks_.size() * kBlock, -1);
  columns_ = uncleared<std::uint32_t>(n_stored + kBlock);
  counts_ = uncleared<double>(n_counts + kBlock);

  parallel_ranges(std::ssize(blocks_), kGrain / kBlock, n_threads, [&](Index b, Index end) {
    for (; b < end; ++b) {
      const Block block = blocks_[b];
      std::array<std::span<const Code>, kBlock> columns;
      std::array<std::span<const double>, kBlock> counts;
      for (Index r = 0; r < kBlock && b * kBlock + r < n_rows; ++r) {  // the misses overlap
        __builtin_prefetch((columns[r] = staged.columns(origins_[b * kBlock + r])).data());
        __builtin_prefetch((counts[r] = staged.counts(origins_[b * kBlock + r])).data());
      }
      for (Index r = 0; r < kBlock; ++r) {
        interleave(columns[r], static_cast<std::uint32_t>(padding), block.n_entries,
                   &columns_[block.first_column + r]);
        interleave(counts[r], 1.0, block.n_counted, &counts_[block.first_count + r]);
      }
    }
  });
}

SparseMatrix SparseMatrix::transposed(const BlockRange& range, Code n_columns,
                                      int n_threads) const {
  const Index first = range.begin * kBlock;
  const auto n = static_cast<Code>(range.end * kBlock - first);
  // A counting sort by column, in parts that each place their own slots.
  const Index grain =
      (n + std::min(n_threads, kMostSorters) - 1) / std::min(n_threads, kMostSorters);
  std::vector<std::vector<Index>> next((n + grain - 1) / grain, std::vector<Index>(n_columns));
  const auto for_each = [&](const auto& visit) {
    parallel_ranges(n, grain, n_threads, [&](Index begin, Index end) {
      Index* own = next[begin / grain].data();
      for (Index slot = begin; slot < end; ++slot) {
        for_each_entry(first + slot, [&](Code column, double count) {
          visit(own[column]++, Entry{static_cast<Code>(slot), count});
        });
      }
    });
  };
  for_each([](Index, Entry) {});
  Index total = 0;
  for (Code column = 0; column < n_columns; ++column) {
    for (auto& part : next) total += std::exchange(part[column], total);
  }
  const auto entries = uncleared<Entry>(total + 1);
  for_each([&](Index at, Entry entry) { entries[at] = entry; });

  const std::vector<Index>& ends = next.back();
  const auto entries_of = [&](Index column, int /*thread*/) {
    return std::span<const Entry>(&entries[column == 0 ? 0 : ends[column - 1]],
                                  &entries[ends[column]]);
  };
  return {n_columns, entries_of, n, n_threads};
}

std::vector<BlockRange> SparseMatrix::split(Index n) const {
  std::vector<BlockRange> runs;
  Index begin = 0;
  Index done = 0;
  for (Index b = 0; b < std::ssize(blocks_); ++b) {
    done += cost_of(blocks_[b]);
    if (done * n >= cost_ * (std::ssize(runs) + 1)) {
      runs.push_back({blocks_.data(), columns_.get(), counts_.get(), begin, b + 1});
      begin = b + 1;
    }
  }
  return runs;
}

}  // namespace trailmix::chains
