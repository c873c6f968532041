// The likelihood of sequences under fitted chains, straight from their events, and forecasts.
#include "chains/kernels.hpp"
#include "simd/strips.hpp"

namespace trailmix::chains::TRAILMIX_ISA {
namespace {

using namespace simd::TRAILMIX_ISA;

// Adds to each line of `scores` the log-probabilities of the cells that `cells_of(i, visit)`
// visits. An unlisted cell has P(s | context) = back-off(context) P(s | shorter context).
template <class CellsOf>
void add_logs(const CellTable& table, Index n, double* scores, const CellsOf& cells_of) {
  const CellTable cells = table;
  const StateSpace& space = cells.space;
  const Index stride = padded_width(cells.n_clusters);
  for_each_strip(cells.n_clusters, [&]<class Strip>(Strip, int lane) {
    using V = typename Strip::V;
    for (Index i = 0; i < n; ++i) {
      V sum[Strip::count] = {};
      const auto add = [&](const double* line) {
        unrolled<Strip::count>([&](int s) { sum[s] += load<V>(line + lane + s * Strip::width); });
      };
      cells_of(i, [&](Key key) {
        Code cell = cells.find(key);
        while (cell < 0) [[unlikely]] {  // ends at the empty context, which lists every state
          const Code other = cells.find(space.other_cell(space.context_of(key)));
          if (other >= 0) add(cells.logs + other * stride);
          key = space.shortened(key);
          cell = cells.find(key);
        }
        add(cells.logs + cell * stride);
      });
      double* line = scores + i * stride;
      add(line);
      unrolled<Strip::count>([&](int s) { store(line + lane + s * Strip::width, sum[s]); });
    }
  });
}

[[gnu::flatten]] void add_sequences(const CellTable& cells, const Events* sequences, Index n,
                                    bool whole, double* scores) {
  add_logs(cells, n, scores,
           [&](Index i, const auto& visit) { cells.space.walk(sequences[i], whole, visit); });
}

[[gnu::flatten]] void add_cells(const CellTable& cells, const Key* keys, Index n, double* scores) {
  add_logs(cells, n, scores, [&](Index i, const auto& visit) { visit(keys[i]); });
}

void mix(const double* table, const double* weights, int n_clusters, Index n_states, double* out) {
  const auto mix_at = [&]<class V>(V sum, Index s) {
    for (int k = 0; k < n_clusters; ++k) sum += weights[k] * load<V>(table + k * n_states + s);
    store(out + s, sum);
    return sum;
  };
  Vec<double> totals{};
  double total = 0;
  Index s = 0;
  for (; s + kLanes<double> <= n_states; s += kLanes<double>) totals += mix_at(Vec<double>{}, s);
  for (; s < n_states; ++s) total += mix_at(0.0, s);
  unrolled<kLanes<double>>([&](int lane) { total += totals[lane]; });
  const double scale = total > 0 ? 1 / total : 0;
  for (s = 0; s < n_states; ++s) out[s] *= scale;
}

void add_rows(const double* const* rows, const double* weights, int n_rows, Index begin, Index end,
              double* out) {
  const auto add_at = [&]<class V>(V sum, Index j) {
    for (int r = 0; r < n_rows; ++r) sum += weights[r] * load<V>(rows[r] + j);
    store(out + j, load<V>(out + j) + sum);
  };
  for (; begin + kLanes<double> <= end; begin += kLanes<double>) add_at(Vec<double>{}, begin);
  for (; begin < end; ++begin) add_at(0.0, begin);
}

}  // namespace

const ForwardKernels forward_kernels{add_sequences, add_cells, mix, add_rows};

}  // namespace trailmix::chains::TRAILMIX_ISA
