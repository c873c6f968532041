// A sparse matrix in the layout that the kernels read: rows sorted by length, so that loop exits
// predict, and interleaved in blocks, so that neighbouring operations do not wait for each other.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "mixture/kernels.hpp"

namespace trailmix::mixture {

struct Entry {
  Code line;
  double count;
};

class SparseRows {
 public:
  // Appends the entries of a row. It is called twice a row, and given the thread's number.
  using Source = std::function<void(Index row, int thread, std::vector<Entry>& entries)>;

  // Short rows are filled up with entries that point at the line `padding`.
  SparseRows(Index n_rows, const Source& source, Code padding, int n_threads);

  // A slot is a row's place in the layout. Its origin is its number in the source, or -1.
  [[nodiscard]] Index n_slots() const { return std::ssize(origins_); }
  [[nodiscard]] const std::vector<Code>& origins() const { return origins_; }

  // Roughly the nanoseconds of a pass with one vector a line.
  [[nodiscard]] Index cost() const { return cost_; }

  // Splits the blocks into at most n runs of about equal cost.
  [[nodiscard]] std::vector<BlockRange> split(Index n) const;

  template <class Visit>
  void for_each_entry(Index slot, const Visit& visit) const {
    const Block& block = blocks_[slot / kBlock];
    for (Index j = 0, at = slot % kBlock; j < block.n_entries; ++j, at += kBlock) {
      const auto line = static_cast<Code>(lines_[block.first_line + at]);
      if (line == padding_) return;
      visit(line, j < block.n_counted ? counts_[block.first_count + at] : 1.0);
    }
  }

 private:
  std::vector<Block> blocks_;
  std::vector<Code> origins_;
  std::unique_ptr<std::uint32_t[]> lines_;
  std::unique_ptr<double[]> counts_;
  Code padding_;
  Index cost_ = 0;
};

}  // namespace trailmix::mixture
