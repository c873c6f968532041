#include "reading/order.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace trailmix::reading {
namespace {

void sort_by_time(std::span<Index> rows, std::span<const Time> times,
                  std::vector<std::pair<Time, Index>>& keyed) {
  keyed.resize(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) keyed[i] = {times[rows[i]], rows[i]};
  if (std::ranges::is_sorted(keyed)) return;
  std::sort(keyed.begin(), keyed.end());
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = keyed[i].second;
}

}  // namespace

Order order_rows(std::span<const Code> groups, Code n_groups, std::span<const Time> times) {
  require(n_groups >= 0, "the number of groups must not be negative");
  require_range(groups, 0, n_groups, "groups must be below their number");
  require(times.empty() || times.size() == groups.size(), "there must be one time a row");
  Order order{std::vector<Index>(groups.size()), std::vector<Index>(Index{n_groups} + 1)};
  auto& offsets = order.offsets;
  for (const Code group : groups) ++offsets[group];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  for (Index row = std::ssize(groups) - 1; row >= 0; --row) {
    order.rows[--offsets[groups[row]]] = row;
  }
  std::vector<std::pair<Time, Index>> keyed;
  for (Code group = 0; group < n_groups && !times.empty(); ++group) {
    const Index first = offsets[group];
    sort_by_time(std::span(order.rows).subspan(first, offsets[group + 1] - first), times, keyed);
  }
  return order;
}

std::vector<Index> order_labels(std::span<const std::string_view> labels) {
  std::vector<std::tuple<std::size_t, std::string_view, Index>> keyed(labels.size());
  for (Index i = 0; i < std::ssize(labels); ++i) {
    const bool digits = labels[i].find_first_not_of("0123456789") == std::string_view::npos;
    keyed[i] = {digits ? labels[i].size() : std::string_view::npos, labels[i], i};
  }
  std::ranges::sort(keyed);
  std::vector<Index> order(labels.size());
  std::ranges::transform(keyed, order.begin(), [](const auto& key) { return std::get<2>(key); });
  return order;
}

void require_times(std::span<const Time> times, Index count) {
  constexpr Time kBound = Time{1} << 61;
  require(std::ssize(times) == count, "there must be one time a row");
  require(std::ranges::all_of(times, [](Time time) { return time > -kBound && time < kBound; }),
          "a time is out of range");
}

}  // namespace trailmix::reading
