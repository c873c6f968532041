// The one parallel loop, on OpenMP.
#pragma once

#include <functional>

#include "runtime/types.hpp"

namespace trailmix {

bool has_openmp();

// The threads to use when a caller asks for `requested`; 0 asks for OpenMP's default.
int resolve_threads(int requested);

// How long the calling thread has spent in teams; the rest of its time was serial.
double parallel_seconds();

// Runs task(i, thread) for i in [0, n), handing out tasks in order as threads come free. `thread`
// is below max(n_threads, 1), and 0 is the calling thread. The first exception stops new tasks and
// is rethrown here. Tasks may all run on one thread, so none may wait for a later one.
void parallel_for(Index n, int n_threads, const std::function<void(Index, int)>& task);

// Runs task(begin, end) over [0, n) in pieces of `grain`.
inline void parallel_ranges(Index n, Index grain, int n_threads,
                            const std::function<void(Index, Index)>& task) {
  parallel_for((n + grain - 1) / grain, n_threads, [&](Index piece, int /*thread*/) {
    const Index begin = piece * grain;
    task(begin, n - begin < grain ? n : begin + grain);
  });
}

}  // namespace trailmix
