#include "dntm/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "runtime/parallel.hpp"

namespace trailmix::dntm {
namespace {

constexpr int kMinkaSteps = 5;
constexpr double kLeastLearnt = 1e-4;
constexpr double kGreatestLearnt = 1e3;
constexpr double kAsymptotic = 10;  // from here, the series below are good to 1e-12

// Stirling's series. std::lgamma writes to a global, and so is not safe in threads.
double log_gamma(double x) {
  double skipped = 1;
  while (x < kAsymptotic) skipped *= x++;
  const double s = 1 / (x * x);
  const double series = (1.0 / 12) - (s * ((1.0 / 360) - (s * ((1.0 / 1260) - (s / 1680)))));
  return ((x - 0.5) * std::log(x)) - x + (series / x) +
         std::log(std::sqrt(2 * std::numbers::pi) / skipped);
}

double digamma(double x) {
  double skipped = 0;
  while (x < kAsymptotic) skipped += 1 / x++;
  const double s = 1 / (x * x);
  const double series = (1.0 / 12) - (s * ((1.0 / 120) - (s * ((1.0 / 252) - (s / 240)))));
  return std::log(x) - (0.5 / x) - (s * series) - skipped;
}

// Fills `n` histograms from a table, by calling add(row, histograms) for each of its rows.
template <class Add>
std::vector<Histogram> tally(int n, Index n_rows, const Sampler& sampler, const Add& add) {
  constexpr Index kGrain = 4096;
  const int n_threads = threads_for_cells(n_rows * sampler.n_topics(), sampler.n_threads());
  std::vector<std::vector<Histogram>> parts(n_threads, std::vector<Histogram>(n));
  parallel_for((n_rows + kGrain - 1) / kGrain, n_threads, [&](Index piece, int thread) {
    const Index end = std::min(n_rows, (piece + 1) * kGrain);
    for (Index row = piece * kGrain; row < end; ++row) add(row, parts[thread].data());
  });
  for (int i = 0; i < n; ++i) {
    for (int thread = 1; thread < n_threads; ++thread) parts[0][i].add(parts[thread][i]);
    parts[0][i].finish();
  }
  return std::move(parts[0]);
}

double updated(double prior, double gain, double loss) {
  return loss > 0 ? std::clamp(prior * gain / loss, kLeastLearnt, kGreatestLearnt) : prior;
}

}  // namespace

void Histogram::add_all(std::span<const Code> counts) {
  for (const Code count : counts) {
    if (count != 0) add(count);
  }
}

void Histogram::add(const Histogram& other) {
  for (Code count = 0; count < kSmall; ++count) small_[count] += other.small_[count];
  large_.insert(large_.end(), other.large_.begin(), other.large_.end());
}

void Histogram::finish() {
  for (Code count = 1; count < kSmall; ++count) {
    if (small_[count] > 0) bins_.emplace_back(count, static_cast<double>(small_[count]));
  }
  std::ranges::sort(large_);
  for (const Code count : large_) {
    if (bins_.empty() || bins_.back().first != count) bins_.emplace_back(count, 0);
    ++bins_.back().second;
  }
}

double Histogram::log_rising(double x) const {
  const double at_zero = log_gamma(x);
  double sum = 0;
  for (const auto& [count, times] : bins_) sum += times * (log_gamma(count + x) - at_zero);
  return sum;
}

double Histogram::slope(double x) const {
  const double at_zero = digamma(x);
  double sum = 0;
  for (const auto& [count, times] : bins_) sum += times * (digamma(count + x) - at_zero);
  return sum;
}

Evidence::Evidence(const Sampler& sampler) : n_labels_(sampler.index().n_labels) {
  const NgramIndex& index = sampler.index();
  const Counts& counts = sampler.counts();
  const int n_topics = sampler.n_topics();
  const auto row_of = [&](const AlignedVector<Code>& table, Index row) {
    return std::span(table).subspan(row * counts.width, n_topics);
  };
  documents_ = tally(n_topics, index.n_documents(), sampler, [&](Index d, Histogram* by_topic) {
    for (const Code count : row_of(counts.documents, d)) (by_topic++)->add(count);
  });
  pairs_ = tally(index.n_distances(), index.n_rows(), sampler, [&](Index row, Histogram* by_j) {
    by_j[index.row_distance[row]].add_all(row_of(counts.pairs, row));
  });
  document_sizes_.add_all(index.document_sizes);
  firsts_.add_all(counts.firsts);
  totals_.add_all(counts.totals);
  for (Histogram* histogram : {&document_sizes_, &firsts_, &totals_}) histogram->finish();
  for (int j = 0; j < index.n_distances(); ++j) pairs_[j].add_ones(index.n_seen_once[j]);
}

Evidence::Symmetric Evidence::labels_at(std::size_t distance, const Priors& priors) const {
  if (distance == 0) return {firsts_, totals_, static_cast<double>(n_labels_)};
  return {pairs_[distance - 1], priors.joint ? totals_ : firsts_, priors.outcomes(n_labels_)};
}

double Evidence::log_joint(const Priors& priors) const {
  double sum = -document_sizes_.log_rising(std::reduce(priors.alpha.begin(), priors.alpha.end()));
  for (std::size_t k = 0; k < documents_.size(); ++k) {
    sum += documents_[k].log_rising(priors.alpha[k]);
  }
  for (std::size_t j = 0; j < priors.beta.size(); ++j) {
    const auto [cells, sums, outcomes] = labels_at(j, priors);
    sum += cells.log_rising(priors.beta[j]) - sums.log_rising(outcomes * priors.beta[j]);
  }
  return sum;
}

Priors Evidence::improve(Priors priors) const {
  for (int step = 0; step < kMinkaSteps; ++step) {
    const double loss =
        document_sizes_.slope(std::reduce(priors.alpha.begin(), priors.alpha.end()));
    for (std::size_t k = 0; k < documents_.size(); ++k) {
      priors.alpha[k] = updated(priors.alpha[k], documents_[k].slope(priors.alpha[k]), loss);
    }
    for (std::size_t j = 0; j < priors.beta.size(); ++j) {
      const auto [cells, sums, outcomes] = labels_at(j, priors);
      double& beta = priors.beta[j];
      beta = updated(beta, cells.slope(beta), outcomes * sums.slope(outcomes * beta));
    }
  }
  return priors;
}

}  // namespace trailmix::dntm
