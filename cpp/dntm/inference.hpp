// New documents under a fitted model: their topics, and their probability.
#pragma once

#include <span>
#include <vector>

#include "dntm/pair_table.hpp"

namespace trailmix::dntm {

// A fitted model, arranged so that an n-gram's log-likelihood under each topic is a row of `base`
// plus the entries of its pairs in `boosts`.
struct TopicModel {
  std::span<const double> alpha;
  std::span<const double> base;      // (V, K): that of an n-gram whose pairs all have no count
  const PairTable& boosts;           // log(1 + count / beta_j)
  std::span<const double> contexts;  // (V, K): the counts in the denominators
  std::span<const double> betas;     // by distance
  double outcomes;                   // a denominator is its context's count + outcomes * beta_j
};

struct Inferred {
  std::vector<double> counts;  // (documents, K): the expected number of n-grams

  // For each n-gram, if asked for: where it starts, its likeliest topic, and its log-likelihood
  // under that topic.
  std::vector<Index> positions;
  std::vector<Code> topics;
  std::vector<float> log_likelihoods;
};

// A later label that the model lacks (a gap, where it was fitted to none) is left out.
Inferred infer_topics(const TopicModel& model, const Corpus& corpus, int n_sweeps, bool each_ngram,
                      int n_threads);

// The same model, for predicting a state when its band is given. A label is state * bands + band.
struct Predictor {
  std::span<const double> alpha;
  std::span<const double> firsts;       // (V, K): equation 18
  std::span<const double> band_shares;  // (bands, K): its sum over the states of a band
  const PairTable& boosts;              // log(1 + count / beta_j)
  const PairTable& band_boosts;         // by (first, j, band): log(1 + count / (states * beta_j))
};

// Each document's log-probability, given its bands and where its gaps are. It is cut into blocks,
// and each block into n-grams that do not overlap. The topic mix is learnt from earlier blocks.
std::vector<double> score_documents(const Predictor& model, const Corpus& corpus, Index block,
                                    int n_threads);

}  // namespace trailmix::dntm
