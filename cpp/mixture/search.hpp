// Finding the best of EM's many local optima.
#pragma once

#include "mixture/trials.hpp"

namespace trailmix::mixture {

struct Outcome {
  Fit best;
  std::vector<double> trials;  // the objective at which each run on the whole data ended
  Index n_best = 0;            // how many of them reached the best
  Index n_passes = 0;          // over the whole data
};

// `given` holds expected counts to start from. Plain EM then makes no random starts; the search
// makes them as well.
Outcome fit(const Model& model, const Counts& counts, std::vector<Table> given,
            const Settings& settings, Watch& watch);

// Runs of EM whose data is elsewhere, one after another. `pooled` is as Counts::pooled.
Outcome fit_remote(const Model& model, const Expect& expect, std::vector<double> pooled,
                   std::vector<Table> given, const Settings& settings, Watch& watch);

}  // namespace trailmix::mixture
