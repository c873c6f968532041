#include "chains/chains.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "chains/habits.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::chains {

namespace {

constexpr Index kEventsPerTask = 1 << 15;
constexpr int kMostRedraws = 16;  // by then they have cost about as much as writing out a short row
constexpr double kLargestValue = 1e15;     // above any back-off weight that a fit can give
constexpr double kRowSumTolerance = 1e-3;  // rounding error, times a large back-off weight

}  // namespace

Chains::Chains(const StateSpace& space, std::span<const Key> keys, std::span<const double> values,
               int n_clusters, std::vector<double> habits)
    : cells_(space, keys), n_clusters_(n_clusters), values_(values), habits_(std::move(habits)) {
  const Code n_cells = cells_.size();
  require(n_clusters >= 1 && std::ssize(values) == Index{n_cells} * n_clusters,
          "there must be one value for each key and cluster");
  require(habits_.empty() || std::ssize(habits_) == cells_.n_rows(),
          "there must be one strength of habits a row");
  require(n_cells > 0 && keys[0] == kOther && cells_.lists_every_state(0),
          "the empty context must list every state");
  for (Code cell = cells_.end(0); cell < n_cells; ++cell) {
    require(cells_.parent(cell) >= 0, "some contexts have nothing to back off to");
  }
  for (Code state = 0; state < space.n_observable(); ++state) {
    for (Code bin = 0; bin < space.timing.n_wait_bins; ++bin) {
      require(cells_.find(space.cell(space.wait_context(state), bin)) >= 0, "a wait is missing");
    }
  }
  for (int k = 0; k < n_clusters; ++k) {
    double sum = 0;
    for (Code cell = 1; cell < cells_.end(0); ++cell) {
      sum += probability(cell, k);
      summed_frequencies_.push_back(sum);
    }
  }
  const Index stride = padded_width(n_clusters);
  logs_.resize(n_cells * stride);
  for (Index cell = 0; cell < n_cells; ++cell) {
    for (int k = 0; k < n_clusters; ++k) {
      const double value = values[cell * n_clusters + k];
      logs_[cell * stride + k] = value > 0 ? std::log(value) : kLogZero;
    }
  }
}

void Chains::check_probabilities() const {
  require(Cells::with_back_off(space(), cells_.keys()).size() == cells_.size(),
          "some states have no row");
  for (const double value : values_) {
    require(value >= 0 && value < kLargestValue, "it holds values that are not probabilities");
  }
  for (int k = 0; k < n_clusters_; ++k) {
    const auto chance = [&](Code cell) { return probability(cell, k); };
    for (Code row = 0; row < cells_.n_rows(); ++row) {
      double total = back_off(row, k) * cells_.unlisted_mass(row, chance);
      for (Code cell = cells_.begin(row) + 1; cell < cells_.end(row); ++cell) total += chance(cell);
      require(std::abs(total - 1) <= kRowSumTolerance, "its rows do not sum to one");
    }
  }
}

void Chains::forward(const Units& units, const LogPriors& priors, bool whole, double* posteriors,
                     double* totals, int n_threads) const {
  units.sequences.require_within(space());
  const Index stride = padded_width(n_clusters_);
  const CellTable cells = table();
  const auto pieces = units.pieces(kEventsPerTask);
  parallel_for(std::ssize(pieces) - 1, n_threads, [&](Index piece, int /*thread*/) {
    Doubles scores(kBatch * stride);
    Doubles scratch(kBatch * stride);
    Doubles earlier(stride);
    Habits habits(*this);
    Index unit = pieces[piece];
    const Index end = units.first_sequence(pieces[piece + 1]);
    for (Index first = units.first_sequence(unit); first < end; first += kBatch) {
      const Index n = std::min(kBatch, end - first);
      std::ranges::fill(scores, 0.0);
      if (!is_personal()) {
        std::array<Events, kBatch> batch;
        for (Index i = 0; i < n; ++i) batch[i] = units.sequences[first + i];
        forward_kernels().add_sequences(cells, batch.data(), n, whole, scores.data());
      }
      for (Index i = first; i < first + n; ++i) {
        while (units.first_sequence(unit + 1) <= i) ++unit;
        const bool begins_unit = units.first_sequence(unit) == i;
        double* line = &scores[(i - first) * stride];
        if (is_personal()) {
          if (begins_unit) habits.clear();
          space().walk(units.sequences[i], whole, [&](Key cell) { habits.observe(cell, line); });
        }
        const double* before = begins_unit ? priors[i] : earlier.data();
        for (int k = 0; k < n_clusters_; ++k) line[k] += before[k];
        if (!units.runs.empty()) std::copy_n(line, stride, earlier.begin());
      }
      pass_kernels().softmax(scores.data(), n, n_clusters_, scratch.data(),
                             posteriors == nullptr ? nullptr : posteriors + first * n_clusters_,
                             totals + first);
      for (Index i = first; i < first + n; ++i) {
        if (totals[i] < kLogZero / 2) totals[i] = -std::numeric_limits<double>::infinity();
      }
    }
  });
}

