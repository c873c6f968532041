#include "forecast/forest.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <tuple>
#include <utility>

#include "runtime/random.hpp"

namespace trailmix::forecast {
namespace {

constexpr int kMaxDepth = 12;
constexpr double kMaxLeaves = 256;   // a leaf has at least this part of its tree's rows
constexpr double kFewestGroups = 5;  // in a leaf, so that none describes one person
constexpr double kParentWeight = 1;  // the groups that a parent's mean is worth in its child's
constexpr double kRounding = 1e-9;   // a smaller share of a sum of squares is rounding error

// The best of many splits looks good by chance, above all if one side is small. So the squared t
// of the two sides' means must be kSomeEvidence, or kClearEvidence below kManyGroups on a side.
constexpr double kManyGroups = 50;
constexpr double kSomeEvidence = 4;
constexpr double kClearEvidence = 40;

using Rows = std::span<Code>;

// The number and the sum of some targets.
struct Sum {
  double count = 0;
  double total = 0;

  void add(const Sum& other) {
    count += other.count;
    total += other.total;
  }
  [[nodiscard]] double mean() const { return total / count; }
  // The part of the targets' sum of squares that their mean accounts for.
  [[nodiscard]] double explained() const { return total * total / count; }
};
using Histogram = std::array<Sum, kBins>;
using Histograms = std::vector<Histogram>;  // by feature

void subtract(Histograms& whole, const Histograms& part) {
  for (std::size_t feature = 0; feature < whole.size(); ++feature) {
    for (int bin = 0; bin < kBins; ++bin) {
      whole[feature][bin].add({-part[feature][bin].count, -part[feature][bin].total});
    }
  }
}

struct Split {
  Code feature = kLeaf;
  std::uint64_t left_bins = 0;
  double gain = 0;  // the fall in squared error
};

// The targets of some rows.
struct Summary {
  Sum sum;
  double squares = 0;
  double n_groups = 0;

  Summary(const Examples& examples, Rows rows) {
    Code last_group = -1;
    for (const Code row : rows) {
      const double target = examples.targets[row];
      sum.add({1, target});
      squares += target * target;
      n_groups += examples.groups[row] != last_group;
      last_group = examples.groups[row];
    }
  }
  [[nodiscard]] double squared_error() const { return squares - sum.explained(); }
  // At worst, a group's rows tell no more than one of them.
  [[nodiscard]] double variance_of_mean() const { return squared_error() / sum.count / n_groups; }
};

// The rows that reach a node: those that choose its split, and those that are kept aside.
struct Branch {
  Rows growing;
  Rows aside;
  Summary summary;  // of the first
};

// Welch's test, counted in groups.
bool really_differ(const Summary& left, const Summary& right) {
  const double fewest = std::min(left.n_groups, right.n_groups);
  if (fewest < kFewestGroups) return false;
  const double difference = left.sum.mean() - right.sum.mean();
  const double needed = fewest < kManyGroups ? kClearEvidence : kSomeEvidence;
  return difference * difference > needed * (left.variance_of_mean() + right.variance_of_mean());
}

// The best cut of one feature. Categories are put in order of their means first (Fisher 1958).
Split best_cut(const Histogram& histogram, const Sum& all, bool is_ordered, double fewest_rows) {
  std::array<int, kBins> bins{};
  int n_bins = 0;
  for (int bin = 0; bin < kBins; ++bin) {
    bins[n_bins] = bin;
    n_bins += histogram[bin].count > 0;
  }
  if (!is_ordered) {
    std::sort(bins.begin(), bins.begin() + n_bins,
              [&](int a, int b) { return histogram[a].mean() < histogram[b].mean(); });
  }

  Split best;
  Sum left;
  std::uint64_t left_bins = 0;
  for (int i = 0; i + 1 < n_bins; ++i) {
    left.add(histogram[bins[i]]);
    const std::uint64_t bit = std::uint64_t{1} << bins[i];
    left_bins |= is_ordered ? bit | (bit - 1) : bit;
    const Sum right{all.count - left.count, all.total - left.total};
    if (left.count < fewest_rows || right.count < fewest_rows) continue;
    const double gain = left.explained() + right.explained() - all.explained();
    if (gain > best.gain) best = {kLeaf, left_bins, gain};
  }
  return best;
}

class Grower {
 public:
  // Appends a leaf's values, given its rows and the mean of those that were kept aside.
  using FillLeaf = std::function<void(Rows, double, std::vector<double>&)>;

