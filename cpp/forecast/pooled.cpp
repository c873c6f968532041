#include "forecast/pooled.hpp"

#include <utility>

namespace trailmix::forecast {
namespace {

// A larger log is sampled: more events would cost memory, and hardly change the counts' ratios.
constexpr Index kMostEvents = 1 << 20;
constexpr Index kEventsBetweenChecks = 1 << 14;
constexpr double kPseudoCount = 0.5;  // Jeffreys' prior

}  // namespace

void CountTable::add(Hash key, double count) {
  Slot& slot = slots_[position(key)];
  slot.count += count;
  if (slot.key == key) return;
  slot.key = key;
  if (2 * ++n_used_ < slots_.size()) return;
  for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (old.key != 0) slots_[position(old.key)] = old;
  }
}

Pooled count_pooled(const EventLog& log, std::span<const double> weights,
                    const chains::StateSpace& space, Progress& progress) {
  log.check(space);
  require(std::ssize(weights) == log.sequences.size(), "there must be one weight a sequence");
  const Hash one_in = log.sequences.codes.size() / kMostEvents + 1;
  Pooled pooled{{}, std::vector<double>(space.n_states, kPseudoCount)};
  double n_events = kPseudoCount * space.n_states;
  double n_moves = 2 * kPseudoCount;
  double n_stays = kPseudoCount;
  Hash n_seen = 0;
  for (Index i = 0; i < log.sequences.size(); ++i) {
    const double weight = weights[i];
    for (Index step = 0; weight > 0 && step <= log.sequences[i].size; ++step) {
      const Code state = log.outcome(i, step, space);
      if (state == kGap) continue;
      pooled.frequencies[state] += weight;
      n_events += weight;
      if (++n_seen % kEventsBetweenChecks == 0) progress.should_stop();
      if (mix_bits(n_seen) % one_in != 0) continue;

      const Moment now = log.moment(i, step);
      n_moves += now.last >= 0 ? weight : 0;
      n_stays += now.last == state ? weight : 0;
      for_each_context(now, [&](Expert /*expert*/, Hash context) {
        pooled.table.add(context, weight);
        pooled.table.add(context + 1 + state, weight);
      });
    }
  }
  for (double& frequency : pooled.frequencies) frequency /= n_events;
  pooled.chance_of_stay = n_stays / n_moves;
  return pooled;
}

}  // namespace trailmix::forecast
