#include "forecast/prefixes.hpp"

#include <algorithm>
#include <array>

#include "forecast/forest.hpp"

namespace trailmix::forecast {
namespace {

constexpr std::uint8_t kLastBin = kBins - 1;  // stands for no state, and for many visits

// The end of the run of ever longer prefixes of one case that starts at `begin`.
Index end_of_run(const Prefixes& prefixes, Index begin) {
  Index end = begin + 1;
  while (end < std::ssize(prefixes.cases) && prefixes.cases[end] == prefixes.cases[begin] &&
         prefixes.lengths[end] >= prefixes.lengths[end - 1]) {
    ++end;
  }
  return end;
}

}  // namespace

void Prefixes::check() const {
  require(cases.size() == lengths.size(), "each prefix needs a case and a length");
  require(std::ssize(state_bins) == sequences.n_states, "each state needs a bin");
  require(n_main >= 0 && n_main < kBins, "there are too many main states");
  require_range(state_bins, 0, kBins, "a state's bin is out of range");
  for (std::size_t i = 0; i < cases.size(); ++i) {
    require(cases[i] >= 0 && cases[i] < sequences.size(), "a prefix is of no case");
    require(lengths[i] >= 0 && lengths[i] <= std::ssize(sequences[cases[i]]),
            "a prefix is longer than its case");
  }
}

Pasts describe_pasts(const Prefixes& prefixes) {
  prefixes.check();
  const std::span<const Code> codes = prefixes.sequences.codes;
  const auto bin_at = [&](Index event) {
    return event < 0 ? kLastBin : static_cast<std::uint8_t>(prefixes.state_bins[codes[event]]);
  };

  Pasts pasts;
  for (Index row = 0; row < std::ssize(prefixes.cases);) {
    const Index start = prefixes.sequences.offsets[prefixes.cases[row]];
    std::array<std::uint8_t, kBins> visits{};
    Index n_events = 0;
    Index last = -1;
    Index previous = -1;
    Index first = -1;
    Index event = start;
    for (const Index end = end_of_run(prefixes, row); row < end; ++row) {
      for (; event < start + prefixes.lengths[row]; ++event) {
        if (codes[event] == kGap) continue;
        if (n_events++ == 0) first = event;
        previous = last;
        last = event;
        if (visits[bin_at(event)] < kLastBin) ++visits[bin_at(event)];
      }
      pasts.bins.insert(pasts.bins.end(), {bin_at(last), bin_at(previous), bin_at(first)});
      pasts.bins.insert(pasts.bins.end(), visits.begin(), visits.begin() + prefixes.n_main);
      pasts.landmarks.insert(pasts.landmarks.end(), {n_events, last, previous, first});
    }
  }
  return pasts;
}

Futures describe_futures(const Prefixes& prefixes) {
  prefixes.check();
  const Index n_rows = std::ssize(prefixes.cases);
  const Code n_states = prefixes.sequences.n_states;
  Futures futures{std::vector<std::uint64_t>(n_rows), std::vector<Index>(n_rows),
                  std::vector<Index>(n_states), std::vector<Index>(n_states)};
  std::vector<Index> visited_in_run(n_states, -1);

  for (Index begin = 0, end = 0; begin < n_rows; begin = end) {
    end = end_of_run(prefixes, begin);
    const std::span<const Code> steps = prefixes.sequences[prefixes.cases[begin]];
    // Note each first visit at the longest prefix that comes before it.
    Index after = begin;  // the first prefix that includes the step
    for (Index step = 0; step < std::ssize(steps); ++step) {
      const Code state = steps[step];
      if (state == kGap || visited_in_run[state] == begin) continue;
      visited_in_run[state] = begin;
      while (after < end && prefixes.lengths[after] <= step) ++after;
      futures.n_before[state] += after - begin;
      futures.n_after[state] += end - after;
      if (after == begin) continue;
      const Code bin = prefixes.state_bins[state];
      if (bin < prefixes.n_main) {
        futures.main_ahead[after - 1] |= std::uint64_t{1} << bin;
      } else {
        ++futures.n_others_ahead[after - 1];
      }
    }
    // What lies ahead of a prefix lies ahead of the shorter ones too.
    for (Index row = end - 1; row > begin; --row) {
      futures.main_ahead[row - 1] |= futures.main_ahead[row];
      futures.n_others_ahead[row - 1] += futures.n_others_ahead[row];
    }
  }
  return futures;
}

}  // namespace trailmix::forecast
