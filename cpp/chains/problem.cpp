#include "chains/problem.hpp"

#include <algorithm>
#include <cmath>

#include "chains/logit.hpp"
#include "chains/moves.hpp"

namespace trailmix::chains {
namespace {

// A step's cost beyond its pass, in nanoseconds: the M-step's log of each cell, and the calls.
constexpr Index kCostPerCell = 6;
constexpr Index kCostPerStep = 1000;
// Fewer clusters than kClustersPerCost save a quarter of the cost at most.
constexpr Index kFewestClustersCharged = 6;

// A sample is searched first if it can be less than kMostSampleShare of the data, and still:
constexpr double kMostSampleShare = 0.4;
constexpr double kLeastSampleShare = 0.2;      // rank optima as the whole does
constexpr double kLeastSampleCost = 200'000;   // be no cheaper than the budget can make use of
constexpr double kLeastEntriesPerCell = 10;    // have data for each parameter of each cluster
constexpr double kLeastUnitsPerCluster = 300;  // and have members for small clusters

// With fewer events for each parameter of a chain, a search at a high order would fit the noise of
// rare contexts.
constexpr double kEnoughEventsPerParameter = 10;

// An empty cluster's intercept. Its odds are nil, yet a few steps of the logit can revive it.
constexpr double kLowestIntercept = -30;

class ChainSteps : public em::Steps {
 public:
  ChainSteps(const ChainProblem& problem, int n_threads)
      : problem_(problem), n_threads_(n_threads), logs_(problem.shape()) {
    // With no counts, every row is at the prior's peak. The table of logs is all zeros so far.
    peak_log_prior_ = problem.row_prior().maximise(logs_, logs_, n_threads);
    if (const auto& covariates = problem.data().covariates) {
      logit_.emplace(*covariates, problem.slope_precision(), n_threads);
    }
  }

  double maximise(em::Fit& fit) override {
    double log_prior =
        problem_.maximise_chains(fit.statistics, logs_, n_threads_) - peak_log_prior_;
    if (logit_) {
      if (fit.coefficients.empty()) fit.coefficients = coefficients_for_present_weights();
      normaliser_ = logit_->maximise(fit.statistics, fit.coefficients);
      log_prior += logit_->log_prior(fit.coefficients);
      std::ranges::copy(fit.coefficients.covariates(), logs_.covariates().begin());
      std::ranges::copy(fit.coefficients.clusters(), logs_.clusters().begin());
    }
    return log_prior;
  }

  double expect(Table& statistics) override {
    return problem_.data().whole->expect(logs_, statistics, scratch_, n_threads_) - normaliser_;
  }

 private:
  // No slopes, and intercepts that give the clusters' shares.
  [[nodiscard]] Table coefficients_for_present_weights() const {
    const em::Shape shape = logs_.shape();
    Table coefficients({.n_clusters = shape.n_clusters, .n_covariates = shape.n_covariates});
    for (int k = 0; k < shape.n_clusters; ++k) {
      coefficients.clusters()[k] = std::max(logs_.clusters()[k], kLowestIntercept);
    }
    return coefficients;
  }

