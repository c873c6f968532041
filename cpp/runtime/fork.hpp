// A child forked after OpenMP has started its threads, for whatever library, hangs in its first
// parallel region: it waits for threads that only the parent has. Once this module is loaded, it
// prevents that.
#pragma once

namespace trailmix {

// Whether this process may be such a child. It must then stay on one thread.
bool threads_lost_in_fork();

}  // namespace trailmix
