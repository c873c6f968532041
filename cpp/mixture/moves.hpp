// Places for EM to start from.
#pragma once

#include "mixture/em.hpp"

namespace trailmix::mixture {

class Moves {
 public:
  // `pooled` has each line's total count, and then the total weight.
  Moves(const Model& model, std::vector<double> pooled);

  // Noisy copies of the pooled chain.
  [[nodiscard]] Fit start(Random& random, int n_threads) const;

  // Drops one cluster and splits another into two noisy copies.
  [[nodiscard]] Fit reseat(const Fit& from, Random& random, int n_threads) const;

  // Drops one cluster and starts a small one around a unit that `logs` explains badly.
  [[nodiscard]] Fit reseed(const Fit& from, const Counts& data, const Table& logs, Random& random,
                           int n_threads) const;

  // Blurs every cluster and adds noise, to cross the low walls between optima that are alike.
  [[nodiscard]] Fit shake(const Fit& from, Random& random, int n_threads) const;

  // A start at these counts plus a trace of the pooled ones, since EM never leaves a zero.
  [[nodiscard]] Fit loosened(Table counts, int n_threads) const;

 private:
  [[nodiscard]] int choose_dropped(const double* sizes, Random& random) const;
  [[nodiscard]] double noise(Random& random) const;
  template <class Visit>
  void for_each_cell(Table& counts, std::uint64_t seed, int n_threads, const Visit& visit) const;

  const Model& model_;
  std::vector<double> pooled_;
  double mean_length_;
};

}  // namespace trailmix::mixture
