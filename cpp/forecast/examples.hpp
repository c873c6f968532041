// Forecasts whose outcomes are known, from which the exponents are learnt.
#pragma once

#include "forecast/panel.hpp"

namespace trailmix::forecast {

// The weighted log loss, and its derivatives by each regime's exponents.
struct Derivatives {
  double loss = 0;
  std::vector<double> gradients = std::vector<double>(Index{kRegimes} * kWidth);
  std::vector<double> hessians =
      std::vector<double>(Index{kRegimes} * kWidth * kWidth);  // lower triangles
};

class KnownChoices {
 public:
  // Takes about one in `one_in` of the events of the sequences that have a weight.
  KnownChoices(const Knowledge& knowledge, const Users& users, std::span<const double> weights,
               double one_in, int n_threads, Progress& progress);

  // `exponents` has a line for each regime.
  [[nodiscard]] Derivatives derivatives(Level level, const float* exponents, int n_threads) const;

 private:
  struct Example {
    Index first_line;
    int n_candidates;
    int truth;
    float weight;
    bool can_end;
    bool has_next_time;
    std::array<int, kLevels> regimes;
  };
  struct Batch {
    std::vector<Example> examples;
    std::vector<float> lines;
  };

  static void add_batch(const Batch& batch, Level level, const float* exponents, Derivatives& sums);

  std::vector<Batch> batches_;
};

}  // namespace trailmix::forecast
