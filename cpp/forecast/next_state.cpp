#include "forecast/next_state.hpp"

#include <algorithm>

#include "chains/top_list.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::forecast {
namespace {

using chains::NextState;
using Place = NextState::Place;

// Calls visit(piece, panel, situation) at every point of the log. Pieces run side by side.
template <class Visit>
void for_each_situation(const Product& product, const Users& users, std::span<const Index> pieces,
                        int n_threads, Progress& progress, const Visit& visit) {
  parallel_for(std::ssize(pieces) - 1, n_threads, [&](Index piece, int /*thread*/) {
    Panel panel(product.knowledge);
    Replay replay(product.knowledge.chains, users);
    const std::function<void(const Situation&)> at_point = [&](const Situation& now) {
      visit(piece, panel, now);
    };
    for (Index user = pieces[piece]; user < pieces[piece + 1]; ++user)
      replay.run(user, at_point, progress);
    progress.should_stop();
  });
}

Level level_of(const Product& product, const EventLog& log, bool has_next_time) {
  if (!product.knows_times()) return kNoTimes;
  if (has_next_time) return kNextTime;
  return log.has_times() ? kLastTime : kNoTimes;
}

// Calls visit(panel, situation, chances) with the forecast after each sequence.
template <class Visit>
void for_each_forecast(const Product& product, const Users& users, const NextTimes& at,
                       int n_threads, Progress& progress, const Visit& visit) {
  users.check(product.knowledge.chains.space());
  const EventLog& log = users.log;
  require(at.instants.size() == at.local_times.size() &&
              (at.instants.empty() || std::ssize(at.instants) == log.sequences.size()),
          "there must be one next time a sequence, or none");
  const auto at_point = [&](Index /*piece*/, Panel& panel, const Situation& point) {
    const Index i = point.sequence;
    const bool is_copy = point.turn > 0 && users.order[point.turn - 1] == i;
    if (point.moment.step < log.sequences[i].size || is_copy) return;
    Situation now = point;
    if (!at.instants.empty()) now.moment.set_next_time({at.instants[i], at.local_times[i]});
    panel.consult(now);
    const Level level = level_of(product, log, now.moment.next_time.is_known());
    visit(panel, now, panel.product(level, product.exponents.data()));
  };
  for_each_situation(product, users, users.pieces(), n_threads, progress, at_point);
}

void compare(double other, double its_chance, Place& place) {
  place.above += other > its_chance ? 1 : 0;
  place.tied += other == its_chance ? 1 : 0;
}

void score_product(const Panel& panel, const Chances& chances, Code truth, double weight,
                   chains::Evaluation& sums) {
  const auto among_rest = [&](Code state) {
    return chances.scale_of_rest * panel.mixture().chance(state);
  };
  const double chance =
      panel.is_candidate(truth) ? chances.of_candidates[panel.place(truth)] : among_rest(truth);
  Place place;
  for (std::size_t j = 0; j < panel.candidates().size(); ++j)
    compare(chances.of_candidates[j], chance, place);
  if (place.above < std::ssize(sums.ranks)) {
    double least = chance / chances.scale_of_rest;
    panel.mixture().for_each_likely(least, [&](Code state) {
      if (!panel.is_candidate(state)) compare(among_rest(state), chance, place);
      if (place.above >= std::ssize(sums.ranks)) least = NextState::kStopScan;
    });
  }
  sums.add(chance, place, weight);
}

// Counts the states that are not left out, and have a chance of `scale` times their frequency.
template <class LeftOut>
void compare_by_frequency(const Knowledge& knowledge, double scale, double its_chance, Index enough,
                          const LeftOut& is_left_out, Place& place) {
  for (const Code state : knowledge.by_frequency) {
    const double other = scale * knowledge.pooled.frequencies[state];
    if (other < its_chance || place.above >= enough) return;
    if (!is_left_out(state)) compare(other, its_chance, place);
  }
}

void score_own_history(const Knowledge& knowledge, const Panel& panel, Code truth, double weight,
                       chains::Evaluation& sums) {
  const auto rest = static_cast<int>(panel.candidates().size());
  const double scale = panel.own_chance(rest) / panel.frequency(rest);
  const double chance = panel.is_candidate(truth) ? panel.own_chance(panel.place(truth))
                                                  : scale * knowledge.pooled.frequencies[truth];
  Place place;
  for (int j = 0; j < rest; ++j) compare(panel.own_chance(j), chance, place);
  const auto is_candidate = [&](Code state) { return panel.is_candidate(state); };
  compare_by_frequency(knowledge, scale, chance, std::ssize(sums.ranks), is_candidate, place);
  sums.add(chance, place, weight);
}

// The last state is named first, and has the usual chance of a stay. The others follow by
// frequency.
void score_stay(const Knowledge& knowledge, Code last, Code truth, double weight,
                chains::Evaluation& sums) {
  const Pooled& pooled = knowledge.pooled;
  if (truth == last) {
    sums.add(pooled.frequencies.size() == 1 ? 1 : pooled.chance_of_stay, {0, 1}, weight);
    return;
  }
  const double scale = last < 0 ? 1 : (1 - pooled.chance_of_stay) / (1 - pooled.frequencies[last]);
  const double chance = scale * pooled.frequencies[truth];
  Place place{last < 0 ? 0 : 1, 0};
  const auto is_last = [last](Code state) { return state == last; };
  compare_by_frequency(knowledge, scale, chance, std::ssize(sums.ranks), is_last, place);
  sums.add(chance, place, weight);
}

}  // namespace

