// Membership as a multinomial logit of covariates, which have zero mean and unit covariance.
//
// Coefficients are a table with a line for each covariate, then the intercepts. The E-step needs
// only the unnormalised log prior x'b, so it takes covariates as counts. The same E-step on the
// covariates alone gives the normaliser A(b) = sum of w log sum_k exp(x'b_k), and its gradient.
#pragma once

#include "chains/counts.hpp"

namespace trailmix::chains {

class Logit {
 public:
  // `slope_precision` is that of a normal prior on the slopes.
  Logit(const Counts& covariates, double slope_precision, int n_threads);

  // The M-step, by L-BFGS. With s for the members' sums of covariates and the sizes, it moves the
  // coefficients b towards the maximum of s'b - A(b) + log_prior(b). Returns A at the result.
  double maximise(const Table& statistics, Table& coefficients);

  [[nodiscard]] double log_prior(const Table& coefficients) const;

 private:
  struct Point {
    Table coefficients;
    Table expected;  // the gradient of A
    double normaliser = 0;
  };

  void evaluate(Point& point);
  [[nodiscard]] Doubles gradient(const Table& observed, const Point& point) const;
  [[nodiscard]] Doubles inverse_hessian_guess(const Table& observed) const;

  const Counts& covariates_;
  double slope_precision_;
  int n_threads_;
  Point current_;
  Data::Scratch scratch_;
};

}  // namespace trailmix::chains
