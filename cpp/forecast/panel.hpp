// One forecast: its candidates, what each expert says of them, and the product of that.
#pragma once

#include "chains/ranking.hpp"
#include "forecast/pooled.hpp"
#include "forecast/product.hpp"
#include "forecast/replay.hpp"

namespace trailmix::forecast {

// What the experts know before they meet a user. The chains must outlive it.
struct Knowledge {
  Knowledge(const chains::Chains& its_chains, Pooled its_counts, int n_threads);

  const chains::Chains& chains;
  Pooled pooled;
  std::vector<chains::Bounded> sorted_rows;
  std::vector<Code> by_frequency;  // the states, commonest first
};

// A distribution over all the states, held sparsely.
struct Chances {
  std::array<double, kMostCandidates + 1> of_candidates;
  double scale_of_rest;  // any other state has this times its chance in the mixture
};

class Panel {
 public:
  explicit Panel(const Knowledge& knowledge);

  // Chooses the candidates, and asks the experts about them.
  void consult(const Situation& now);

  // The end state comes first, if it is a candidate.
  [[nodiscard]] std::span<const Code> candidates() const { return states_; }
  [[nodiscard]] bool can_end() const { return can_end_; }

  // A state's place among the candidates. All other states have the place after the last.
  [[nodiscard]] int place(Code state) const {
    return std::min<int>(places_[state], n_candidates());
  }
  [[nodiscard]] bool is_candidate(Code state) const { return places_[state] != kNoPlace; }

  // The candidates' lines, and then that of the rest, if they have any chance.
  [[nodiscard]] Choice choice() const {
    return {lines_[0].data(), n_candidates() + (has_rest_ ? 1 : 0)};
  }
  [[nodiscard]] int regime(Level level) const { return regimes_[level]; }

  // The forecast. `exponents` has a line for each level and regime.
  [[nodiscard]] Chances product(Level level, const float* exponents) const;

  [[nodiscard]] const chains::NextState& mixture() const { return mixture_; }
  [[nodiscard]] std::span<const double> posterior() const { return posterior_; }
  [[nodiscard]] double mixture_chance(int place) const { return mixture_chances_[place]; }
  [[nodiscard]] double frequency(int place) const { return frequencies_[place]; }

  // The baseline: the user's own moves, shrunk towards their visits, and those towards frequencies.
  [[nodiscard]] double own_chance(int place) const { return own_chances_[place]; }

 private:
  using Line = std::array<float, kWidth>;
  using ByCandidate = std::array<double, kMostCandidates + 1>;
  static constexpr std::uint8_t kNoPlace = 255;

  [[nodiscard]] int n_candidates() const { return static_cast<int>(states_.size()); }
  void nominate(Code state);
  void choose_candidates(const Situation& now);
  void count_own(const Situation& now);
  void count_pooled(const Moment& now);
  void turn_into_ratios(const Moment& now);

  const Knowledge& knowledge_;
  chains::Habits no_habits_;  // the own experts take their place
  chains::NextState mixture_;
  std::vector<double> posterior_;
  std::vector<Code> states_;
  std::vector<std::uint8_t> places_;  // by state
  bool can_end_ = false;
  bool has_rest_ = false;
  std::array<int, kLevels> regimes_{};
  ByCandidate mixture_chances_{};
  ByCandidate frequencies_{};
  ByCandidate own_chances_{};
  std::array<Line, kMostCandidates + 1> lines_{};  // counts, then ratios, then their logs
};

}  // namespace trailmix::forecast