void all_chances(const Product& product, const Users& users, const NextTimes& at, double* out,
                 int n_threads, Progress& progress) {
  const chains::Chains& chains = product.knowledge.chains;
  const Index n_states = chains.space().n_states;
  const auto write = [&](const Panel& panel, const Situation& now, const Chances& chances) {
    double* row = out + now.sequence * n_states;
    std::vector<double> scratch = chains.make_scratch();
    chains.next_state(now.context, panel.posterior().data(), row, scratch.data());
    for (Index state = 0; state < n_states; ++state) row[state] *= chances.scale_of_rest;
    for (const Code state : panel.candidates())
      row[state] = chances.of_candidates[panel.place(state)];
  };
  for_each_forecast(product, users, at, n_threads, progress, write);
}

void likeliest(const Product& product, const Users& users, const NextTimes& at, Index top,
               Code* states, double* chances, int n_threads, Progress& progress) {
  require(top >= 1, "top must be at least 1");
  const auto write = [&](const Panel& panel, const Situation& now, const Chances& forecast) {
    chains::TopList list(states + now.sequence * top, chances + now.sequence * top, top);
    for (const Code state : panel.candidates())
      list.offer(state, forecast.of_candidates[panel.place(state)]);
    double least = list.least() / forecast.scale_of_rest;
    panel.mixture().for_each_likely(least, [&](Code state) {
      if (panel.is_candidate(state)) return;
      list.offer(state, forecast.scale_of_rest * panel.mixture().chance(state));
      least = list.least() / forecast.scale_of_rest;
    });
  };
  for_each_forecast(product, users, at, n_threads, progress, write);
}

std::array<chains::Evaluation, kMethods> evaluate(const Product& product, const Users& users,
                                                  std::span<const double> weights, Index n_ranks,
                                                  int n_threads, Progress& progress) {
  const Knowledge& knowledge = product.knowledge;
  const chains::StateSpace& space = knowledge.chains.space();
  users.check(space);
  require(std::ssize(weights) == users.log.sequences.size(), "there must be one weight a sequence");
  std::array<chains::Evaluation, kMethods> total;
  total.fill({0, 0, std::vector<double>(std::clamp<Index>(n_ranks, 1, space.n_states))});
  const std::vector<Index> pieces = users.pieces();
  std::vector parts(pieces.size() - 1, total);

  const auto score = [&](Index piece, Panel& panel, const Situation& now) {
    const Code truth = users.log.outcome(now.sequence, now.moment.step, space);
    const Code last = now.moment.last;
    if (truth == kGap || last == kNothing || (last == kGap && space.order > 0)) return;
    const double weight = weights[now.sequence];
    auto& sums = parts[piece];
    panel.consult(now);
    const Level level = level_of(product, users.log, false);
    score_product(panel, panel.product(level, product.exponents.data()), truth, weight,
                  sums[kPersonal]);
    if (level == kLastTime) {
      const Level given = level_of(product, users.log, now.moment.next_time.is_known());
      score_product(panel, panel.product(given, product.exponents.data()), truth, weight,
                    sums[kGivenTheTime]);
    }
    score_own_history(knowledge, panel, truth, weight, sums[kOwnHistory]);
    score_stay(knowledge, last, truth, weight, sums[kStay]);
  };
  for_each_situation(product, users, pieces, n_threads, progress, score);

  for (const auto& part : parts) {
    for (int method = 0; method < kMethods; ++method) total[method].add(part[method]);
  }
  return total;
}

}  // namespace trailmix::forecast
