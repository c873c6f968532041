#include "places/stays.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_map>

namespace trailmix::places {
namespace {

constexpr double kEarthRadius = 6'371'008.8;
constexpr double kDegree = std::numbers::pi / 180;

// Metres from the Earth's centre. Means and distances then need no care at the poles or at 180°.
struct Point {
  double x, y, z;

  static Point at(double latitude, double longitude) {
    const double ring = kEarthRadius * std::cos(latitude * kDegree);
    return {ring * std::cos(longitude * kDegree), ring * std::sin(longitude * kDegree),
            kEarthRadius * std::sin(latitude * kDegree)};
  }
  [[nodiscard]] double latitude() const { return std::atan2(z, std::hypot(x, y)) / kDegree; }
  [[nodiscard]] double longitude() const { return std::atan2(y, x) / kDegree; }
  [[nodiscard]] double squared_distance(Point p) const {
    return (x - p.x) * (x - p.x) + (y - p.y) * (y - p.y) + (z - p.z) * (z - p.z);
  }
  [[nodiscard]] Point towards(Point p, double share) const {
    return {x + share * (p.x - x), y + share * (p.y - y), z + share * (p.z - z)};
  }
};

struct Stay {
  Index first, last;
  Point centre;
  Code place = kGap;
};

std::vector<Stay> scan(const Fixes& fixes, Index begin, Index end, const StayRule& rule) {
  std::vector<Stay> stays;
  const auto drop_if_brief = [&] {
    if (stays.empty()) return;
    const Time duration = fixes.times[stays.back().last] - fixes.times[stays.back().first];
    if (duration < rule.min_duration) stays.pop_back();
  };
  for (Index i = begin; i < end; ++i) {
    const Point point = Point::at(fixes.latitudes[i], fixes.longitudes[i]);
    if (i > begin && fixes.times[i] - fixes.times[i - 1] <= rule.max_gap &&
        stays.back().centre.squared_distance(point) <= rule.radius * rule.radius) {
      Stay& stay = stays.back();
      stay.last = i;
      stay.centre = stay.centre.towards(point, 1.0 / static_cast<double>(i - stay.first + 1));
    } else {
      drop_if_brief();
      stays.push_back({i, i, point});
    }
  }
  drop_if_brief();
  return stays;
}

// Places by their cube in a grid, so that finding a near one does not depend on their number.
class PlaceGrid {
 public:
  explicit PlaceGrid(double radius) : radius_(radius) {}

  Code nearest_or_new(Point point) {
    Code nearest = kGap;
    double least = radius_ * radius_;
    // Cubes are two radii wide, so the ball around a point touches only those of its corners.
    for (int corner = 0; corner < 8; ++corner) {
      const auto side = [&](int bit) { return (corner & bit) != 0 ? radius_ : -radius_; };
      const auto [first, last] =
          places_.equal_range(cube({point.x + side(1), point.y + side(2), point.z + side(4)}));
      for (auto entry = first; entry != last; ++entry) {
        const double distance = centres_[entry->second].squared_distance(point);
        if (distance < least) {
          least = distance;
          nearest = entry->second;
        }
      }
    }
    if (nearest != kGap) return nearest;
    const auto place = static_cast<Code>(centres_.size());
    centres_.push_back(point);
    places_.emplace(cube(point), place);
    return place;
  }

 private:
  // Far cubes may share a key, which costs a comparison and no more.
  [[nodiscard]] Index cube(Point p) const {
    const auto cell = [&](double v) { return static_cast<Index>(std::floor(v / (2 * radius_))); };
    return (cell(p.x) * 100'003 + cell(p.y)) * 100'003 + cell(p.z);
  }

  double radius_;
  std::vector<Point> centres_;
  std::unordered_multimap<Index, Code> places_;
};

void assign_places(std::vector<Stay>& stays, std::span<const Time> times, double radius) {
  std::vector<std::pair<Time, std::size_t>> longest_first(stays.size());
  for (std::size_t i = 0; i < stays.size(); ++i) {
    longest_first[i] = {times[stays[i].first] - times[stays[i].last], i};
  }
  std::ranges::sort(longest_first);
  PlaceGrid grid(radius);
  for (const auto& entry : longest_first) {
    Stay& stay = stays[entry.second];
    stay.place = grid.nearest_or_new(stay.centre);
  }
}

}  // namespace

Stays find_stays(const Fixes& fixes, const StayRule& rule) {
  const Index n_fixes = std::ssize(fixes.times);
  require_offsets(fixes.offsets, n_fixes);
  reading::require_times(fixes.times, n_fixes);
  for (const auto angles : {fixes.latitudes, fixes.longitudes}) {
    require(std::ssize(angles) == n_fixes &&
                std::ranges::all_of(angles, [](double angle) { return std::abs(angle) <= 360; }),
            "each fix needs coordinates in degrees");
  }
  require(rule.radius >= 1 && rule.radius <= kEarthRadius, "the radius is out of range");

  Stays all;
  for (std::size_t user = 0; user + 1 < fixes.offsets.size(); ++user) {
    auto stays = scan(fixes, fixes.offsets[user], fixes.offsets[user + 1], rule);
    assign_places(stays, fixes.times, rule.radius);
    for (const Stay& stay : stays) {
      all.first_fixes.push_back(stay.first);
      all.last_fixes.push_back(stay.last);
      all.places.push_back(stay.place);
      all.latitudes.push_back(stay.centre.latitude());
      all.longitudes.push_back(stay.centre.longitude());
    }
  }
  return all;
}

}  // namespace trailmix::places
