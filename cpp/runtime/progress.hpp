// A long job's link to its caller: the time limit, reports of progress, and Ctrl-C.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <limits>
#include <thread>

namespace trailmix {

class Progress {
 public:
  // Takes the share of the work done and the best log-likelihood so far. It cancels by throwing.
  using Report = std::function<void(double share_done, double best)>;

  explicit Progress(Report report, double time_limit = std::numeric_limits<double>::infinity())
      : report_(std::move(report)), time_limit_(time_limit) {}

  // Set these between parallel regions.
  double share_done = 0;
  double best = std::numeric_limits<double>::quiet_NaN();
  double deadline = 1;  // when the stage in hand must end, as a share of the time limit

  // Any thread may ask, and should between steps. Only the thread that made this object reports.
  bool should_stop() {
    const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
    if (std::this_thread::get_id() == owner_ && seconds > next_report_) {
      next_report_ = seconds + kSecondsBetweenReports;
      try {
        report_(std::max(share_done, seconds / time_limit_), best);
      } catch (...) {
        cancelled_ = true;
        throw;
      }
    }
    return cancelled_ || seconds > deadline * time_limit_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  // Quick enough for Ctrl-C, yet seldom enough that waiting for Python's lock costs nothing.
  static constexpr double kSecondsBetweenReports = 0.1;

  Report report_;
  double time_limit_;
  Clock::time_point start_ = Clock::now();
  std::thread::id owner_ = std::this_thread::get_id();
  double next_report_ = kSecondsBetweenReports;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace trailmix
