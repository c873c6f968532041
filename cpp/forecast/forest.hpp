// Small forests of regression trees, over features that have been cut into bins.
//
// Rows come in groups, such as the prefixes of one case, which resemble each other. So evidence is
// counted in groups, and a tree is grown on all of a group's rows or on none.
#pragma once

#include <vector>

#include "runtime/types.hpp"

namespace trailmix::forecast {

inline constexpr int kBins = 64;  // so that a set of bins is one word
inline constexpr Code kLeaf = -1;

// A matrix with a row for each example, and a bin for each of its features.
struct BinnedRows {
  std::span<const std::uint8_t> bins;
  Index n_rows;
  Index n_features;

  [[nodiscard]] int at(Index row, Index feature) const {
    return bins[row * n_features + feature] % kBins;
  }
};

struct Examples {
  BinnedRows rows;
  Index n_unordered;                // this many features, which come first, are categories
  std::span<const Code> groups;     // a group's rows stand together; a negative one is not used
  std::span<const double> targets;  // splits reduce their squared error
};

struct Forest {
  std::vector<Code> roots;               // by tree
  std::vector<Code> features;            // by node: what it asks about, or kLeaf
  std::vector<std::uint64_t> left_bins;  // by node: a bit for each bin that goes left
  std::vector<Code> children;            // by node: the left child, before the right; or the leaf
  std::vector<double> values;            // by leaf: one number or several
};

// Trees 2i and 2i + 1 are grown on the two halves of one random split of the groups.
bool grows_tree(Code group, Index tree, std::uint64_t seed);

// A leaf holds the mean target of the groups that its tree was not grown on. Those had no say in
// the splits, so the mean is not flattered by them.
Forest grow_means(const Examples& examples, Index n_trees, std::uint64_t seed);

// A leaf holds a slope s, and `n_points` evenly spaced quantiles of remaining + s * elapsed. The
// slope is 1 where the whole duration varies less than the time remaining, and otherwise 0.
Forest grow_durations(const Examples& examples, std::span<const double> remaining,
                      std::span<const double> elapsed, Index n_points, Index n_trees,
                      std::uint64_t seed);

// By row and tree, the leaf that the row falls into.
std::vector<Code> find_leaves(std::span<const Code> roots, std::span<const Code> features,
                              std::span<const std::uint64_t> left_bins,
                              std::span<const Code> children, const BinnedRows& rows);

}  // namespace trailmix::forecast
