// Membership as a multinomial logit of covariates, which have zero mean and unit covariance.
//
// Coefficients are a table with a line for each covariate, then the intercepts. The E-step needs
// only the unnormalised log prior x'b, so it takes covariates as counts. The same E-step on the
// covariates alone gives the normaliser A(b) = sum of w log sum_k exp(x'b_k), and its gradient.
#pragma once

#include "mixture/counts.hpp"

namespace trailmix::mixture {

class Logit {
 public:
  // `ridge` is the precision of a normal prior on the slopes.
  Logit(const Counts& covariates, double ridge, int n_clusters, int n_threads);

  // The M-step: moves `coefficients` towards the maximum of sums'b - A(b) - ridge |slopes|^2 / 2.
  // Returns A at the result.
  double maximise(const double* sums, Table& coefficients);

  [[nodiscard]] double penalty(const Table& coefficients) const;

 private:
  struct Point {
    Table coefficients, expected;
    double normaliser = 0;
  };

  void evaluate(Point& point);
  [[nodiscard]] Table gradient(const double* sums, const Point& point) const;

  const Counts& covariates_;
  double ridge_;
  int n_clusters_;
  int n_threads_;
  Index stride_;
  Index n_slopes_;  // entries of the table before the intercepts
  Point current_;
  Counts::Scratch scratch_;
};

}  // namespace trailmix::mixture