  const ChainProblem& problem_;
  int n_threads_;
  Table logs_;
  double peak_log_prior_;
  std::optional<Logit> logit_;
  double normaliser_ = 0;  // of the logit, which the E-step leaves out
  Data::Scratch scratch_;
};

}  // namespace

double Dataset::n_events() const {
  double n = 0;
  for (Code cell = 0; cell < cells->size(); ++cell) n += whole->total(cell);
  return n;
}

bool Dataset::is_thin_for_its_order() const {
  const auto n_parameters = static_cast<double>(cells->n_parameters());
  const StateSpace& space = cells->space();
  return space.order > 1 && !space.is_timed() &&
         n_events() < kEnoughEventsPerParameter * n_parameters;
}

ChainProblem::ChainProblem(Dataset data, std::shared_ptr<const Prior> prior, int n_clusters,
                           double slope_precision)
    : data_(std::move(data)),
      prior_(std::move(prior)),
      rows_(prior_->restricted_to(*data_.cells)),
      shape_{n_clusters, data_.cells->size(),
             data_.covariates ? data_.covariates->n_features() : 0},
      slope_precision_(slope_precision) {
  const Code n_local_features = data_.local_is_sample ? shape_.n_cells : shape_.n_features();
  require(data_.whole->n_features() == shape_.n_features() &&
              data_.local->n_features() == n_local_features,
          "the counts belong to another model");
  require(data_.local->n_units() > 0, "a fit needs data");
}

// EM's steps

double ChainProblem::maximise_chains(const Table& statistics, Table& logs, int n_threads) const {
  const auto sizes = statistics.clusters();
  const double total = em::sum(sizes);
  for (int k = 0; k < shape_.n_clusters; ++k) {
    logs.clusters()[k] = sizes[k] > 0 ? std::log(sizes[k] / total) : kLogZero;
  }
  return rows_.maximise(statistics, logs, n_threads);
}

Table ChainProblem::logs_of(const Table& statistics, int n_threads) const {
  Table logs(shape_);
  maximise_chains(statistics, logs, n_threads);
  return logs;
}

Table ChainProblem::expect(const Table& logs, int n_threads) const {
  Table statistics(shape_);
  Data::Scratch scratch;
  data_.whole->expect(logs, statistics, scratch, n_threads);
  return statistics;
}

std::unique_ptr<em::Steps> ChainProblem::steps(int n_threads) const {
  return std::make_unique<ChainSteps>(*this, n_threads);
}

double ChainProblem::pass_cost() const {
  const Index cost = data_.whole->cost() + kCostPerCell * shape_.n_cells + kCostPerStep;
  const Index clusters_charged = std::max(shape_.stride(), kFewestClustersCharged);
  return static_cast<double>(cost * clusters_charged) / kClustersPerCost;
}

// Starts and moves

em::Fit ChainProblem::random_start(Random& random, int n_threads) const {
  return Starts(*this, n_threads).noisy_copies(random);
}

em::Fit ChainProblem::fill_empty_cluster(const em::Fit& fit, Random& random, int n_threads) const {
  return Starts(*this, n_threads).drop_and_split(fit, random);
}

std::unique_ptr<em::Moves> ChainProblem::moves(const em::Fit& best, const em::MoveOptions& options,
                                               Progress& progress) const {
  return std::make_unique<ChainMoves>(*this, best, options, progress);
}

// Other problems that help to solve this one

double ChainProblem::prior_weight() const {
  return shape_.n_clusters * em::sum(rows_.strengths) / data_.n_events();
}

std::unique_ptr<em::Problem> ChainProblem::with_prior_scaled(double factor) const {
  auto scaled = std::make_unique<ChainProblem>(*this);
  for (double& strength : scaled->rows_.strengths) strength *= factor;
  return scaled;
}

// The same model and prior for other counts of the same cells, with the covariates if they have
// them.
std::unique_ptr<ChainProblem> ChainProblem::on(std::shared_ptr<const Counts> counts) const {
  auto other = std::make_unique<ChainProblem>(*this);
  other->shape_.n_covariates = counts->n_features() - shape_.n_cells;
  if (other->shape_.n_covariates == 0) other->data_.covariates = nullptr;
  other->data_.whole = counts;
  other->data_.local = std::move(counts);
  other->data_.local_is_sample = false;
  return other;
}

std::optional<em::StandIn> ChainProblem::warm_up_sample(Random random, int n_threads) const {
  if (shape_.n_clusters == 1) return std::nullopt;
  std::shared_ptr<const Counts> counts = data_.local;
  if (!data_.local_is_sample) {
    const auto cost = static_cast<double>(counts->cost());  // an entry costs about 1 ns
    const auto n_units = static_cast<double>(counts->n_units());
    const double share = std::max({kLeastSampleShare, kLeastSampleCost / cost,
                                   kLeastEntriesPerCell * shape_.n_clusters * shape_.n_cells / cost,
                                   kLeastUnitsPerCluster * shape_.n_clusters / n_units});
    if (share >= kMostSampleShare) return std::nullopt;
    counts = std::make_shared<Counts>(counts->sample(share, shape_.n_cells, random, n_threads));
  }
  const auto carry_back = [this, n_threads](const em::Fit& found) {
    Table statistics(shape_);
    std::ranges::copy(found.statistics.cells(), statistics.cells().begin());
    std::ranges::copy(found.statistics.clusters(), statistics.clusters().begin());
    return Starts(*this, n_threads).loosened(std::move(statistics));
  };
  return em::StandIn{on(std::move(counts)), carry_back, shape_.n_covariates == 0};
}

std::optional<em::StandIn> ChainProblem::search_instead(int n_threads) const {
  if (data_.has_stand_in() && !data_.local_is_sample) {
    const auto carry_back = [](em::Fit found) {
      found.trace.clear();
      return found;
    };
    return em::StandIn{on(data_.local), carry_back, true};
  }
  // Unsmoothed, the highest likelihood is what was asked for, noise and all.
  if (data_.is_thin_for_its_order() && shape_.n_clusters > 1 && prior_weight() > 0) {
    return one_order_lower(n_threads);
  }
  return std::nullopt;
}

// Every order scores the same events, so the lower order's counts are sums of this one's.
em::StandIn ChainProblem::one_order_lower(int n_threads) const {
  const StateSpace& space = data_.cells->space();
  const StateSpace lower_space(space.n_states, space.order - 1, space.has_end);
  std::vector<Key> shortened = data_.cells->keys();
  for (Key& key : shortened) key = space.newest(key, lower_space.order + 1);
  const auto cells = std::make_shared<Cells>(Cells::in_rows(lower_space, shortened));

  const Code n_covariates = data_.local->n_features() - shape_.n_cells;
  std::vector<Code> lower_feature;
  lower_feature.reserve(shortened.size() + n_covariates);
  for (const Key key : shortened) lower_feature.push_back(cells->find(key));
  for (Code j = 0; j < n_covariates; ++j) lower_feature.push_back(cells->size() + j);
  const auto shorten = [&](Entry entry) { return Entry{lower_feature[entry.column], entry.count}; };
  const auto counts = std::make_shared<Counts>(
      data_.local->recoded(shorten, cells->size() + n_covariates, n_threads));
  const Dataset data{cells, counts, counts, false, n_covariates > 0 ? data_.covariates : nullptr};
  auto lower = std::make_unique<ChainProblem>(data, prior_, shape_.n_clusters, slope_precision_);

  // Each cell takes the probability of its shorter self, and an E-step turns that into counts.
  const auto carry_back = [this, &problem = *lower, lower_feature,
                           n_threads](const em::Fit& found) {
    const Table lower_logs = problem.logs_of(found.statistics, n_threads);
    Table logs(shape_);
    for (Code cell = 0; cell < shape_.n_cells; ++cell) {
      std::copy_n(lower_logs[lower_feature[cell]], shape_.n_clusters, logs[cell]);
    }
    const Table& membership = found.coefficients.empty() ? lower_logs : found.coefficients;
    std::ranges::copy(membership.covariates(), logs.covariates().begin());
    std::ranges::copy(membership.clusters(), logs.clusters().begin());
    return em::Fit(expect(logs, n_threads));
  };
  return {std::move(lower), carry_back};
}

}  // namespace trailmix::chains
