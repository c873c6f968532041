// Fitting a mixture: by plain EM, or by a search for the best of EM's many local optima.
#pragma once

#include "em/problem.hpp"

namespace trailmix::em {

struct Settings {
  bool search;      // otherwise one climb from each start
  bool accelerate;  // those climbs; a search always does
  Index effort;     // the number of random starts; a search scales all its work to match
  Index max_steps;
  double tolerance;
  std::uint64_t seed;
  int n_threads;
};

struct Outcome {
  Fit best;
  std::vector<double> trials;  // where each trial ended, under the prior that they competed by
  Index n_best = 0;            // how many of them reached the best
  Index n_passes = 0;          // over the whole data
};

// Given `starts`, climbs alone make no random ones; the search makes them as well.
Outcome fit(const Problem& problem, std::vector<Fit> starts, const Settings& settings,
            Progress& progress);

}  // namespace trailmix::em
