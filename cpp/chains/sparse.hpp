// A sparse matrix in the layout that the kernels read: rows sorted by length, so that loop exits
// predict, and interleaved in blocks, so that neighbouring operations do not wait for each other.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "chains/kernels.hpp"

namespace trailmix::chains {

inline constexpr Index kSoftmaxCost = 6;      // of one row, in entries
inline constexpr Index kClustersPerCost = 8;  // costs are for one vector of this many clusters

struct Entry {
  Code column;
  double count;
};

// Adds up the entries of one sparse row at a time. Each thread needs its own.
class alignas(128) RowBuilder {
 public:
  explicit RowBuilder(Code n_columns) : n_columns_(n_columns) {}

  // Calls fill(add), which calls add(column, count) any number of times. The result has each column
  // once, in the order of their first calls, and lasts until the next row is built.
  template <class Fill>
  std::span<const Entry> build(const Fill& fill) {
    sums_.resize(n_columns_);
    seen_.resize(n_columns_);
    columns_.resize(n_columns_ + 1);
    double* sums = sums_.data();
    Code* seen = seen_.data();
    Code* columns = columns_.data();
    Index n = 0;
    fill([&](Code column, double count) {  // no branch, so none can mispredict
      columns[n] = column;
      n += 1 - seen[column];
      seen[column] = 1;
      sums[column] += count;
    });
    if (std::ssize(entries_) < n) entries_.resize(n);
    for (Index j = 0; j < n; ++j) {
      entries_[j] = {columns[j], std::exchange(sums[columns[j]], 0)};
      seen[columns[j]] = 0;
    }
    return {entries_.data(), static_cast<std::size_t>(n)};
  }

 private:
  Code n_columns_;
  std::vector<double> sums_;
  std::vector<Code> seen_;
  std::vector<Code> columns_;
  std::vector<Entry> entries_;
};

class SparseMatrix {
 public:
  // Gives a row's entries, which stay valid until the same thread calls again.
  using Source = std::function<std::span<const Entry>(Index row, int thread)>;

  // Short rows are filled up with entries that point at the column `padding`.
  SparseMatrix(Index n_rows, const Source& source, Code padding, int n_threads);

  // A slot is a row's place in the layout. Its origin is its number in the source, or -1.
  [[nodiscard]] Index n_slots() const { return std::ssize(origins_); }
  [[nodiscard]] const std::vector<Code>& origins() const { return origins_; }

  // Roughly the nanoseconds of a pass of up to eight clusters.
  [[nodiscard]] Index cost() const { return cost_; }

  // The same entries by column, with slots counted from the range's first. Padding points just past
  // its last.
  [[nodiscard]] SparseMatrix transposed(const BlockRange& range, Code n_columns,
                                        int n_threads) const;

  [[nodiscard]] BlockRange all() const {
    return {blocks_.data(), columns_.get(), counts_.get(), 0, std::ssize(blocks_)};
  }

  // Splits the blocks into at most n runs of about equal cost.
  [[nodiscard]] std::vector<BlockRange> split(Index n) const;

  template <class Visit>
  void for_each_entry(Index slot, const Visit& visit) const {
    const Block block = blocks_[slot / kBlock];
    for (Index j = 0, at = slot % kBlock; j < block.n_entries; ++j, at += kBlock) {
      const auto column = static_cast<Code>(columns_[block.first_column + at]);
      if (column == padding_) return;
      visit(column, j < block.n_counted ? counts_[block.first_count + at] : 1.0);
    }
  }

 private:
  std::vector<Block> blocks_;
  std::vector<Code> origins_;
  Uncleared<std::uint32_t> columns_;
  Uncleared<double> counts_;
  Code padding_;
  Index cost_ = 0;
};

}  // namespace trailmix::chains
