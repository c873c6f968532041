#include "runtime/fork.hpp"

#include <atomic>

#if defined(_OPENMP) && !defined(_WIN32)
#include <omp.h>
#include <pthread.h>
#endif
#ifdef __linux__
#include <link.h>

#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#endif

namespace trailmix {
namespace {

#ifdef __linux__
// By the flag PF_FORKNOEXEC, in the ninth field of /proc/self/stat.
// NOLINTNEXTLINE(bugprone-exception-escape): only a failed allocation of a few bytes could throw
bool is_forked_child() noexcept {
  constexpr unsigned long kForkedWithoutExec = 0x40;
  constexpr int kFieldsBetweenNameAndFlags = 6;
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));  // the name may hold anything
  std::string skipped;
  for (int i = 0; i < kFieldsBetweenNameAndFlags; ++i) fields >> skipped;
  unsigned long flags = 0;
  fields >> flags;
  return (flags & kForkedWithoutExec) != 0;
}

// Libraries are listed in the order of loading. One that was loaded for this module comes after it.
bool openmp_was_loaded_earlier() noexcept {
  constexpr int kOpenMpFirst = 1;
  constexpr int kThisModuleFirst = 2;
  const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* /*data*/) {
    const std::string_view path = library->dlpi_name;
    if (path.find("/libgomp") != std::string_view::npos) return kOpenMpFirst;
    return path.find("trailmix/_core") != std::string_view::npos ? kThisModuleFirst : 0;
  };
  return dl_iterate_phdr(visit, nullptr) == kOpenMpFirst;
}

// For a module that is first imported after the fork.
std::atomic<bool> forked{is_forked_child() && openmp_was_loaded_earlier()};
#else
std::atomic<bool> forked{false};
#endif

#if defined(_OPENMP) && !defined(_WIN32)
// The forking thread lets its idle team go, so that parent and child each start a new one. That
// fails only inside a parallel region.
thread_local bool team_released = true;
[[maybe_unused]] const int watching =
    pthread_atfork([] { team_released = forked || omp_pause_resource_all(omp_pause_soft) == 0; },
                   nullptr, [] { forked = forked || !team_released; });
#endif

}  // namespace

bool threads_lost_in_fork() { return forked; }

}  // namespace trailmix
