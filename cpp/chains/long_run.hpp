// Where a fitted chain spends its time in the long run.
#pragma once

#include "chains/chains.hpp"
#include "runtime/progress.hpp"

namespace trailmix::chains {

// Each state's share of the steps of an endless run from the chain's own start. After any of the
// states in `restart_after`, the run starts again.
std::vector<double> long_run_shares(const Chains& chains, int cluster,
                                    std::span<const Code> restart_after, Progress& progress);

}  // namespace trailmix::chains
