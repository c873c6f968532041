// A heat-bath sweep over hard assignments. With the parameters profiled out, the log-likelihood is
// the sum of n log n over cells and cluster sizes, less that over rows.
#include "chains/kernels.hpp"
#include "simd/math.hpp"
#include "simd/strips.hpp"

namespace trailmix::chains::TRAILMIX_ISA {
namespace {

using namespace simd::TRAILMIX_ISA;

template <class V>
[[gnu::always_inline]] inline V n_log_n(V n) {
  return n * log(max(n, broadcast<V>(1e-30)));
}

void tabulate(const double* counts, double* n_log_ns, Index size) {
  using Pair = Vec<double, 2>;  // the size of a table is even
  Index i = 0;
  for (; i + kLanes<double> <= size; i += kLanes<double>) {
    store(n_log_ns + i, n_log_n(load<Vec<double>>(counts + i)));
  }
  for (; i < size; i += 2) store(n_log_ns + i, n_log_n(load<Pair>(counts + i)));
}

// `value` in the lane of `cluster`, and `rest` in the others.
template <class V>
V mark(int first_lane, int cluster, double value, double rest) {
  V lanes{};
  unrolled<kLanesOf<V>>([&](int k) { lanes[k] = k; });
  return lanes == static_cast<double>(cluster - first_lane) ? broadcast<V>(value)
                                                            : broadcast<V>(rest);
}

// Draws a cluster with probability proportional to exp(gain / temperature).
Code draw(double* gains, int n_clusters, double temperature, Random& random) {
  double top = gains[0];
  for (int k = 1; k < n_clusters; ++k) top = max(top, gains[k]);
  for_each_vector(n_clusters, [&]<class V>(V zero, int lane) {
    store(gains + lane, exp_negative(min(zero, (load<V>(gains + lane) - top) * (1 / temperature))));
  });
  double total = 0;
  for (int k = 0; k < n_clusters; ++k) total += gains[k];
  double left = random.uniform() * total;
  Code cluster = 0;
  for (; cluster < n_clusters - 1 && left >= gains[cluster]; ++cluster) left -= gains[cluster];
  return cluster;
}

[[gnu::flatten]] Code choose(const Assignment& shared, Index unit, int n_clusters,
                             double temperature, Random& random, double* gains) {
  const Assignment state = shared;
  const Index stride = padded_width(n_clusters);
  const Term* begin = state.terms + state.offsets[unit];
  const Term* end = state.terms + state.offsets[unit + 1];
  // What the unit's presence is worth to each cluster: it leaves its own and joins the others.
  for_each_vector(n_clusters, [&]<class V>(V gain, int lane) {
    const V direction = mark<V>(lane, state.clusters[unit], -1, 1);
    for (const Term* term = begin; term != end; ++term) {
      const Index at = term->line * stride + lane;
      const V after = n_log_n(load<V>(state.counts + at) + term->amount * direction);
      gain += static_cast<double>(term->sign) * (after - load<V>(state.n_log_ns + at));
    }
    store(gains + lane, gain * direction);
  });
  // A merged unit moves all its copies, so its gain is judged for each copy.
  return draw(gains, n_clusters, temperature * state.weights[unit], random);
}

[[gnu::flatten]] void move(const Assignment& shared, Index unit, Code to, int n_clusters,
                           Index first, Index last) {
  const Assignment state = shared;
  const Index stride = padded_width(n_clusters);
  const Term* begin = state.terms + state.offsets[unit];
  const Term* end = state.terms + state.offsets[unit + 1];
  while (begin != end && begin->line < first) ++begin;
  for_each_vector(n_clusters, [&]<class V>(V, int lane) {
    const V direction = mark<V>(lane, to, 1, 0) - mark<V>(lane, state.clusters[unit], 1, 0);
    for (const Term* term = begin; term != end && term->line < last; ++term) {
      const Index at = term->line * stride + lane;
      const V after = load<V>(state.counts + at) + term->amount * direction;
      store(state.counts + at, after);
      store(state.n_log_ns + at, n_log_n(after));
    }
  });
}

Index sweep(Assignment state, int n_clusters, double temperature, Random& random) {
  Index moved = 0;
  for (Index unit = 0; unit < state.n_units; ++unit) {
    const Code to = choose(state, unit, n_clusters, temperature, random, state.scratch);
    if (to == state.clusters[unit]) continue;
    move(state, unit, to, n_clusters, 0, INT64_MAX);
    state.clusters[unit] = to;
    ++moved;
  }
  return moved;
}

}  // namespace

const AnnealKernels anneal_kernels{tabulate, choose, move, sweep};

}  // namespace trailmix::chains::TRAILMIX_ISA
