#include "em/pool.hpp"

#include <algorithm>
#include <cmath>

namespace trailmix::em {
namespace {

// Trials stop short of convergence, so objectives this close are taken for one optimum.
constexpr double kSameRelative = 1e-5;
constexpr double kSameAbsolute = 1e-9;  // for objectives of about zero

// Fits whose size profiles are this close in every cluster compete for one place. It is about four
// points of share in a cluster that has a quarter of the data.
constexpr double kSameProfile = 0.04;

bool same_optimum(double a, double b) {
  return std::abs(a - b) <= kSameRelative * std::abs(a) + kSameAbsolute;
}

// The roots of the clusters' shares, sorted. Fits that differ only in detail agree in this, so a
// pool with one fit of each profile does not fill up with variants of its best.
std::vector<double> size_profile(const Fit& fit) {
  const auto sizes = fit.statistics.clusters();
  const double total = sum(sizes);
  std::vector<double> profile;
  for (const double size : sizes) profile.push_back(total > 0 ? std::sqrt(size / total) : 0);
  std::ranges::sort(profile);
  return profile;
}

bool alike(const Fit& a, const Fit& b) {
  const auto close = [](double x, double y) { return std::abs(x - y) < kSameProfile; };
  return same_optimum(a.objective, b.objective) ||
         std::ranges::equal(size_profile(a), size_profile(b), close);
}

}  // namespace

void Pool::offer(Fit fit) {
  if (std::isnan(fit.objective)) fit.objective = kWorst;
  objectives_.push_back(fit.objective);
  const bool is_gain = fits_.empty() || (fit.objective > fits_[0].objective &&
                                         !same_optimum(fit.objective, fits_[0].objective));
  if (is_gain) trials_at_last_gain_ = n_trials();

  for (const Fit& other : fits_) {
    if (other.objective >= fit.objective && alike(other, fit)) return;
  }
  std::erase_if(fits_, [&](const Fit& other) { return alike(other, fit); });
  fits_.push_back(std::move(fit));
  std::ranges::stable_sort(fits_, std::greater{}, &Fit::objective);
  if (std::ssize(fits_) > capacity_) fits_.pop_back();
}

const Fit& Pool::draw(Random& random) const {
  const double u = random.uniform();
  return fits_[static_cast<Index>(u * u * static_cast<double>(fits_.size()))];
}

double Pool::entry_level() const {
  return std::ssize(fits_) == capacity_ ? fits_.back().objective : kWorst;
}

Index Pool::n_trials_at_best() const {
  return std::ranges::count_if(
      objectives_, [&](double objective) { return same_optimum(fits_[0].objective, objective); });
}

}  // namespace trailmix::em