  Grower(const Examples& examples, FillLeaf fill_leaf)
      : examples_(examples), fill_leaf_(std::move(fill_leaf)), spare_(examples.rows.n_rows) {
    require(std::ssize(examples.groups) == examples.rows.n_rows &&
                std::ssize(examples.targets) == examples.rows.n_rows,
            "each row needs a group and a target");
  }

  Forest grow(Index n_trees, std::uint64_t seed) {
    for (Index tree = 0; tree < n_trees; ++tree) {
      std::vector<Code> growing;
      std::vector<Code> aside;
      Sum all;
      Code last_group = -1;
      bool grows = false;
      for (Code row = 0; row < examples_.rows.n_rows; ++row) {
        const Code group = examples_.groups[row];
        if (group < 0) continue;
        if (group != last_group) grows = grows_tree(group, tree, seed);
        last_group = group;
        (grows ? growing : aside).push_back(row);
        all.add({1, examples_.targets[row]});
      }
      if (growing.empty()) growing = aside;
      fewest_rows_ = std::max(kFewestGroups, static_cast<double>(growing.size()) / kMaxLeaves);
      forest_.roots.push_back(add_nodes(1));
      const Branch whole{growing, aside, {examples_, growing}};
      const double mean = all.count > 0 ? all.mean() : 0;
      grow_node(forest_.roots.back(), whole, histograms_of(growing), mean, 0);
    }
    return std::move(forest_);
  }

 private:
  Code add_nodes(Index n) {
    const Index first = std::ssize(forest_.features);
    forest_.features.resize(first + n, kLeaf);
    forest_.left_bins.resize(first + n);
    forest_.children.resize(first + n);
    return static_cast<Code>(first);
  }

  void grow_node(Code node, const Branch& branch, Histograms histograms, double parent_mean,
                 int depth) {
    const double mean = shrunk_mean(branch.aside, parent_mean);
    const Split split = depth < kMaxDepth ? best_split(branch.summary, histograms) : Split{};
    if (split.feature == kLeaf) return make_leaf(node, branch.growing, mean);

    const auto [left_rows, right_rows] = partition(branch.growing, split);
    Branch left{left_rows, {}, {examples_, left_rows}};
    Branch right{right_rows, {}, {examples_, right_rows}};
    if (!really_differ(left.summary, right.summary)) return make_leaf(node, branch.growing, mean);
    std::tie(left.aside, right.aside) = partition(branch.aside, split);

    const Code child = add_nodes(2);
    forest_.features[node] = split.feature;
    forest_.left_bins[node] = split.left_bins;
    forest_.children[node] = child;

    // Only the smaller side is counted. The larger side has the rest of the node's histograms.
    const bool left_is_smaller = left_rows.size() < right_rows.size();
    Histograms of_left = histograms_of(left_is_smaller ? left_rows : right_rows);
    Histograms of_right = std::move(histograms);
    subtract(of_right, of_left);
    if (!left_is_smaller) std::swap(of_left, of_right);
    grow_node(child, left, std::move(of_left), mean, depth + 1);
    grow_node(child + 1, right, std::move(of_right), mean, depth + 1);
  }

  void make_leaf(Code node, Rows rows, double mean) {
    forest_.children[node] = n_leaves_++;
    fill_leaf_(rows, mean, forest_.values);
  }

  [[nodiscard]] Histograms histograms_of(Rows rows) const {
    const BinnedRows binned = examples_.rows;
    Histograms histograms(binned.n_features);
    for (const Code row : rows) {
      const Sum one{1, examples_.targets[row]};
      for (Index f = 0; f < binned.n_features; ++f) histograms[f][binned.at(row, f)].add(one);
    }
    return histograms;
  }

  [[nodiscard]] double shrunk_mean(Rows rows, double parent_mean) const {
    if (rows.empty()) return parent_mean;
    const Summary own(examples_, rows);
    return (own.n_groups * own.sum.mean() + kParentWeight * parent_mean) /
           (own.n_groups + kParentWeight);
  }

