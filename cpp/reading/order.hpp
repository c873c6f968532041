// Puts the rows of a log in order.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/types.hpp"

namespace trailmix::reading {

using Time = std::int64_t;  // microseconds

// Group g has the rows rows[offsets[g]] up to rows[offsets[g + 1]].
struct Order {
  std::vector<Index> rows;
  std::vector<Index> offsets;
};

// Orders rows by group, then by time unless `times` is empty, then by position.
Order order_rows(std::span<const Code> groups, Code n_groups, std::span<const Time> times);

// The rows of a log in the order of their source. A column of codes is empty if the log has none.
struct LogRows {
  std::span<const Code> files, users, sessions;
  std::span<const Time> times;
};

// How often time falls and rises from one row of a file to the next row of the same session, of
// the same user, and of anyone. The counts have the shape (files, 3 such levels, 2 directions).
// Times below `least_time` are unknown, and their rows are passed over.
std::vector<Index> count_steps(const LogRows& log, Code n_files, Time least_time);

// Orders UTF-8 labels: those made of digits by length and value, then the others alphabetically.
std::vector<Index> order_labels(std::span<const std::string_view> labels);

// Keeps sums and differences of times from overflowing. The bound is some 70,000 years.
void require_times(std::span<const Time> times, Index count);

}  // namespace trailmix::reading
