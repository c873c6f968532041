// A sorted set of cells, in rows.
//
// A row is the cells of one context, and its probabilities sum to one. Its first cell stands for
// all the states that it does not list. Rows of short contexts come before rows of long ones.
#pragma once

#include "chains/keys.hpp"

namespace trailmix::chains {

class Cells {
 public:
  // `keys` must rise, and each row must begin with its cell for other states.
  Cells(const StateSpace& space, std::span<const Key> keys);

  // These cells, and the first cell of each of their rows.
  static Cells in_rows(const StateSpace& space, std::vector<Key> keys);

  // These cells and all that they back off to, with a row for the start and one for each state.
  // The empty context lists every state, and a row of waits every bin. Only such a set has parents.
  static Cells with_back_off(const StateSpace& space, std::vector<Key> keys);

  [[nodiscard]] const StateSpace& space() const { return space_; }
  [[nodiscard]] const std::vector<Key>& keys() const { return index_.keys(); }
  [[nodiscard]] const KeyIndex& index() const { return index_; }
  [[nodiscard]] Code size() const { return static_cast<Code>(keys().size()); }
  [[nodiscard]] Code find(Key key) const { return index_.finder()(key); }  // or -1
  [[nodiscard]] Code state(Code cell) const { return space_.state_of(keys()[cell]); }

  // The same next state after the context without its oldest symbol. Not for the empty context.
  // A wait is its own parent.
  [[nodiscard]] Code parent(Code cell) const {
    return is_wait(row_of(cell)) ? cell : find(space_.shortened(keys()[cell]));
  }

  [[nodiscard]] Code n_rows() const { return static_cast<Code>(row_offsets_.size() - 1); }
  [[nodiscard]] const std::vector<Index>& row_offsets() const { return row_offsets_; }
  [[nodiscard]] Code begin(Code row) const { return static_cast<Code>(row_offsets_[row]); }
  [[nodiscard]] Code end(Code row) const { return static_cast<Code>(row_offsets_[row + 1]); }
  [[nodiscard]] Code row_of(Code cell) const { return row_of_[cell]; }
  [[nodiscard]] Key context(Code row) const { return space_.context_of(keys()[begin(row)]); }
  // The state that the row's context ends in; negative for the start and the empty context.
  [[nodiscard]] Code last_state(Code row) const { return space_.state_of(context(row)); }
  [[nodiscard]] bool is_wait(Code row) const { return space_.is_wait(context(row)); }
  // A row of waits lists every bin, so it never backs off either.
  [[nodiscard]] bool lists_every_state(Code row) const {
    return end(row) - begin(row) > space_.n_states || is_wait(row);
  }

  // The row of the context's longest suffix that has one.
  [[nodiscard]] Code longest_row(Key context) const;

  // What the shorter context gives to the states that this row does not list, where `chance(cell)`
  // is a cell's probability.
  template <class Chance>
  [[nodiscard]] double unlisted_mass(Code row, const Chance& chance) const {
    if (lists_every_state(row)) return 0;
    double listed = 0;
    for (Code cell = begin(row) + 1; cell < end(row); ++cell) listed += chance(parent(cell));
    return listed < 1 ? 1 - listed : 0;
  }

  // The free probabilities of one chain: the listed cells, less one for each row's sum.
  [[nodiscard]] Index n_parameters() const { return size() - Index{2} * n_rows(); }

 private:
  StateSpace space_;
  KeyIndex index_;
  std::vector<Index> row_offsets_;
  std::vector<Code> row_of_;
};

}  // namespace trailmix::chains
