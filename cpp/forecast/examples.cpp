#include "forecast/examples.hpp"

#include <cmath>

#include "runtime/parallel.hpp"
#include "runtime/vectors.hpp"

namespace trailmix::forecast {
namespace {

constexpr Index kTasks = 8;  // for the derivatives; each has Hessians of its own

}  // namespace

KnownChoices::KnownChoices(const Knowledge& knowledge, const Users& users,
                           std::span<const double> weights, double one_in, int n_threads,
                           Progress& progress) {
  const chains::StateSpace& space = knowledge.chains.space();
  users.check(space);
  require(std::ssize(weights) == users.log.sequences.size(), "there must be one weight a sequence");
  const std::vector<Index> pieces = users.pieces();
  batches_.resize(pieces.size() - 1);
  parallel_for(std::ssize(batches_), n_threads, [&](Index piece, int /*thread*/) {
    Batch& batch = batches_[piece];
    Panel panel(knowledge);
    Replay replay(knowledge.chains, users);
    Random random(0, piece, 0);
    const std::function<void(const Situation&)> take = [&](const Situation& now) {
      const Code state = users.log.outcome(now.sequence, now.moment.step, space);
      if (state == kGap || weights[now.sequence] <= 0 || random.uniform() * one_in > 1) return;
      panel.consult(now);
      const Choice choice = panel.choice();
      // No exponents can give a chance to what the mixture rules out.
      if (panel.place(state) == choice.n_candidates || panel.mixture().chance(state) <= 0) return;
      batch.examples.push_back(
          {std::ssize(batch.lines) / kWidth,
           choice.n_candidates,
           panel.place(state),
           static_cast<float>(weights[now.sequence]),
           panel.can_end(),
           now.moment.next_time.is_known(),
           {panel.regime(kNoTimes), panel.regime(kLastTime), panel.regime(kNextTime)}});
      batch.lines.insert(batch.lines.end(), choice.lines,
                         choice.lines + Index{choice.n_candidates} * kWidth);
    };
    for (Index user = pieces[piece]; user < pieces[piece + 1]; ++user)
      replay.run(user, take, progress);
    progress.should_stop();
  });
}

void KnownChoices::add_batch(const Batch& batch, Level level, const float* exponents,
                             Derivatives& sums) {
  const ProductKernels& kernels = product_kernels();
  std::vector<float> hessians(sums.hessians.size());
  std::array<double, kMostCandidates + 1> chances{};
  for (const Example& example : batch.examples) {
    if (level == kNextTime && !example.has_next_time) continue;
    const int skipped = level == kNextTime && example.can_end ? 1 : 0;  // see Panel::product
    const Choice choice{&batch.lines[(example.first_line + skipped) * kWidth],
                        example.n_candidates - skipped};
    const int truth = example.truth - skipped;
    const Index line = Index{example.regimes[level]} * kWidth;
    kernels.chances(choice, exponents + line, chances.data());
    sums.loss -= example.weight * std::log(chances[truth]);
    kernels.add_derivatives(choice, chances.data(), truth, example.weight, kExpertsAt[level],
                            &sums.gradients[line], &hessians[line * kWidth]);
  }
  for (std::size_t i = 0; i < hessians.size(); ++i) sums.hessians[i] += hessians[i];
}

Derivatives KnownChoices::derivatives(Level level, const float* exponents, int n_threads) const {
  std::vector<Derivatives> parts(std::min(kTasks, std::ssize(batches_)));
  parallel_for(std::ssize(parts), n_threads, [&](Index task, int /*thread*/) {
    for (Index i = task; i < std::ssize(batches_); i += kTasks)
      add_batch(batches_[i], level, exponents, parts[task]);
  });
  Derivatives total;
  for (const Derivatives& part : parts) {
    total.loss += part.loss;
    add_scaled(total.gradients, 1, part.gradients);
    add_scaled(total.hessians, 1, part.hessians);
  }
  return total;
}

}  // namespace trailmix::forecast
