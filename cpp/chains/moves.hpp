// Places for EM to start from: at random, or a move away from a fit that it has reached.
#pragma once

#include "chains/anneal.hpp"

namespace trailmix::chains {

// Each method edits expected counts, and leaves it to the next M-step to make probabilities of
// them.
class Starts {
 public:
  Starts(const ChainProblem& problem, int n_threads);

  // Noisy copies of the pooled chain.
  [[nodiscard]] em::Fit noisy_copies(Random& random) const;

  // Drops one cluster and splits another into two noisy copies.
  [[nodiscard]] em::Fit drop_and_split(const em::Fit& from, Random& random) const;

  // Drops one cluster and starts a small one around a unit that `logs` explains badly.
  [[nodiscard]] em::Fit drop_and_seed(const em::Fit& from, const Table& logs, Random& random) const;

  // Blurs every cluster and adds noise, to cross the low walls between optima that are alike.
  [[nodiscard]] em::Fit shake(const em::Fit& from, Random& random) const;

  // These counts plus a trace of the pooled ones, since EM never leaves a zero.
  [[nodiscard]] em::Fit loosened(Table counts) const;

 private:
  [[nodiscard]] int choose_dropped(std::span<const double> sizes, Random& random) const;
  [[nodiscard]] Index badly_fitted_unit(const Table& logs, Random& random) const;
  [[nodiscard]] double noise(Random& random) const;
  template <class Visit>
  void for_each_cell(Table& counts, std::uint64_t seed, const Visit& visit) const;

  const Dataset& data_;
  em::Shape shape_;
  int n_threads_;
  double total_weight_;
  double mean_length_;
};

// Chooses among the moves at random. Each kind finds optima that the others miss.
class ChainMoves : public em::Moves {
 public:
  ChainMoves(const ChainProblem& problem, const em::Fit& best, const em::MoveOptions& options,
             Progress& progress);

  [[nodiscard]] em::Proposal propose(const em::Fit& from, Random& random) const override;

 private:
  [[nodiscard]] Table logs_of(const em::Fit& fit) const;
  [[nodiscard]] em::Proposal annealed(const Annealer& annealer, const em::Fit& from,
                                      Random& random) const;

  const ChainProblem& problem_;
  em::MoveOptions options_;
  Progress& progress_;
  Starts starts_;
  Index n_sweeps_;
  std::optional<Annealer> annealer_;  // only where annealing pays
};

}  // namespace trailmix::chains
