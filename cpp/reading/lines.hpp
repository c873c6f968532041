// Text with one sequence a line.
#pragma once

#include "reading/dictionary.hpp"

namespace trailmix::reading {

struct Lines {
  std::vector<Code> codes;
  std::vector<Index> offsets{0};
  Dictionary labels;
};

// Splits each line at `separator`, or at runs of white space if that is empty. A label may stand
// in double quotes. A blank cell is a gap, except at the end of its line.
Lines split_lines(std::string_view text, std::string_view separator);

}  // namespace trailmix::reading
