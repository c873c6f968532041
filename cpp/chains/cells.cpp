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
  std::vector<Key> level = keys;
  for (int length = space.order; length > 1; --length) {
    std::erase(level, kOther);  // the empty context's, which has nothing to shorten
    for (Key& key : level) key = space.shortened(key);
    level = distinct(std::move(level));
    keys.insert(keys.end(), level.begin(), level.end());
  }
  keys.push_back(space.other_cell(kStart));
  for (Code state = 0; state < space.n_states; ++state) {
    keys.push_back(space.cell(0, state));
    keys.push_back(space.other_cell(space.context_for(state)));
  }
  return in_rows(space, std::move(keys));
}

Code Cells::longest_row(Key context) const {
  context = space_.newest(context, space_.order);
  while (find(space_.other_cell(context)) < 0) context = space_.shortened(context);
  return row_of_[find(space_.other_cell(context))];
}

}  // namespace trailmix::chains
