#include "chains/cells.hpp"

namespace trailmix::chains {

Cells::Cells(const StateSpace& space, std::span<const Key> keys)
    : space_(space), index_(space, keys), row_of_(keys.size()) {
  for (Code cell = 0; cell < size(); ++cell) {
    if (space.is_other(keys[cell])) row_offsets_.push_back(cell);
    require(!row_offsets_.empty() &&
                space.context_of(keys[cell]) == space.context_of(keys[row_offsets_.back()]),
            "a row has no cell for other states");
    row_of_[cell] = static_cast<Code>(row_offsets_.size() - 1);
  }
  row_offsets_.push_back(size());
}

Cells Cells::in_rows(const StateSpace& space, std::vector<Key> keys) {
  std::vector<Key> all;
  for (const Key key : distinct(std::move(keys))) {
    const Key other = space.other_cell(space.context_of(key));
    if (key != other && (all.empty() || all.back() < other)) all.push_back(other);
    all.push_back(key);
  }
  return {space, all};
}

Cells Cells::with_back_off(const StateSpace& space, std::vector<Key> keys) {
  // Cells after one symbol back off to the empty context, which is added whole.
  const auto is_last = [&](Key key) {
    const Key context = space.context_of(key);
    return space.newest(context, 1) == context || space.is_wait(context);
  };
  std::vector<Key> level = keys;
  while (!level.empty()) {
    std::erase_if(level, is_last);
    for (Key& key : level) key = space.shortened(key);
    level = distinct(std::move(level));
    keys.insert(keys.end(), level.begin(), level.end());
  }
  for (Code state = 0; state < space.n_observable(); ++state) {
    for (Code bin = 0; bin < space.timing.n_wait_bins; ++bin)
      keys.push_back(space.cell(space.wait_context(state), bin));
  }
  keys.push_back(space.other_cell(kStart));
  for (Code state = 0; state < space.n_states; ++state) {
    keys.push_back(space.cell(0, state));
    keys.push_back(space.other_cell(space.context_for(state)));
  }
  return in_rows(space, std::move(keys));
}

Code Cells::longest_row(Key context) const {
  if (!space_.is_timed()) context = space_.newest(context, space_.memory);
  require(space_.has_cell(space_.other_cell(context)) &&
              context >> (space_.key_bits() - space_.bits) == 0,
          "a key names no context");
  while (find(space_.other_cell(context)) < 0) context = space_.shorter_context(context);
  return row_of_[find(space_.other_cell(context))];
}

}  // namespace trailmix::chains