void Chains::add_logs(Key cell, double* line) const {
  if (!space().is_timed()) cell = space().newest(cell, space().memory + 1);
  require(space().has_cell(cell) && !space().is_other(cell), "a key names no cell");
  require(!space().is_wait(space().context_of(cell)) || cells_.find(cell) >= 0, "no such wait");
  forward_kernels().add_cells(table(), &cell, 1, line);
}

void Chains::next_state(Key context, const double* weights, double* out, double* scratch) const {
  const Code row = cells_.longest_row(context);
  require(!cells_.is_wait(row), "no state follows a wait");
  const Index n = n_clusters_;
  if (!cells_.lists_every_state(row)) {  // fill in from the shorter context, then overwrite
    for (int k = 0; k < n; ++k) scratch[k] = weights[k] * back_off(row, k);
    next_state(space().shorter_context(cells_.context(row)), scratch, out, scratch + n);
  }
  for (Code cell = cells_.begin(row) + 1; cell < cells_.end(row); ++cell) {
    out[cells_.state(cell)] = std::inner_product(weights, weights + n, &values_[cell * n], 0.0);
  }
}

Code Chains::draw(Key context, int cluster, Random& random, std::vector<double>& scratch) const {
  const Code row = cells_.longest_row(context);
  double left = random.uniform();
  if (row == 0) {
    const auto sums =
        std::span(summed_frequencies_).subspan(Index{cluster} * space().n_states, space().n_states);
    const auto state = std::ranges::upper_bound(sums, left * sums.back()) - sums.begin();
    return std::min(static_cast<Code>(state), space().n_states - 1);
  }
  Code last_possible = 0;
  for (Code cell = cells_.begin(row) + 1; cell < cells_.end(row); ++cell) {
    const double chance = probability(cell, cluster);
    if (chance > 0) last_possible = cells_.state(cell);
    left -= chance;
    if (left < 0) return last_possible;
  }
  // The draw fell among the states that the row does not list. A draw from the shorter context is
  // usually one of those; only if it keeps failing are they all written out.
  const Key own = cells_.context(row);
  for (int attempt = 0; attempt < kMostRedraws && !cells_.lists_every_state(row); ++attempt) {
    const Code state = draw(space().shorter_context(own), cluster, random, scratch);
    if (cells_.find(space().cell(own, state)) < 0) return state;
  }
  scratch.assign(space().n_states + Index{space().memory + 3} * n_clusters_, 0.0);
  double* weights = &scratch[space().n_states];
  weights[cluster] = 1;
  next_state(context, weights, scratch.data(), weights + n_clusters_);
  for (Code cell = cells_.begin(row) + 1; cell < cells_.end(row); ++cell)
    scratch[cells_.state(cell)] = 0;
  for (Code state = 0; state < space().n_states && left >= 0; ++state) {
    if (scratch[state] > 0) last_possible = state;
    left -= scratch[state];
  }
  return last_possible;
}

void posterior_of(const double* scores, std::span<double> posterior) {
  const double top = *std::max_element(scores, scores + posterior.size());
  for (std::size_t k = 0; k < posterior.size(); ++k) posterior[k] = std::exp(scores[k] - top);
  const double scale = 1 / em::sum(posterior);
  for (double& chance : posterior) chance *= scale;
}

ChainValues from_dense(const StateSpace& space, std::span<const double> rows, int n_clusters) {
  const Index n = space.n_states;
  const Index per_cluster = (n + 1) * n;
  require(n_clusters >= 1 && std::ssize(rows) == n_clusters * per_cluster,
          "each cluster needs a row for the start and one for each state");
  std::vector<Key> used;
  std::vector<Index> positions;
  for (Index at = 0; at < per_cluster; ++at) {
    bool is_used = false;
    for (int k = 0; k < n_clusters; ++k) is_used |= rows[k * per_cluster + at] > 0;
    if (!is_used) continue;
    const Key context = at < n ? kStart : space.context_for(static_cast<Code>(at / n - 1));
    used.push_back(space.cell(context, static_cast<Code>(at % n)));
    positions.push_back(at);
  }

  const Cells cells = Cells::with_back_off(space, used);
  ChainValues result{cells.keys(), std::vector<double>(Index{cells.size()} * n_clusters)};
  // Nothing backs off to the empty context, so any distribution will do for it.
  std::fill_n(&result.values[n_clusters], n * n_clusters, 1 / static_cast<double>(n));
  for (std::size_t i = 0; i < used.size(); ++i) {
    double* line = &result.values[Index{cells.find(used[i])} * n_clusters];
    for (int k = 0; k < n_clusters; ++k) line[k] = rows[k * per_cluster + positions[i]];
  }
  return result;
}

}  // namespace trailmix::chains
