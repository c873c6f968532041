// The best fits found so far, no two of them alike.
#pragma once

#include "em/problem.hpp"

namespace trailmix::em {

class Pool {
 public:
  explicit Pool(Index capacity) : capacity_(capacity) {}

  // Records where a trial ended, and keeps its fit unless better ones leave no place for it.
  void offer(Fit fit);

  // Best first.
  [[nodiscard]] std::vector<Fit>& fits() { return fits_; }
  [[nodiscard]] const std::vector<Fit>& fits() const { return fits_; }

  // Draws a fit, the better ones more often.
  [[nodiscard]] const Fit& draw(Random& random) const;

  // The objective that a new fit must beat.
  [[nodiscard]] double entry_level() const;

  // Of all the trials offered, in order.
  [[nodiscard]] const std::vector<double>& objectives() const { return objectives_; }
  [[nodiscard]] Index n_trials() const { return std::ssize(objectives_); }
  [[nodiscard]] Index n_trials_at_best() const;
  [[nodiscard]] Index n_trials_since_gain() const { return n_trials() - trials_at_last_gain_; }

 private:
  Index capacity_;
  std::vector<Fit> fits_;
  std::vector<double> objectives_;
  Index trials_at_last_gain_ = 0;
};

}  // namespace trailmix::em
