// From GPS fixes to stays, and from stays to each person's places.
#pragma once

#include "reading/order.hpp"

namespace trailmix::places {

using reading::Time;

// Each user's fixes, in order of time. Coordinates are in degrees.
struct Fixes {
  std::span<const Index> offsets;
  std::span<const Time> times;
  std::span<const double> latitudes, longitudes;
};

struct StayRule {
  double radius;  // metres
  Time min_duration, max_gap;
};

// A stay runs from one fix to another. Its place is numbered within its user, from 0, and the
// coordinates are the stay's own centre.
struct Stays {
  std::vector<Index> first_fixes, last_fixes;
  std::vector<Code> places;
  std::vector<double> latitudes, longitudes;
};

// A stay is a run of fixes, each within the radius of the centre of those before it and within
// max_gap of the last, that lasts at least min_duration. Longest first, each stay then joins the
// nearest place within the radius, or founds one.
Stays find_stays(const Fixes& fixes, const StayRule& rule);

}  // namespace trailmix::places
