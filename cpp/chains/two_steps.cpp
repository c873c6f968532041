// A chain's row is a sparse part plus a multiple of the frequencies f:
//
//   P(j | i) = d_ij + b_i f_j.
//
// So two steps from o, with g = f P worked out once, are
//
//   P2(j | o) = sum_i d_oi d_ij + (sum_i d_oi b_i) f_j + b_o g_j.
//
// Only the first term depends on both states, and it is sparse.
#include "chains/two_steps.hpp"

#include <cmath>
#include <numeric>

#include "chains/top_list.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::chains {
namespace {

constexpr Index kLeastPrefixesPerTask = 256;
constexpr Index kMostTasks = 64;  // each has working memory for every state
constexpr double kRounding = 1 + 1e-12;

// Every table has a line for each state or cell, with a number for each cluster.
struct SplitRows {
  explicit SplitRows(const Chains& chains);

  Index width;
  std::vector<Index> offsets{0};  // of each state's cells
  std::vector<Code> targets;
  std::vector<double> d;
  std::vector<double> b;
  std::vector<double> f;
  std::vector<double> g;
  std::vector<double> bounds;  // of f and g, in any cluster
  std::vector<Code> by_bound;  // the states, highest first
};

SplitRows::SplitRows(const Chains& chains) : width(chains.n_clusters()) {
  const Cells& cells = chains.cells();
  const Code n_states = chains.space().n_states;
  const int n_clusters = chains.n_clusters();
  for (Code state = 0; state < n_states; ++state) {  // the empty context lists every state
    for (int k = 0; k < n_clusters; ++k) f.push_back(chains.probability(state + 1, k));
  }
  g.resize(f.size());
  std::vector<double> backed_off(width);
  for (Code state = 0; state < n_states; ++state) {
    const Code row = cells.longest_row(chains.space().context_for(state));
    for (int k = 0; k < n_clusters; ++k) {
      b.push_back(cells.lists_every_state(row) ? 0 : chains.back_off(row, k));
      backed_off[k] += f[state * width + k] * b.back();
    }
    for (Code cell = cells.begin(row) + 1; cell < cells.end(row); ++cell) {
      const Code target = targets.emplace_back(cells.state(cell));
      for (int k = 0; k < n_clusters; ++k) {
        d.push_back(chains.probability(cell, k) - b[state * width + k] * f[target * width + k]);
        g[target * width + k] += f[state * width + k] * d.back();
      }
    }
    offsets.push_back(std::ssize(targets));
  }
  bounds.resize(n_states);
  for (Index i = 0; i < std::ssize(g); ++i) {
    g[i] += backed_off[i % width] * f[i];
    bounds[i / width] = std::max({bounds[i / width], f[i], g[i]});
  }
  by_bound.resize(n_states);
  std::iota(by_bound.begin(), by_bound.end(), 0);
  std::ranges::stable_sort(by_bound, std::greater{}, [this](Code state) { return bounds[state]; });
}

// Two steps from one state.
class TwoSteps {
 public:
  explicit TwoSteps(const SplitRows& rows)
      : rows_(rows), sparse_(rows.f.size()), is_reached_(rows.bounds.size()), of_f_(rows.width) {}

  void start_from(Code origin) {
    if (origin == origin_) return;
    origin_ = origin;
    const Index width = rows_.width;
    for (const Reached& old : reached_) {
      is_reached_[old.state] = 0;
      std::fill_n(&sparse_[old.state * width], width, 0.0);
    }
    reached_.clear();
    std::ranges::fill(of_f_, 0.0);
    for (Index first = rows_.offsets[origin]; first < rows_.offsets[origin + 1]; ++first) {
      add_paths_through(rows_.targets[first], &rows_.d[first * width]);
    }
    for (Reached& found : reached_) {
      for (Index k = 0; k < width; ++k) found.bound = std::max(found.bound, chance(found.state, k));
    }
  }

  void list_likeliest(const double* weights, TopList& list) const {
    const auto offer = [&](Code state) {
      double mixed = 0;
      for (Index k = 0; k < rows_.width; ++k) mixed += weights[k] * chance(state, k);
      list.offer(state, mixed);
    };
    for (const auto [state, bound] : reached_) {
      if (kRounding * bound >= list.least()) offer(state);
    }
    double scale = 0;
    for (Index k = 0; k < rows_.width; ++k) scale += weights[k] * (std::abs(of_f_[k]) + of_g(k));
    for (const Code state : rows_.by_bound) {
      if (kRounding * scale * rows_.bounds[state] < std::max(list.least(), kTiny)) return;
      if (is_reached_[state] == 0) offer(state);
    }
  }

 private:
  struct Reached {
    Code state;
    double bound;  // its highest chance in any cluster
  };

  void add_paths_through(Code middle, const double* first_step) {
    const Index width = rows_.width;
    for (Index k = 0; k < width; ++k) of_f_[k] += first_step[k] * rows_.b[middle * width + k];
    for (Index cell = rows_.offsets[middle]; cell < rows_.offsets[middle + 1]; ++cell) {
      const Code state = rows_.targets[cell];
      if (is_reached_[state] == 0) reached_.push_back({state, 0});
      is_reached_[state] = 1;
      for (Index k = 0; k < width; ++k)
        sparse_[state * width + k] += first_step[k] * rows_.d[cell * width + k];
    }
  }

  [[nodiscard]] double of_g(Index k) const { return rows_.b[origin_ * rows_.width + k]; }
  [[nodiscard]] double chance(Code state, Index k) const {
    const Index at = state * rows_.width + k;
    return sparse_[at] + of_f_[k] * rows_.f[at] + of_g(k) * rows_.g[at];
  }

  const SplitRows& rows_;
  Code origin_ = -1;
  std::vector<double> sparse_;
  std::vector<std::uint8_t> is_reached_;
  std::vector<Reached> reached_;
  std::vector<double> of_f_;
};

}  // namespace

void likeliest_in_two_steps(const Chains& chains, std::span<const Code> last, const double* weights,
                            Index top, Code* states, double* chances, int n_threads,
                            Progress& progress) {
  const StateSpace& space = chains.space();
  require(space.order == 1 && !space.is_timed() && top >= 1,
          "the chains must be of first order, without time");
  require_range(last, 0, space.n_states, "each prefix must end in a state");
  const SplitRows rows(chains);
  const Index n = std::ssize(last);
  std::vector<Index> order(n);  // prefixes that end alike share their work
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [last](Index i) { return last[i]; });
  parallel_ranges(n, std::max(kLeastPrefixesPerTask, n / kMostTasks), n_threads,
                  [&](Index begin, Index end) {
                    TwoSteps ahead(rows);
                    for (const Index i : std::span(order).subspan(begin, end - begin)) {
                      if (progress.should_stop()) return;
                      TopList list(states + i * top, chances + i * top, top);
                      ahead.start_from(last[i]);
                      ahead.list_likeliest(weights + i * rows.width, list);
                    }
                  });
}

}  // namespace trailmix::chains
