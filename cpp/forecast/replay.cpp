#include "forecast/replay.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/vectors.hpp"

namespace trailmix::forecast {
namespace {

using chains::kAfterGap;
using chains::Key;

constexpr Index kLeastEventsPerTask = 2048;
constexpr Index kMostTasks = 256;  // each has working memory for every state
constexpr Index kPointsBetweenChecks = 256;

// A forecast looks back over this many of the user's events, which bounds its cost.
constexpr std::size_t kRemembered = 1024;

// The band of the clock for a forecast. The next event's time is unknown, so the last stands in.
Code band_before(const chains::StateSpace& space, const chains::Events& events, Index step) {
  if (space.timing.steps_per_band > 0) return space.band_at(events, step);
  return step > 0 ? space.band_at(events, step - 1) : -1;
}

}  // namespace

void Users::check(const chains::StateSpace& space) const {
  log.check(space);
  history.check(space);
  require_offsets(runs, std::ssize(order));
  const Index n = log.sequences.size() + history.sequences.size();
  require(std::ranges::all_of(order, [n](Index i) { return i >= 0 && i < n; }),
          "there is no such sequence");
}

std::vector<Index> Users::pieces() const {
  const Index enough = std::max(kLeastEventsPerTask, std::ssize(log.sequences.codes) / kMostTasks);
  std::vector<Index> offsets{0};
  Index n_events = 0;
  for (Index user = 0; user + 1 < std::ssize(runs); ++user) {
    for (Index turn = runs[user]; turn < runs[user + 1]; ++turn) {
      if (order[turn] < log.sequences.size()) n_events += log.sequences[order[turn]].size;
    }
    if (n_events >= enough || user + 2 == std::ssize(runs)) {
      offsets.push_back(user + 1);
      n_events = 0;
    }
  }
  return offsets;
}

std::pair<const EventLog&, Index> Replay::sequence_at(Index turn) const {
  const Index number = users_.order[turn];
  const Index n = users_.log.sequences.size();
  if (number < n) return {users_.log, number};
  return {users_.history, number - n};
}

// By time, and where that is equal or unknown, in the order given.
void Replay::list_points(Index user) {
  points_.clear();
  Micros latest = kNoTime;
  for (Index turn = users_.runs[user]; turn < users_.runs[user + 1]; ++turn) {
    const auto [log, sequence] = sequence_at(turn);
    const Index size = log.sequences[sequence].size;
    std::span<const Micros> times;
    if (log.has_times()) times = log.instants.subspan(log.sequences.offsets[sequence], size);
    const auto first = std::ranges::find_if(times, [](Micros time) { return time != kNoTime; });
    Micros time = first == times.end() ? latest : *first;
    for (Index step = 0; step <= size; ++step) {
      if (step > 0 && !times.empty()) time = std::max(time, times[step - 1]);
      points_.push_back({time, turn, step});
    }
    latest = std::max(latest, time);
  }
  if (!std::ranges::is_sorted(points_, {}, &Point::time)) {
    std::ranges::stable_sort(points_, {}, &Point::time);
  }
}

// Where each sequence has its own cluster, the prior counts as one earlier sequence.
void Replay::begin(const EventLog& log, Index sequence, bool is_first, Cursor& cursor,
                   double* scores) const {
  cursor.symbols = log.began_earlier[sequence] ? kAfterGap : chains::kStart;
  const double* prior = log.priors[sequence];
  if (is_first) {
    std::copy_n(prior, chains_.n_clusters(), scores);
  } else if (!users_.share_cluster) {
    for (int k = 0; k < chains_.n_clusters(); ++k) {
      scores[k] = std::log(std::exp(prior[k]) + evidence_[k] + kTiny);
    }
  }
}

// What happened at the cursor's moment. It is scored as StateSpace::walk scores it.
void Replay::observe(const chains::Events& events, Code state, Index turn, Cursor& cursor,
                     double* scores) {
  const chains::StateSpace& space = chains_.space();
  if (state == kGap) {
    cursor.symbols = kAfterGap;
    return;
  }
  const Moment& moment = cursor.moment;
  if (cursor.symbols != kAfterGap || space.order == 0) {
    const Key context = space.predicting(cursor.symbols, space.band_at(events, moment.step));
    chains_.add_logs(space.cell(context, state), scores);
  }
  const bool has_wait = events.waits != nullptr && moment.step < events.size;
  if (has_wait && moment.last >= 0 && events.waits[moment.step] >= 0) {
    chains_.add_logs(space.cell(space.wait_context(moment.last), events.waits[moment.step]),
                     scores);
  }
  cursor.symbols = space.context_after(space.cell(cursor.symbols, state));

  if (memories_.size() == 2 * kRemembered) {
    memories_.erase(memories_.begin(), memories_.begin() + kRemembered);
  }
  memories_.push_back({state, turn, moment});
}

void Replay::run(Index user, const std::function<void(const Situation&)>& visit,
                 Progress& progress) {
  const chains::StateSpace& space = chains_.space();
  const Index first_turn = users_.runs[user];
  const Index n_turns = users_.runs[user + 1] - first_turn;
  const Index stride = padded_width(chains_.n_clusters());
  list_points(user);
  cursors_.resize(n_turns);
  scores_.assign((users_.share_cluster ? 1 : n_turns) * stride, 0.0);
  posterior_.resize(chains_.n_clusters());
  evidence_.assign(chains_.n_clusters(), 0.0);
  memories_.clear();

  for (const Point& point : points_) {
    if (++n_points_seen_ % kPointsBetweenChecks == 0 && progress.should_stop()) return;
    const auto [time, turn, step] = point;
    const auto [log, sequence] = sequence_at(turn);
    const chains::Events events = log.sequences[sequence];
    Cursor& cursor = cursors_[turn - first_turn];
    double* scores = &scores_[users_.share_cluster ? 0 : (turn - first_turn) * stride];
    if (step == 0) {
      begin(log, sequence, &point == points_.data(), cursor, scores);
    } else {
      observe(events, events.codes[step - 1], turn, cursor, scores);
    }
    cursor.moment = log.moment(sequence, step);

    if (users_.order[turn] < users_.log.sequences.size()) {
      const Key context = space.predicting(cursor.symbols, band_before(space, events, step));
      const auto recent = std::span(memories_).last(std::min(memories_.size(), kRemembered));
      visit({sequence, turn, cursor.moment, context, scores, recent});
    }
    if (step == events.size && n_turns > 1) {
      observe(events, log.outcome(sequence, step, space), turn, cursor, scores);
      chains::posterior_of(scores, posterior_);
      if (step > 0) add_scaled(evidence_, 1, posterior_);
    }
  }
}

}  // namespace trailmix::forecast
