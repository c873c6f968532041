#include "reading/order.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <tuple>

namespace trailmix::reading {
namespace {

// Deals the rows into about as many equal spans of time, which leaves little to compare.
class TimeSorter {
 public:
  void sort(std::span<Index> rows, std::span<const Time> times) {
    keyed_.resize(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) keyed_[i] = {times[rows[i]], rows[i]};
    if (std::ranges::is_sorted(keyed_)) return;
    const auto [least, most] = std::ranges::minmax(keyed_);
    const Time low = least.first;
    const Time high = most.first;
    const auto since_first = [low](Time time) { return std::uint64_t(time) - std::uint64_t(low); };
    const auto shift = static_cast<int>(std::bit_width(since_first(high) / rows.size() / 2));
    starts_.assign((since_first(high) >> shift) + 2, 0);
    for (const auto& key : keyed_) ++starts_[since_first(key.first) >> shift];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    dealt_.resize(rows.size());
    for (const auto& key : keyed_) dealt_[--starts_[since_first(key.first) >> shift]] = key;
    for (std::size_t span = 0; span + 1 < starts_.size(); ++span) {
      if (starts_[span + 1] - starts_[span] < 2) continue;
      std::sort(dealt_.begin() + starts_[span], dealt_.begin() + starts_[span + 1]);
    }
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = dealt_[i].second;
  }

 private:
  std::vector<std::pair<Time, Index>> keyed_, dealt_;
  std::vector<Index> starts_;
};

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
  TimeSorter sorter;
  for (Code group = 0; group < n_groups && !times.empty(); ++group) {
    const Index first = offsets[group];
    sorter.sort(std::span(order.rows).subspan(first, offsets[group + 1] - first), times);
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
