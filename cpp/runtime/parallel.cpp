#include "runtime/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <exception>
#include <vector>

#include "runtime/fork.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace trailmix {

static thread_local double seconds_in_teams = 0;

double parallel_seconds() { return seconds_in_teams; }

#ifdef _OPENMP
namespace {

constexpr int kMaxThreads = 1024;

double wall_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double cpu_seconds_of_this_thread() {
#ifdef _WIN32
  return wall_seconds();  // its thread clock ticks too slowly
#else
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
#endif
}

// On a busy machine a team waits at every barrier for whichever thread has lost its core, and short
// regions run many times slower than one thread would. So each calling thread keeps account of the
// time that its teams have saved, and after a net loss works alone for several times as long.
class Account {
 public:
  [[nodiscard]] bool in_debt() const { return wall_seconds() < alone_until_; }

  void record(double work, double elapsed) {
    constexpr double kMostSaved = 0.02;
    constexpr double kLossIgnored = 0.002;
    constexpr double kLongestAlone = 0.5;
    saved_ = std::min(saved_ + work - elapsed, kMostSaved);
    if (saved_ > -kLossIgnored) return;
    alone_until_ = wall_seconds() + std::min(-10 * saved_, kLongestAlone);
    saved_ = 0;
  }

 private:
  double saved_ = 0;
  double alone_until_ = 0;
};

thread_local Account account;

void run_team(Index first, Index n, int n_threads, const std::function<void(Index, int)>& task) {
  // Thread t takes tasks t, t + team, ..., so that pass after pass it finds their data in its
  // own cache. Then it helps the others with theirs.
  struct alignas(128) Queue {
    std::atomic<Index> next;
  };
  std::vector<Queue> queues(n_threads);
  for (int t = 0; t < n_threads; ++t) queues[t].next = first + t;
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  const double start = wall_seconds();
  double work = 0;
#pragma omp parallel num_threads(n_threads) reduction(+ : work)
  try {
    const int thread = omp_get_thread_num();
    work -= cpu_seconds_of_this_thread();
    // A task may wait for an earlier one, so every queue needs an owner, even in a smaller team.
    const int team = omp_get_num_threads();
    for (int turn = 0; turn < team; ++turn) {
      std::atomic<Index>& next = queues[(thread + turn) % team].next;
      while (next < n && !failed) {
        if (const Index i = next.fetch_add(team); i < n) task(i, thread);
      }
    }
    work += cpu_seconds_of_this_thread();
  } catch (...) {
    if (!failed.exchange(true)) failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
  const double elapsed = wall_seconds() - start;
  account.record(work, elapsed);
  seconds_in_teams += elapsed;
}

}  // namespace

bool has_openmp() { return true; }

int resolve_threads(int requested) {
  if (threads_lost_in_fork()) return 1;
  return std::min(requested > 0 ? requested : omp_get_max_threads(), kMaxThreads);
}
#else
bool has_openmp() { return false; }

int resolve_threads(int /*requested*/) { return 1; }
#endif

void parallel_for(Index n, [[maybe_unused]] int n_threads,
                  const std::function<void(Index, int)>& task) {
  for (Index i = 0; i < n; ++i) {
#ifdef _OPENMP
    if (n - i > 1 && n_threads > 1 && !threads_lost_in_fork() && !account.in_debt()) {
      return run_team(i, n, resolve_threads(n_threads), task);
    }
#endif
    task(i, 0);
  }
}

}  // namespace trailmix
