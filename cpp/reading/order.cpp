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

// Remembers the latest time of each group of rows, in a table that is small enough for the cache.
// Groups that share a slot displace each other, which loses some steps but never invents one.
class LatestTimes {
 public:
  // Notes a row's time, and returns that of its group's row before it, or else its own.
  Time exchange(Code file, Code user, Code session, Time time) {
    constexpr std::size_t kStride = 40503;  // 2^16 / golden ratio, which spreads a user's sessions
    Slot& slot = slots_[(std::size_t(user) + kStride * std::size_t(session)) % kSlots];
    const bool same_group = slot.file == file && slot.user == user && slot.session == session;
    const Time previous = same_group ? slot.time : time;
    slot = {time, file, user, session};
    return previous;
  }

 private:
  struct Slot {
    Time time = 0;
    Code file = kGap, user = kGap, session = kGap;
  };
  static constexpr std::size_t kSlots = std::size_t{1} << 14;
  std::vector<Slot> slots_ = std::vector<Slot>(kSlots);
};

}  // namespace

std::vector<Index> count_steps(const LogRows& log, Code n_files, Time least_time) {
  enum Level : std::uint8_t { kSession, kUser, kAnyone, kLevels };
  require(n_files > 0, "there must be a file");
  require_range(log.files, 0, n_files, "files must be below their number");
  for (const auto codes : {log.files, log.users, log.sessions}) {
    require(codes.empty() || codes.size() == log.times.size(), "there must be one code a row");
  }
  std::vector<Index> counts(Index{n_files} * kLevels * 2);
  LatestTimes of_session;
  LatestTimes of_user;
  Code previous_file = kGap;
  Time previous_time = 0;
  for (std::size_t row = 0; row < log.times.size(); ++row) {
    const Time time = log.times[row];
    if (time < least_time) continue;
    const Code file = log.files.empty() ? 0 : log.files[row];
    const Code user = log.users.empty() ? 0 : log.users[row];
    const auto count = [&](Level level, Time previous) {
      const Index position = (Index{file} * kLevels + level) * 2;
      counts[position] += Index{time < previous};
      counts[position + 1] += Index{time > previous};
    };
    if (!log.sessions.empty()) {
      count(kSession, of_session.exchange(file, user, log.sessions[row], time));
    }
    if (!log.users.empty()) count(kUser, of_user.exchange(file, user, 0, time));
    if (file == previous_file) count(kAnyone, previous_time);
    previous_file = file;
    previous_time = time;
  }
  return counts;
}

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
