#include "chains/elimination.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <queue>
#include <ranges>
#include <utility>

#include "chains/kernels.hpp"

namespace trailmix::chains {
namespace {

constexpr double kNoMass = -std::numeric_limits<double>::infinity();  // as a log

// Merging sorted edges is about this many times as slow as adding rows of a matrix. Once removing a
// node costs more than it would in a matrix of all that are left, they go into one.
constexpr double kMergeCost = 100;
constexpr Index kFewNodes = 100;     // too few for a matrix to matter
constexpr Index kPivotsAtOnce = 16;  // their rows stay in the cache while the others pass by

double log_sum(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == kNoMass ? a : a + std::log1p(std::exp(b - a));
}

// The chain as seen only while it is at the nodes that are left.
class Graph {
 public:
  struct Inflow {
    Code from;
    double log_visits;  // to the removed node, for each visit to `from`
  };

  explicit Graph(std::vector<std::vector<Edge>> edges) : nodes_(edges.size()) {
    for (Code from = 0; from < std::ssize(nodes_); ++from) {
      std::vector<Edge>& out = nodes_[from].out;
      out = std::move(edges[from]);
      std::erase_if(out, [&](const Edge& edge) { return edge.to == from; });
      std::ranges::sort(out, {}, &Edge::to);
      for (const Edge& edge : out) add_source(edge.to, from);
      normalise(nodes_[from]);
    }
  }

  [[nodiscard]] const std::vector<Edge>& edges(Code node) const { return nodes_[node].out; }
  [[nodiscard]] const std::vector<Inflow>& inflows(Code node) const { return nodes_[node].inflows; }
  // A node with no way out stands for a closed class of the chain.
  [[nodiscard]] bool can_remove(Code node) const { return !nodes_[node].out.empty(); }
  // The most edges that removing the node can make.
  [[nodiscard]] Index fill(Code node) const {
    return nodes_[node].n_sources * std::ssize(nodes_[node].out);
  }

  // Reroutes every path through the node. Returns the edges merged.
  Index remove(Code node) {
    Node& removed = nodes_[node];
    Index work = 0;
    for (const Code from : removed.sources) {
      Node& source = nodes_[from];
      const auto edge = std::ranges::lower_bound(source.out, node, {}, &Edge::to);
      if (edge == source.out.end() || edge->to != node) continue;  // it was removed before
      const double chance = edge->chance;
      source.out.erase(edge);
      record_inflow(from, node, chance);
      add_paths(from, chance, removed.out);
      work += std::ssize(source.out);
    }
    for (const Edge& edge : removed.out) --nodes_[edge.to].n_sources;
    removed.out = std::vector<Edge>();
    removed.sources = std::vector<Code>();
    return work;
  }

  // The same as removing each of `nodes` in turn, in a dense matrix. They must be all the nodes
  // that are left, the last of which stays. Those that could be removed are added to `removed`.
  void remove_all(const std::vector<Code>& nodes, std::vector<Code>& removed, Progress& progress) {
    const Index n = std::ssize(nodes);
    std::vector<Index> position(nodes_.size());
    for (Index i = 0; i < n; ++i) position[nodes[i]] = i;
    std::vector<std::vector<double>> rows(n, std::vector<double>(n));
    for (Index i = 0; i < n; ++i) {
      for (const Edge& edge : std::exchange(nodes_[nodes[i]].out, {})) {
        rows[i][position[edge.to]] = edge.chance;
      }
    }
    // Columns before the first node that is left hold only zeros.
    Index first_left = 0;
    std::vector<Index> pivots;
    // Row i's paths into the pivots go on as the pivots' own do; a pivot can lead to a later one.
    const auto bypass_pivots = [&](Index i) {
      std::array<const double*, kPivotsAtOnce> onward{};
      std::array<double, kPivotsAtOnce> chances{};
      int n_used = 0;
      for (const Index pivot : pivots) {
        double chance = rows[i][pivot];
        for (int p = 0; p < n_used; ++p) chance += chances[p] * onward[p][pivot];
        if (chance == 0) continue;
        record_inflow(nodes[i], nodes[pivot], chance);
        onward[n_used] = rows[pivot].data();
        chances[n_used++] = chance;
      }
      forward_kernels().add_rows(onward.data(), chances.data(), n_used, first_left, n,
                                 rows[i].data());
      for (const Index pivot : pivots) rows[i][pivot] = 0;
    };
    bool all_removed = true;
    for (Index begin = 0; begin < n - 1 && !progress.should_stop(); begin += kPivotsAtOnce) {
      const Index end = std::min(begin + kPivotsAtOnce, n - 1);
      if (all_removed) first_left = begin;
      pivots.clear();
      for (Index i = begin; i < end; ++i) {
        bypass_pivots(i);
        rows[i][i] = 0;
        const double total = std::accumulate(rows[i].begin(), rows[i].end(), 0.0);
        all_removed = all_removed && total > 0;
        if (!(total > 0)) continue;
        for (double& chance : rows[i]) chance /= total;
        nodes_[nodes[i]].log_leaving += std::log(total);
        pivots.push_back(i);
        removed.push_back(nodes[i]);
      }
      for (Index i = end; i < n; ++i) bypass_pivots(i);
    }
    for (Index i = 0; i < n - 1; ++i) {
      if (rows[n - 1][i] > 0) nodes_[nodes.back()].out.push_back({nodes[i], rows[n - 1][i]});
    }
  }

