// The joint probability of labels and topics as a function of the priors (equations 11 to 13).
#pragma once

#include <array>
#include <span>
#include <utility>
#include <vector>

#include "dntm/sampler.hpp"

namespace trailmix::dntm {

// How often each count occurs in a table. That is all that a Dirichlet's evidence depends on.
class Histogram {
 public:
  void add(Code count) {
    if (count < kSmall) {
      ++small_[count];
    } else {
      large_.push_back(count);
    }
  }
  void add_all(std::span<const Code> counts);
  void add(const Histogram& other);

  // Call once, after the last add.
  void finish();

  // Counts of one that no table holds.
  void add_ones(Index times) { bins_.emplace_back(1, static_cast<double>(times)); }

  // The sum over counts n of log Gamma(n + x) - log Gamma(x), and its derivative in x.
  [[nodiscard]] double log_rising(double x) const;
  [[nodiscard]] double slope(double x) const;

 private:
  static constexpr Code kSmall = 64;
  std::array<Index, kSmall> small_{};
  std::vector<Code> large_;
  std::vector<std::pair<double, double>> bins_;  // (count, how often), without the zeros
};

class Evidence {
 public:
  explicit Evidence(const Sampler& sampler);

  [[nodiscard]] double log_joint(const Priors& priors) const;

  // A few steps of Minka's (2000) fixed-point iteration, each of which raises log_joint.
  [[nodiscard]] Priors improve(Priors priors) const;

 private:
  // A symmetric Dirichlet's counts, the sums of its rows, and the length of a row.
  struct Symmetric {
    const Histogram& cells;
    const Histogram& sums;
    double outcomes;
  };
  [[nodiscard]] Symmetric labels_at(std::size_t distance, const Priors& priors) const;

  Code n_labels_;
  Histogram document_sizes_, firsts_, totals_;
  std::vector<Histogram> documents_;  // by topic
  std::vector<Histogram> pairs_;      // by distance
};

}  // namespace trailmix::dntm
