// Elimination is exact, but can take the cube of the number of rows. Iteration is fast on a chain
// that mixes well, but blind to tiny chances. So iteration is trusted only where two different
// starts lead to one answer, which shows that the chain does mix.
#include "chains/long_run.hpp"

#include <algorithm>
#include <cmath>

#include "chains/elimination.hpp"
#include "chains/flow.hpp"
#include "runtime/krylov.hpp"
#include "runtime/vectors.hpp"

namespace trailmix::chains {
namespace {

constexpr Code kFewRows = 64;            // up to here, elimination is the faster too
constexpr double kResidual = 1e-13;      // a little above rounding error
constexpr Index kMostIterations = 1200;  // a chain that needs more hardly mixes
constexpr double kAgreement = 1e-9;      // between the two starts, in total
// Additions: some seconds, or 5,000 rows that all lead to each other.
constexpr double kMostWork = 1e11;
constexpr double kWorkPerEdge = 3500;  // which bounds the edges at 450 MB

class LongRun {
 public:
  LongRun(const Chains& chains, int cluster, std::span<const Code> restart_after,
          Progress& progress)
      : chains_(chains),
        cells_(chains.cells()),
        cluster_(cluster),
        progress_(progress),
        start_(cells_.longest_row(kStart)),
        acts_as_(cells_.n_rows()) {
    for (Code row = 0; row < cells_.n_rows(); ++row) {
      const bool restarts = std::ranges::count(restart_after, cells_.last_state(row)) > 0;
      acts_as_[row] = restarts ? start_ : row;
    }
  }

  // Shares by row.
  [[nodiscard]] Vector solve() const {
    std::optional<Vector> iterated;
    if (cells_.n_rows() > kFewRows) {
      const Flow flow(chains_, cluster_);
      Vector at_start(cells_.n_rows());
      at_start[start_] = 1;
      iterated = iterate(flow, at_start);
      if (iterated && agree(*iterated, iterate(flow, random_mass()))) return *iterated;
    }
    const double most_work = iterated ? kMostWork : std::numeric_limits<double>::infinity();
    std::optional<Vector> exact;
    if (auto edges = reachable_edges(most_work / kWorkPerEdge)) {
      exact = eliminate(std::move(*edges), start_, most_work, progress_);
    }
    return exact ? *exact : iterated.value_or(Vector(cells_.n_rows()));
  }

 private:
  [[nodiscard]] Vector random_mass() const {
    Random random(0);
    Vector mass(cells_.n_rows());
    for (double& share : mass) share = random.uniform();
    const double total = em::sum(mass);
    for (double& share : mass) share /= total;
    return mass;
  }

  static bool agree(const Vector& a, const std::optional<Vector>& b) {
    if (!b) return false;
    double distance = 0;
    for (std::size_t i = 0; i < a.size(); ++i) distance += std::abs(a[i] - (*b)[i]);
    return distance < kAgreement;
  }

  // With T for a step, any mass is its limit plus a part y = (I - T) z that fades. A Krylov method
  // started from zero stays in the range of I - T, so on (I - T) y = (I - T) mass it finds that y.
  [[nodiscard]] std::optional<Vector> iterate(const Flow& flow, Vector mass) const {
    Table moving = flow.no_mass(1);
    Table spare = moving;
    const LinearMap change = [&](const Vector& x) {
      progress_.should_stop();
      std::ranges::fill(moving.values(), 0.0);
      for (Code row = 0; row < cells_.n_rows(); ++row) moving[acts_as_[row]][0] += x[row];
      flow.step(moving, spare);
      Vector result = x;
      for (Code row = 0; row < cells_.n_rows(); ++row) result[row] -= moving[row][0];
      return result;
    };
    const std::optional<Vector> fading = gmres(change, change(mass), kResidual, kMostIterations);
    if (!fading) return std::nullopt;
    add_scaled(mass, -1, *fading);
    return mass;
  }

  // The chain's moves with its back-off written out, from the rows that the start leads to.
  [[nodiscard]] std::optional<std::vector<std::vector<Edge>>> reachable_edges(double most) const {
    const StateSpace& space = cells_.space();
    Vector one_chain(chains_.n_clusters());
    one_chain[cluster_] = 1;
    Vector chances(space.n_states);
    Vector scratch = chains_.make_scratch();

    std::vector<std::vector<Edge>> edges(cells_.n_rows());
    std::vector<bool> found(cells_.n_rows());
    std::vector<Code> waiting{start_};
    found[start_] = true;
    double n_edges = 0;
    while (!waiting.empty()) {
      const Code row = waiting.back();
      waiting.pop_back();
      const Key context = cells_.context(acts_as_[row]);
      chains_.next_state(context, one_chain.data(), chances.data(), scratch.data());
      for (Code state = 0; state < space.n_states; ++state) {
        if (!(chances[state] > 0)) continue;
        const Code next = cells_.longest_row(space.context_after(space.cell(context, state)));
        edges[row].push_back({next, chances[state]});
        if (!found[next]) waiting.push_back(next);
        found[next] = true;
      }
      n_edges += static_cast<double>(edges[row].size());
      if (n_edges > most || progress_.should_stop()) return std::nullopt;
    }
    return edges;
  }

  const Chains& chains_;
  const Cells& cells_;
  int cluster_;
  Progress& progress_;
  Code start_;
  std::vector<Code> acts_as_;  // by row: itself, or the start if the run restarts there
};

}  // namespace

std::vector<double> long_run_shares(const Chains& chains, int cluster,
                                    std::span<const Code> restart_after, Progress& progress) {
  const Vector by_row = LongRun(chains, cluster, restart_after, progress).solve();
  Vector shares(chains.space().n_states);
  for (Code row = 0; row < chains.cells().n_rows(); ++row) {
    const Code state = chains.cells().last_state(row);
    if (state >= 0) shares[state] += std::max(by_row[row], 0.0);
  }
  const double total = em::sum(shares);
  for (double& share : shares) share /= total;
  return shares;
}

}  // namespace trailmix::chains