  [[nodiscard]] Split best_split(const Summary& all, const Histograms& histograms) const {
    if (all.n_groups < kFewestGroups || all.squared_error() <= kRounding * all.squares) return {};
    Split best;
    for (Code feature = 0; feature < examples_.rows.n_features; ++feature) {
      const bool is_ordered = feature >= examples_.n_unordered;
      const Split cut = best_cut(histograms[feature], all.sum, is_ordered, fewest_rows_);
      if (cut.gain > best.gain) best = {feature, cut.left_bins, cut.gain};
    }
    return best;
  }

  // The rows that go left and right, each still in order. The loop has no branch to mispredict.
  std::pair<Rows, Rows> partition(Rows rows, const Split& split) {
    Index n_left = 0;
    Index n_right = 0;
    for (const Code row : rows) {
      const auto goes_left =
          static_cast<Index>(split.left_bins >> examples_.rows.at(row, split.feature) & 1);
      rows[n_left] = row;
      spare_[n_right] = row;
      n_left += goes_left;
      n_right += 1 - goes_left;
    }
    std::copy_n(spare_.begin(), n_right, rows.begin() + n_left);
    return {rows.first(n_left), rows.subspan(n_left)};
  }

  const Examples& examples_;
  FillLeaf fill_leaf_;
  std::vector<Code> spare_;  // room for the rows that go right
  double fewest_rows_ = 0;
  Code n_leaves_ = 0;
  Forest forest_;
};

// The sum of the distances from the median.
double spread_of(std::vector<double>& values) {
  const auto median = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, median);
  double spread = 0;
  for (const double value : values) spread += std::abs(value - *median);
  return spread;
}

}  // namespace

bool grows_tree(Code group, Index tree, std::uint64_t seed) {
  return Random(seed, tree / 2, group).below(2) == tree % 2;
}

Forest grow_means(const Examples& examples, Index n_trees, std::uint64_t seed) {
  const auto fill_leaf = [](Rows, double mean, std::vector<double>& values) {
    values.push_back(mean);
  };
  return Grower(examples, fill_leaf).grow(n_trees, seed);
}

Forest grow_durations(const Examples& examples, std::span<const double> remaining,
                      std::span<const double> elapsed, Index n_points, Index n_trees,
                      std::uint64_t seed) {
  require(std::ssize(remaining) == examples.rows.n_rows && elapsed.size() == remaining.size(),
          "each row needs its remaining and elapsed time");
  const auto fill_leaf = [&](Rows rows, double, std::vector<double>& values) {
    require(!rows.empty(), "there are no rows to learn from");
    std::vector<double> rests;
    std::vector<double> wholes;
    for (const Code row : rows) {
      rests.push_back(remaining[row]);
      wholes.push_back(remaining[row] + elapsed[row]);
    }
    const bool has_deadline = spread_of(wholes) < spread_of(rests);
    std::vector<double>& times = has_deadline ? wholes : rests;
    std::ranges::sort(times);
    values.push_back(has_deadline ? 1 : 0);
    for (Index point = 0; point < n_points; ++point) {
      values.push_back(times[(2 * point + 1) * std::ssize(times) / (2 * n_points)]);
    }
  };
  return Grower(examples, fill_leaf).grow(n_trees, seed);
}

std::vector<Code> find_leaves(std::span<const Code> roots, std::span<const Code> features,
                              std::span<const std::uint64_t> left_bins,
                              std::span<const Code> children, const BinnedRows& rows) {
  const Index n_nodes = std::ssize(features);
  require(std::ssize(left_bins) == n_nodes && std::ssize(children) == n_nodes,
          "each node needs a feature, bins and a child");
  require_range(roots, 0, n_nodes, "a root is not a node");
  require_range(features, kLeaf, rows.n_features, "a node asks about an unknown feature");
  for (Index node = 0; node < n_nodes; ++node) {
    require(features[node] == kLeaf || (children[node] > node && children[node] < n_nodes - 1),
            "a node's children must come after it");
  }

  std::vector<Code> leaves;
  leaves.reserve(rows.n_rows * roots.size());
  for (Index row = 0; row < rows.n_rows; ++row) {
    for (Code node : roots) {
      while (features[node] != kLeaf) {
        const bool goes_left = (left_bins[node] >> rows.at(row, features[node]) & 1) != 0;
        node = children[node] + (goes_left ? 0 : 1);
      }
      leaves.push_back(children[node]);
    }
  }
  return leaves;
}

}  // namespace trailmix::forecast
