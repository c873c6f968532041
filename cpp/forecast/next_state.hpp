// Forecasts of the next state for many sequences at once, and how good they are.
#pragma once

#include "chains/evaluation.hpp"
#include "forecast/panel.hpp"

namespace trailmix::forecast {

struct Product {
  const Knowledge& knowledge;
  std::span<const float> exponents;  // a line for each level that was fitted, and each regime

  [[nodiscard]] bool knows_times() const {
    return std::ssize(exponents) > Index{kRegimes} * kWidth;
  }
};

// When each sequence's next event will happen. Both are empty if that is known for none.
struct NextTimes {
  std::span<const Micros> instants;
  std::span<const Micros> local_times;
};

// Row i of `out` is the distribution of the state after sequence i.
void all_chances(const Product& product, const Users& users, const NextTimes& at, double* out,
                 int n_threads, Progress& progress);

// Row i of the outputs has the `top` likeliest states after sequence i. Where fewer are possible,
// it ends in states of -1 and chances of 0.
void likeliest(const Product& product, const Users& users, const NextTimes& at, Index top,
               Code* states, double* chances, int n_threads, Progress& progress);

enum Method : std::uint8_t { kPersonal, kGivenTheTime, kOwnHistory, kStay, kMethods };

// Scores the same events as chains::evaluate. `weights` has one for each sequence.
std::array<chains::Evaluation, kMethods> evaluate(const Product& product, const Users& users,
                                                  std::span<const double> weights, Index n_ranks,
                                                  int n_threads, Progress& progress);

}  // namespace trailmix::forecast
