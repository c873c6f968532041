#include "chains/sampling.hpp"

#include <numeric>

#include "chains/habits.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::chains {

Sample sample(const Chains& chains, std::span<const Code> clusters, std::span<const Index> lengths,
              std::uint64_t seed, int n_threads, std::span<const Events> timetables) {
  const StateSpace& space = chains.space();
  const Index n = std::ssize(clusters);
  require(std::ssize(lengths) == n, "there must be one length a sequence");
  require(timetables.empty() || std::ssize(timetables) == n, "there must be one timetable each");
  require_range(clusters, 0, chains.n_clusters(), "there is no such cluster");
  constexpr Index kPiece = 256;  // sequences that share a random stream
  std::vector<std::vector<Code>> parts((n + kPiece - 1) / kPiece);
  Sample drawn{{}, std::vector<Index>(n + 1)};
  parallel_ranges(n, kPiece, n_threads, [&](Index begin, Index end) {
    std::vector<Code> codes;
    std::vector<double> scratch;
    Random random(seed, begin);
    Habits habits(chains);
    for (Index i = begin; i < end; ++i) {
      Key context = kStart;
      habits.clear();
      // Without times, only a clock of steps applies.
      const Events timetable = timetables.empty() ? Events{} : timetables[i];
      for (Index& length = drawn.offsets[i + 1]; length < lengths[i]; ++length) {
        const Key predicting = space.predicting(context, space.band_at(timetable, length));
        const Code state = habits.draw(predicting, clusters[i], random, scratch);
        if (state == space.n_observable()) break;
        codes.push_back(state);
        habits.add(space.cell(predicting, state));
        context = space.context_after(space.cell(context, state));
      }
    }
    parts[begin / kPiece] = std::move(codes);
  });
  std::partial_sum(drawn.offsets.begin(), drawn.offsets.end(), drawn.offsets.begin());
  drawn.codes.reserve(drawn.offsets.back());
  for (const auto& part : parts) drawn.codes.insert(drawn.codes.end(), part.begin(), part.end());
  return drawn;
}

}  // namespace trailmix::chains
