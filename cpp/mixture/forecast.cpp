#include "mixture/forecast.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/parallel.hpp"

namespace trailmix::mixture {
namespace {

constexpr Index kGrain = 4096;

Index grain_for(Index n_states) { return std::max(Index{16}, 16 * kGrain / n_states); }

std::vector<double> scratch_for(const Chains& chains) {
  return std::vector<double>(Index{chains.grammar().order + 1} * chains.n_clusters());
}

// Adds `weight`, shared evenly, to the ranks that the true state might have.
void add_rank(const std::vector<double>& forecast, double truth, double weight,
              std::vector<double>& ranks) {
  Index above = 0;
  Index tied = 0;
  for (const double chance : forecast) {
    above += chance > truth ? 1 : 0;
    tied += chance == truth ? 1 : 0;
  }
  for (Index rank = above; rank < above + tied; ++rank) {
    ranks[rank] += weight / static_cast<double>(tied);
  }
}

}  // namespace

void last_contexts(const Grammar& grammar, const SequenceView& sequences, Key* contexts,
                   Index* gaps, int n_threads) {
  parallel_ranges(sequences.size(), kGrain, n_threads, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const auto codes = sequences[i];
      Index known = std::ssize(codes);
      while (known > 0 && codes[known - 1] == kGap) --known;
      Key context = kStart;
      for (Index t = std::max(Index{0}, known - grammar.order); t < known; ++t) {
        context = codes[t] == kGap ? kAfterGap
                                   : grammar.newest(grammar.cell(context, codes[t]), grammar.order);
      }
      contexts[i] = context;
      gaps[i] = std::ssize(codes) - known;
    }
  });
}

void next_states(const Chains& chains, std::span<const Key> contexts, const double* weights,
                 double* out, int n_threads) {
  const Index n_states = chains.grammar().n_states;
  parallel_ranges(std::ssize(contexts), grain_for(n_states), n_threads, [&](Index i, Index end) {
    auto scratch = scratch_for(chains);
    for (; i < end; ++i) {
      chains.next_state(contexts[i], weights + i * chains.n_clusters(), out + i * n_states,
                        scratch.data());
    }
  });
}

void mix_tables(const double* tables, std::span<const Code> which, const double* weights,
                int n_clusters, Index n_states, double* out, int n_threads) {
  parallel_ranges(std::ssize(which), grain_for(n_states), n_threads, [&](Index i, Index end) {
    for (; i < end; ++i) {
      forward_kernels().mix(tables + Index{which[i]} * n_clusters * n_states,
                            weights + i * n_clusters, n_clusters, n_states, out + i * n_states);
    }
  });
}

Evaluation evaluate(const Chains& chains, const SequenceView& sequences,
                    std::span<const double> weights, const LogPriors& priors, int n_threads) {
  const Grammar& grammar = chains.grammar();
  require(sequences.n_states <= grammar.n_observable(), "the data has too many states");
  require(std::ssize(weights) == sequences.size(), "there must be one weight a sequence");
  const int n_clusters = chains.n_clusters();
  const Index stride = padded_width(n_clusters);
  const auto pieces =
      Units(sequences, {}).pieces(std::max<Index>(kGrain, std::ssize(sequences.codes) / 256));
  std::vector<Evaluation> parts(pieces.size() - 1);

  parallel_for(std::ssize(parts), n_threads, [&](Index piece, int /*thread*/) {
    Evaluation sums{0, 0, std::vector<double>(grammar.n_states)};
    // Events wait, with the log-scores from before them, until they fill a batch.
    Table running(stride), scores(kBatch * stride), batch(kBatch * stride);
    std::vector<double> posteriors(kBatch * n_clusters), totals(kBatch), forecast(grammar.n_states);
    std::vector<std::pair<Key, double>> waiting;
    auto scratch = scratch_for(chains);
    const auto settle = [&] {
      pass_kernels().softmax(scores.data(), std::ssize(waiting), n_clusters, batch.data(),
                             posteriors.data(), totals.data());
      for (std::size_t e = 0; e < waiting.size(); ++e) {
        const auto [cell, weight] = waiting[e];
        chains.next_state(cell >> grammar.bits, &posteriors[e * n_clusters], forecast.data(),
                          scratch.data());
        const double truth = forecast[grammar.state_of(cell)];
        sums.n_events += weight;
        sums.log_loss -= weight * std::log(truth);
        add_rank(forecast, truth, weight, sums.ranks);
      }
      waiting.clear();
    };
    for (Index i = pieces[piece]; i < pieces[piece + 1]; ++i) {
      if (weights[i] <= 0) continue;
      std::copy_n(priors[i], n_clusters, running.begin());
      const auto codes = sequences[i];
      grammar.walk(codes.data(), codes.data() + codes.size(), true, [&](Key cell) {
        if (cell >> grammar.bits != kStart) {
          std::ranges::copy(running, &scores[waiting.size() * stride]);
          waiting.emplace_back(cell, weights[i]);
          if (std::ssize(waiting) == kBatch) settle();
        }
        chains.add_logs(cell, running.data());
      });
    }
    settle();
    parts[piece] = std::move(sums);
  });

  Evaluation total{0, 0, std::vector<double>(grammar.n_states)};
  for (const Evaluation& part : parts) {
    total.n_events += part.n_events;
    total.log_loss += part.log_loss;
    for (Code rank = 0; rank < grammar.n_states; ++rank) total.ranks[rank] += part.ranks[rank];
  }
  return total;
}

Sample sample(const Chains& chains, std::span<const Code> clusters, std::span<const Index> lengths,
              std::uint64_t seed, int n_threads) {
  const Grammar& grammar = chains.grammar();
  const Index n = std::ssize(clusters);
  require(std::ssize(lengths) == n, "there must be one length a sequence");
  require_range(clusters, 0, chains.n_clusters(), "there is no such cluster");
  constexpr Index kPiece = 256;
  std::vector<std::vector<Code>> parts((n + kPiece - 1) / kPiece);
  Sample drawn{{}, std::vector<Index>(n + 1)};
  parallel_ranges(n, kPiece, n_threads, [&](Index begin, Index end) {
    std::vector<Code> codes;
    std::vector<double> scratch;
    Random random(seed, begin);
    for (Index i = begin; i < end; ++i) {
      Key context = kStart;
      for (Index& length = drawn.offsets[i + 1]; length < lengths[i]; ++length) {
        const Code state = chains.draw(context, clusters[i], random, scratch);
        if (state == grammar.n_observable()) break;
        codes.push_back(state);
        context = grammar.newest(grammar.cell(context, state), grammar.order);
      }
    }
    parts[begin / kPiece] = std::move(codes);
  });
  std::partial_sum(drawn.offsets.begin(), drawn.offsets.end(), drawn.offsets.begin());
  drawn.codes.reserve(drawn.offsets.back());
  for (const auto& part : parts) drawn.codes.insert(drawn.codes.end(), part.begin(), part.end());
  return drawn;
}

}  // namespace trailmix::mixture
