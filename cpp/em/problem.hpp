// What a mixture model must offer in order to be fitted: an M-step, an E-step, and moves.
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "em/table.hpp"
#include "runtime/progress.hpp"
#include "runtime/random.hpp"

namespace trailmix::em {

inline constexpr double kWorst = -std::numeric_limits<double>::infinity();

// A point in parameter space, held as the expected counts whose M-step it is. Counts, unlike
// probabilities, can be split and merged, and their roots are the natural scale for extrapolation.
struct Fit {
  Fit() = default;
  explicit Fit(Table start) : statistics(std::move(start)) {}

  Table statistics;
  // The logit of membership has no closed M-step, so each one starts from the last one's result.
  // Empty at a new start, and without covariates.
  Table coefficients;
  double log_likelihood = kWorst;
  double objective = kWorst;  // the log-likelihood plus the log prior
  std::vector<double> trace;  // the objective after each step that was kept
  bool converged = false;
};

// The two halves of an EM step. An object holds the parameters between them, and serves one run
// at a time.
class Steps {
 public:
  virtual ~Steps() = default;

  // The M-step: sets the parameters from the fit's statistics. Returns their log prior, scaled to
  // be at most 0.
  virtual double maximise(Fit& fit) = 0;

  // The E-step, or one pass over the data: fills `statistics` and returns the log-likelihood.
  virtual double expect(Table& statistics) = 0;
};

struct Proposal {
  Fit fit;
  double passes = 0;  // what making it cost
};

// Ways out of a local optimum. Several threads may propose at once.
class Moves {
 public:
  virtual ~Moves() = default;
  [[nodiscard]] virtual Proposal propose(const Fit& from, Random& random) const = 0;
};

struct MoveOptions {
  double budget;      // the passes that the search may make in all
  bool restarts;      // whether a move may ignore its fit and start afresh
  bool large_passes;  // whether threads share one trial, instead of each running its own
  int n_threads;      // for one move
};

class Problem;

// A cheaper problem whose good fits are good starts for the real one.
struct StandIn {
  std::unique_ptr<Problem> problem;
  std::function<Fit(Fit)> carry_back;  // from a fit of the stand-in to a start for the real problem
  bool has_same_optima = false;        // but for noise
};

// A model with a number of clusters and a prior, and the data to fit it to.
class Problem {
 public:
  virtual ~Problem() = default;

  [[nodiscard]] virtual Shape shape() const = 0;
  // Roughly the nanoseconds of one EM step on one thread. It must not depend on the machine.
  [[nodiscard]] virtual double pass_cost() const = 0;

  [[nodiscard]] virtual std::unique_ptr<Steps> steps(int n_threads) const = 0;

  [[nodiscard]] virtual Fit random_start(Random& random, int n_threads) const = 0;
  // Puts an empty cluster of `fit` to use.
  [[nodiscard]] virtual Fit fill_empty_cluster(const Fit& fit, Random& random,
                                               int n_threads) const = 0;
  // The moves that suit data whose best fit so far is `best`.
  [[nodiscard]] virtual std::unique_ptr<Moves> moves(const Fit& best, const MoveOptions& options,
                                                     Progress& progress) const = 0;

  // The prior's pseudo-counts, over all clusters, for each event of the data.
  [[nodiscard]] virtual double prior_weight() const = 0;
  [[nodiscard]] virtual std::unique_ptr<Problem> with_prior_scaled(double factor) const = 0;

  // A sample to search before the whole, if the data is large enough for that to pay.
  [[nodiscard]] virtual std::optional<StandIn> warm_up_sample(Random random,
                                                              int n_threads) const = 0;
  // A problem on which all of the search should be made instead, if there is one.
  [[nodiscard]] virtual std::optional<StandIn> search_instead(int n_threads) const = 0;
};

}  // namespace trailmix::em
