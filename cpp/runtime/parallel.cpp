#include "runtime/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#ifndef _WIN32
#include <pthread.h>
#endif
#endif

namespace trailmix {

#ifdef _OPENMP
namespace {

constexpr int kMaxThreads = 1024;

// A child forked after libgomp has started its threads hangs in its first parallel region, so such
// a child stays on one thread.
std::atomic<bool> forked{false};

void watch_for_fork() {
#ifndef _WIN32
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] { forked = true; });
#endif
}

void run_team(Index n, int n_threads, const std::function<void(Index, int)>& task) {
  watch_for_fork();
  std::atomic<Index> next{0};
  std::atomic_flag failed;
  std::exception_ptr failure;
#pragma omp parallel num_threads(n_threads)
  try {
    const int thread = omp_get_thread_num();
    for (Index i = next++; i < n; i = next++) task(i, thread);
  } catch (...) {
    next = n;
    if (!failed.test_and_set()) failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

bool has_openmp() { return true; }

int resolve_threads(int requested) {
  if (forked) return 1;
  return std::min(requested > 0 ? requested : omp_get_max_threads(), kMaxThreads);
}
#else
bool has_openmp() { return false; }

int resolve_threads(int /*requested*/) { return 1; }
#endif

void parallel_for(Index n, [[maybe_unused]] int n_threads,
                  const std::function<void(Index, int)>& task) {
#ifdef _OPENMP
  if (n > 1 && n_threads > 1 && !forked) return run_team(n, resolve_threads(n_threads), task);
#endif
  for (Index i = 0; i < n; ++i) task(i, 0);
}

}  // namespace trailmix
