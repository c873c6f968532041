// The rows that a fitted chain has: the observed contexts, and all that they back off to.
#pragma once

#include "chains/cells.hpp"
#include "em/table.hpp"

namespace trailmix::chains {

class Contexts {
 public:
  // No chain may use the `forbidden` cells.
  Contexts(const Cells& observed, std::span<const Key> forbidden);

  [[nodiscard]] const Cells& cells() const { return cells_; }
  [[nodiscard]] Code n_rows() const { return cells_.n_rows(); }
  [[nodiscard]] bool is_impossible(Code cell) const { return impossible_[cell]; }
  [[nodiscard]] Code parent(Code cell) const { return parents_[cell]; }

  // Where each observed cell stands among `cells()`, and each observed row among its rows.
  [[nodiscard]] const std::vector<Code>& observed_cells() const { return observed_cells_; }
  [[nodiscard]] const std::vector<Code>& observed_rows() const { return observed_rows_; }

  // A tier is the contexts of one length, those with a clock, or the waits. Each backs off only to
  // those before it. Tier n is the rows from first_row(n) up to first_row(n + 1).
  [[nodiscard]] int n_tiers() const { return static_cast<int>(tiers_.size()) - 1; }
  [[nodiscard]] Code first_row(int tier) const { return tiers_[tier]; }

  // From counts of the observed cells to counts of all: an event counts in its own context, and in
  // each shorter one.
  [[nodiscard]] em::Table in_every_context(const em::Table& counts) const;

 private:
  Cells cells_;
  std::vector<bool> impossible_;
  std::vector<Code> parents_;
  std::vector<Code> observed_cells_;
  std::vector<Code> observed_rows_;
  std::vector<Code> tiers_;
};

}  // namespace trailmix::chains
