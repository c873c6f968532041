// A sparse matrix in the layout that the kernels read: rows sorted by length, so that loop exits
// predict, and interleaved in blocks, so that neighbouring operations do not wait for each other.
#pragma once

#include <functional>
#include <vector>

#include "mixture/kernels.hpp"

namespace trailmix::mixture {

inline constexpr Index kSoftmaxCost = 6;  // of one row, in entries

struct Entry {
  Code line;
  double count;
};

class SparseRows {
 public:
  // Gives a row's entries, which stay valid until the same thread calls again.
  using Source = std::function<std::span<const Entry>(Index row, int thread)>;

  // Short rows are filled up with entries that point at the line `padding`.
  SparseRows(Index n_rows, const Source& source, Code padding, int n_threads);

  // A slot is a row's place in the layout. Its origin is its number in the source, or -1.
  [[nodiscard]] Index n_slots() const { return std::ssize(origins_); }
  [[nodiscard]] const std::vector<Code>& origins() const { return origins_; }

  // Roughly the nanoseconds of a pass with one vector a line.
  [[nodiscard]] Index cost() const { return cost_; }

  // The same entries by line, with slots counted from the range's first. Padding points just past
  // its last.
  [[nodiscard]] SparseRows transposed(const BlockRange& range, Code n_lines, int n_threads) const;

  [[nodiscard]] BlockRange all() const {
    return {blocks_.data(), lines_.get(), counts_.get(), 0, std::ssize(blocks_)};
  }

  // Splits the blocks into at most n runs of about equal cost.
  [[nodiscard]] std::vector<BlockRange> split(Index n) const;

  template <class Visit>
  void for_each_entry(Index slot, const Visit& visit) const {
    const Block block = blocks_[slot / kBlock];
    for (Index j = 0, at = slot % kBlock; j < block.n_entries; ++j, at += kBlock) {
      const auto line = static_cast<Code>(lines_[block.first_line + at]);
      if (line == padding_) return;
      visit(line, j < block.n_counted ? counts_[block.first_count + at] : 1.0);
    }
  }

 private:
  std::vector<Block> blocks_;
  std::vector<Code> origins_;
  Uncleared<std::uint32_t> lines_;
  Uncleared<double> counts_;
  Code padding_;
  Index cost_ = 0;
};

}  // namespace trailmix::mixture
