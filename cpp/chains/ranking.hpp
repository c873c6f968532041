// The forecast of the next state, without writing out a probability for every state.
//
// To rank a state, only the states that could be as likely need a look. Each row's cells are sorted
// by their highest probability in any cluster, so a scan can stop as soon as that is too low.
#pragma once

#include "chains/habits.hpp"

namespace trailmix::chains {

struct Bounded {
  Code cell;
  double bound;  // its highest probability in any cluster
};

// Each row's listed cells by falling bound, in the places that the row has among the cells.
std::vector<Bounded> sort_rows(const Chains& chains, int n_threads);

class NextState {
 public:
  NextState(const Chains& chains, std::span<const Bounded> sorted, const Habits& habits);

  // Makes this the forecast after a context, mixed over the clusters by their posterior.
  void set(Key context, std::span<const double> posterior);

  [[nodiscard]] double chance(Code state) const;

  struct Place {
    Index above = 0;  // the states that are likelier
    Index tied = 0;   // those that are as likely, with the state itself
  };
  // Counts no further once `enough` states are likelier.
  [[nodiscard]] Place place_of(double its_chance, Index enough) const;

  // Calls visit(state) once for each state whose chance could reach `least`, the likelier ones
  // roughly first. The visitor may raise `least`, and so end the scan sooner.
  template <class Visit>
  void for_each_likely(const double& least, const Visit& visit) const {
    const Cells& cells = chains_.cells();
    for (const Code state : own_states_) visit(state);
    for (std::size_t tier = 0; tier < tiers_.size(); ++tier) {
      const auto [row, total_weight] = tiers_[tier];
      for (Code i = cells.begin(row) + 1; i < cells.end(row); ++i) {
        if (kRounding * total_weight * sorted_[i].bound < least) break;
        const Code state = cells.state(sorted_[i].cell);
        const bool was_visited = copying_[state] > 0 || (tier > 0 && find(tier - 1, state) >= 0);
        if (!was_visited) visit(state);
      }
    }
  }
  static constexpr double kStopScan = 2;  // as `least`: no chance reaches it

 private:
  static constexpr double kRounding = 1 + 1e-12;  // a mixture may exceed its bound by rounding

  // The context's own row, then each that it backs off to.
  struct Tier {
    Code row;
    double total_weight;
  };
  [[nodiscard]] Code find(std::size_t tier, Code state) const;
  [[nodiscard]] double mixed(std::size_t tier, Code cell) const;

  const Chains& chains_;
  std::span<const Bounded> sorted_;
  const Habits& habits_;
  std::vector<Tier> tiers_;
  std::vector<double> weights_;   // by tier and cluster: the posterior, times the back-off so far
  std::vector<Code> own_states_;  // that the unit has moved to from this row
  std::vector<double> copying_;   // by state, the chance of copying such a move; otherwise zero
};

}  // namespace trailmix::chains
