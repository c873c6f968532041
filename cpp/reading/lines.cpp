#include "reading/lines.hpp"

#include <algorithm>

namespace trailmix::reading {
namespace {

// The length of the cell that `line` starts with, looking for its end from `from`.
std::size_t cell_length(std::string_view line, std::string_view separator, std::size_t from) {
  if (!separator.empty()) return std::min(line.find(separator, from), line.size());
  while (from < line.size() && !is_space(line[from])) ++from;
  return from;
}

// If `line` starts with a quoted label, puts it in `label` and returns its length with the quotes.
std::size_t unquote(std::string_view line, std::string& label) {
  if (!line.starts_with('"')) return 0;
  label.clear();
  for (std::size_t i = 1; i < line.size(); ++i) {
    if (line[i] == '"') {
      ++i;
      if (i == line.size() || line[i] != '"') return i;
    }
    label += line[i];
  }
  return 0;
}

void add_line(std::string_view line, std::string_view separator, Lines& lines) {
  std::string label;
  while (true) {
    while (!line.empty() && is_space(line.front()) &&
           (separator.empty() || !line.starts_with(separator))) {
      line.remove_prefix(1);
    }
    if (line.empty()) break;
    const std::size_t quoted = unquote(line, label);
    const std::size_t length = cell_length(line, separator, quoted);
    const bool in_quotes = quoted > 0 && trimmed(line.substr(quoted, length - quoted)).empty();
    lines.codes.push_back(cell_code(lines.labels, in_quotes ? label : line.substr(0, length)));
    line.remove_prefix(std::min(length + separator.size(), line.size()));
  }
  while (std::ssize(lines.codes) > lines.offsets.back() && lines.codes.back() == kGap) {
    lines.codes.pop_back();
  }
  lines.offsets.push_back(std::ssize(lines.codes));
}

}  // namespace

Lines split_lines(std::string_view text, std::string_view separator) {
  Lines lines;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find('\n'), text.size());
    add_line(text.substr(0, length), separator, lines);
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return lines;
}

}  // namespace trailmix::reading
