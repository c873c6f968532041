// Going through one user's events in the order of time, so that a forecast sees only earlier ones.
#pragma once

#include <functional>

#include "forecast/moments.hpp"
#include "runtime/progress.hpp"

namespace trailmix::forecast {

// Who did what. User u has the sequences order[runs[u]] up to order[runs[u + 1]]. The numbers past
// those of `log` stand for the sequences of `history`, which are remembered but not forecast.
struct Users {
  const EventLog& log;
  const EventLog& history;
  std::span<const Index> order;
  std::span<const Index> runs;
  bool share_cluster;  // all of a user's sequences are in one cluster

  void check(const chains::StateSpace& space) const;

  // Offsets that cut the users into tasks, whatever the number of threads.
  [[nodiscard]] std::vector<Index> pieces() const;
};

// An earlier event of the user.
struct Memory {
  Code state;
  Index turn;  // its sequence's place in Users::order
  Moment moment;
};

// Where a user stands, between two events of a sequence.
struct Situation {
  Index sequence;
  Index turn;
  Moment moment;
  chains::Key context;               // of the mixture's forecast
  const double* cluster_scores;      // the log posterior, up to a constant
  std::span<const Memory> memories;  // oldest first
};

class Replay {
 public:
  Replay(const chains::Chains& chains, const Users& users) : chains_(chains), users_(users) {}

  // Calls visit(situation) before each event of the user in the log, and after each sequence's
  // last.
  void run(Index user, const std::function<void(const Situation&)>& visit, Progress& progress);

 private:
  // The point of a sequence at which `step` events have happened.
  struct Point {
    Micros time;
    Index turn;
    Index step;
  };
  struct Cursor {
    chains::Key symbols;  // the last few states
    Moment moment;
  };

  [[nodiscard]] std::pair<const EventLog&, Index> sequence_at(Index turn) const;
  void list_points(Index user);
  void begin(const EventLog& log, Index sequence, bool is_first, Cursor& cursor,
             double* scores) const;
  void observe(const chains::Events& events, Code state, Index turn, Cursor& cursor,
               double* scores);

  const chains::Chains& chains_;
  const Users& users_;
  std::vector<Point> points_;
  std::vector<Cursor> cursors_;  // by sequence, since a user's sequences may overlap in time
  Doubles scores_;
  std::vector<double> posterior_;
  std::vector<double> evidence_;  // the sum of the posteriors of the sequences that are over
  std::vector<Memory> memories_;
  Index n_points_seen_ = 0;
};

}  // namespace trailmix::forecast
