// A fit's clock: its time limit, and the calls back for progress and Ctrl-C.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <limits>
#include <thread>

namespace trailmix::mixture {

class Watch {
 public:
  // Takes the share of the work done and the best log-likelihood so far. It may throw.
  using Report = std::function<void(double, double)>;

  Watch(Report report, double time_limit) : report_(std::move(report)), limit_(time_limit) {}

  // Set these between parallel regions.
  double share_done = 0;
  double best = std::numeric_limits<double>::quiet_NaN();
  double allowance = 1;  // the share of the time limit that the work in hand may run up to

  // Any thread may ask, and should between steps. Only the one that made the watch reports.
  bool should_stop() {
    const double now = std::chrono::duration<double>(Clock::now() - start_).count();
    if (std::this_thread::get_id() == owner_ && now > next_report_) {
      next_report_ = now + kReportEvery;
      try {
        report_(std::max(share_done, now / limit_), best);
      } catch (...) {
        cancelled_ = true;
        throw;
      }
    }
    return cancelled_ || now > allowance * limit_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr double kReportEvery = 0.1;

  Report report_;
  double limit_;
  Clock::time_point start_ = Clock::now();
  std::thread::id owner_ = std::this_thread::get_id();
  double next_report_ = kReportEvery;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace trailmix::mixture