 private:
  struct Node {
    // Given that the chain leaves the node, where it goes; sorted. With the chance of leaving kept
    // apart, and as a log, products of tiny chances do not underflow.
    std::vector<Edge> out;
    double log_leaving = 0;
    std::vector<Code> sources;  // the nodes that lead here, or once did
    Index n_sources = 0;        // those that still do
    std::vector<Inflow> inflows;
  };

  void record_inflow(Code from, Code node, double chance) {
    const double log_visits =
        std::log(chance) + nodes_[from].log_leaving - nodes_[node].log_leaving;
    nodes_[node].inflows.push_back({from, log_visits});
  }

  void add_source(Code node, Code from) {
    nodes_[node].sources.push_back(from);
    ++nodes_[node].n_sources;
  }

  static void normalise(Node& node) {
    double total = 0;
    for (const Edge& edge : node.out) total += edge.chance;
    if (!(total > 0)) return node.out.clear();
    for (Edge& edge : node.out) edge.chance /= total;
    node.log_leaving += std::log(total);
  }

  // Merges `chance` times the onward edges into those of `from`.
  void add_paths(Code from, double chance, const std::vector<Edge>& onward) {
    Node& node = nodes_[from];
    merged_.clear();
    auto own = node.out.begin();
    for (const Edge& edge : onward) {
      if (edge.to == from) continue;
      while (own != node.out.end() && own->to < edge.to) merged_.push_back(*own++);
      const bool is_new = own == node.out.end() || own->to != edge.to;
      if (is_new) add_source(edge.to, from);
      merged_.push_back({edge.to, chance * edge.chance + (is_new ? 0 : (own++)->chance)});
    }
    merged_.insert(merged_.end(), own, node.out.end());
    node.out.assign(merged_.begin(), merged_.end());
    normalise(node);
  }

  std::vector<Node> nodes_;
  std::vector<Edge> merged_;
};

std::vector<Code> nodes_left(const std::vector<Code>& removed, Code entry) {
  std::vector<Code> nodes(entry + 1);
  std::iota(nodes.begin(), nodes.end(), 0);
  for (const Code node : removed) nodes[node] = -1;
  std::erase(nodes, -1);
  return nodes;
}

// Puts the nodes back, last first. Each gets its visits from the nodes that outlasted it, and each
// closed class gets the chance that the chain ends up in it.
std::vector<double> shares_of(const Graph& graph, const std::vector<Code>& removed, Code entry) {
  std::vector<double> log_visits(entry + 1, kNoMass);
  std::vector<double> log_class_visits(entry + 1, kNoMass);
  std::vector<double> class_chances(entry + 1);
  std::vector<Code> class_of(entry + 1, entry);
  for (const Edge& edge : graph.edges(entry)) {
    log_visits[edge.to] = log_class_visits[edge.to] = 0;
    class_chances[edge.to] = edge.chance;
    class_of[edge.to] = edge.to;
  }
  for (const Code node : std::views::reverse(removed)) {
    for (const auto [from, log_ratio] : graph.inflows(node)) {
      if (log_visits[from] == kNoMass) continue;  // the chain leaves it for good
      log_visits[node] = log_sum(log_visits[node], log_visits[from] + log_ratio);
      class_of[node] = class_of[from];
    }
    log_class_visits[class_of[node]] = log_sum(log_class_visits[class_of[node]], log_visits[node]);
  }
  std::vector<double> shares(entry);
  for (Code node = 0; node < entry; ++node) {
    if (log_visits[node] == kNoMass) continue;
    const Code own = class_of[node];
    shares[node] = class_chances[own] * std::exp(log_visits[node] - log_class_visits[own]);
  }
  return shares;
}

}  // namespace

std::optional<std::vector<double>> eliminate(std::vector<std::vector<Edge>> edges, Code start,
                                             double most_work, Progress& progress) {
  // One more node leads to the start. It is never removed, so in the end it leads to the closed
  // classes.
  const auto entry = static_cast<Code>(edges.size());
  edges.push_back({{start, 1}});
  Graph graph(std::move(edges));

  // The node that makes the fewest new edges goes first, which keeps the graph sparse.
  using Candidate = std::pair<Index, Code>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
  for (Code node = 0; node < entry; ++node) queue.emplace(graph.fill(node), node);
  std::vector<Code> removed;
  double work = 0;
  double last_work = 0;
  while (!queue.empty()) {
    const auto [fill, node] = queue.top();
    queue.pop();
    if (!graph.can_remove(node)) continue;
    if (graph.fill(node) > fill) {  // it has gained edges while it waited
      queue.emplace(graph.fill(node), node);
      continue;
    }
    const auto n_left = static_cast<double>(entry - std::ssize(removed));
    if (n_left > kFewNodes && last_work > n_left * n_left) {
      if (work + n_left * n_left * n_left / 3 > most_work) return std::nullopt;
      graph.remove_all(nodes_left(removed, entry), removed, progress);
      break;
    }
    last_work = kMergeCost * static_cast<double>(graph.remove(node));
    work += last_work;
    removed.push_back(node);
    if (work > most_work || progress.should_stop()) return std::nullopt;
  }
  return shares_of(graph, removed, entry);
}

}  // namespace trailmix::chains
