#include "dntm/inference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "dntm/folding.hpp"
#include "runtime/parallel.hpp"
#include "simd/aligned.hpp"

namespace trailmix::dntm {
namespace {

constexpr Index kLabelsPerTask = 4096;

// Runs task(first document, one past the last) over pieces of about kLabelsPerTask labels.
void for_documents(const Corpus& corpus, int n_threads,
                   const std::function<void(Index, Index)>& task) {
  const Index n = corpus.documents.size();
  const Index grain = (n * kLabelsPerTask / (std::ssize(corpus.documents.codes) + 1)) + 1;
  parallel_ranges(n, grain, n_threads, task);
}

void require_match(const PairTable& table, const Corpus& corpus, Index n_topics) {
  require(table.n_topics == n_topics && table.ngram == corpus.ngram &&
              table.n_labels == corpus.n_labels(),
          "the model does not match the corpus");
}

class DocumentFolder {
 public:
  DocumentFolder(const TopicModel& model, const Corpus& corpus)
      : model_(&model),
        corpus_(&corpus),
        n_topics_(std::ssize(model.alpha)),
        width_((n_topics_ + kFoldingUnit - 1) / kFoldingUnit * kFoldingUnit),
        alpha_(width_),
        counts_(width_),
        scratch_(width_) {
    for (Index k = 0; k < n_topics_; ++k) alpha_[k] = static_cast<float>(model.alpha[k]);
  }

  // Returns the document's expected counts.
  std::span<const float> fold(Index document, Index n_ngrams, int n_sweeps) {
    const FoldingKernels& kernels = folding_kernels();
    likelihoods_.resize(n_ngrams * width_);
    shares_.resize(n_ngrams * width_);
    float* row = likelihoods_.data();
    corpus_->for_each_ngram(document, [&](Index at) {
      log_likelihoods(at, row);
      row += width_;
    });
    for (Index i = 0; i < n_ngrams; ++i) kernels.from_logs(&likelihoods_[i * width_], width_);
    kernels.fold({n_ngrams, width_, n_sweeps, alpha_.data(), likelihoods_.data(), shares_.data(),
                  counts_.data(), scratch_.data()});
    return {counts_.data(), static_cast<std::size_t>(n_topics_)};
  }

  // Describes the n-grams of the document just folded, from place `i` of the output.
  void describe(Index document, Index i, Inferred& out) {
    const float* shares = shares_.data();
    corpus_->for_each_ngram(document, [&](Index at) {
      const Index topic = std::max_element(shares, shares + n_topics_) - shares;
      log_likelihoods(at, scratch_.data());
      out.positions[i] = at;
      out.topics[i] = static_cast<Code>(topic);
      out.log_likelihoods[i++] = scratch_[topic];
      shares += width_;
    });
  }

 private:
  void log_likelihoods(Index at, float* row) const {
    const TopicModel& model = *model_;
    const Code* labels = corpus_->labels() + at;
    const Index start = labels[0] * n_topics_;
    for (Index k = 0; k < n_topics_; ++k) row[k] = static_cast<float>(model.base[start + k]);
    std::fill(row + n_topics_, row + width_, -std::numeric_limits<float>::infinity());
    for (int j = 0; j < corpus_->ngram - 1; ++j) {
      if (labels[1 + j] != kGap) {
        model.boosts.add_to(row, labels[0], j, labels[1 + j]);
        continue;
      }
      for (Index k = 0; k < n_topics_; ++k) {
        row[k] += std::log(
            static_cast<float>((model.contexts[start + k] / model.betas[j]) + model.outcomes));
      }
    }
  }

  const TopicModel* model_;
  const Corpus* corpus_;
  Index n_topics_, width_;
  AlignedVector<float> alpha_, counts_, scratch_, likelihoods_, shares_;
};

class DocumentScorer {
 public:
  DocumentScorer(const Predictor& model, const Corpus& corpus)
      : model_(&model),
        corpus_(&corpus),
        n_topics_(std::ssize(model.alpha)),
        bands_(static_cast<Code>(std::ssize(model.band_shares) / n_topics_)),
        log_states_(std::log(static_cast<double>(corpus.n_known) / bands_)),
        weights_(n_topics_) {}

  double score(Index document, Index block) {
    const auto labels = corpus_->documents[document];
    learnt_.assign(model_->alpha.begin(), model_->alpha.end());
    double total = 0;
    for (Index start = 0; start < std::ssize(labels); start += block) {
      mix_ = learnt_;
      const Index end = std::min<Index>(start + block, std::ssize(labels));
      for (Index at = start; at < end;) {
        const Index size =
            corpus_->is_known(labels[at]) ? std::min<Index>(corpus_->ngram, end - at) : 0;
        if (size > 0) total += score_ngram(labels.subspan(at, size));
        at += std::max<Index>(size, 1);
      }
    }
    return total;
  }

 private:
  // log p(states | bands, mix), and the n-gram's posterior over topics goes into `learnt_`.
  double score_ngram(std::span<const Code> labels) {
    const Predictor& model = *model_;
    std::ranges::fill(weights_, 0.0);
    int n_later = 0;
    for (int j = 0; j + 1 < std::ssize(labels); ++j) {
      const Code later = labels[1 + j];
      if (!corpus_->is_known(later)) continue;
      model.boosts.add_to(weights_.data(), labels[0], j, later);
      model.band_boosts.add_to(weights_.data(), labels[0], j, later % bands_, -1.0);
      ++n_later;
    }
    const double top = std::ranges::max(weights_);
    const double* first = &model.firsts[labels[0] * n_topics_];
    const double* band = &model.band_shares[labels[0] % bands_ * n_topics_];
    double of_labels = 0;
    double of_band = 0;
    for (Index k = 0; k < n_topics_; ++k) {
      weights_[k] = mix_[k] * first[k] * (n_later > 0 ? std::exp(weights_[k] - top) : 1);
      of_labels += weights_[k];
      of_band += mix_[k] * band[k];
    }
    const double scale = 1 / of_labels;
    for (Index k = 0; k < n_topics_; ++k) learnt_[k] += weights_[k] * scale;
    return std::log(of_labels / of_band) + top - (n_later * log_states_);
  }

  const Predictor* model_;
  const Corpus* corpus_;
  Index n_topics_;
  Code bands_;
  double log_states_;
  std::vector<double> weights_, mix_, learnt_;
};

}  // namespace

Inferred infer_topics(const TopicModel& model, const Corpus& corpus, int n_sweeps, bool each_ngram,
                      int n_threads) {
  const Index n_topics = std::ssize(model.alpha);
  require_match(model.boosts, corpus, n_topics);
  require(std::ssize(model.base) == model.boosts.n_labels * n_topics &&
              model.contexts.size() == model.base.size() &&
              std::ssize(model.betas) == corpus.ngram - 1,
          "the model's arrays do not match");
  const Index n = corpus.documents.size();
  const auto starts = starts_of(corpus.count_ngrams());
  const Index n_described = each_ngram ? starts[n] : 0;
  Inferred out{std::vector<double>(n * n_topics), std::vector<Index>(n_described),
               std::vector<Code>(n_described), std::vector<float>(n_described)};
  for_documents(corpus, n_threads, [&](Index begin, Index end) {
    DocumentFolder folder(model, corpus);
    for (Index d = begin; d < end; ++d) {
      if (starts[d] == starts[d + 1]) continue;
      std::ranges::copy(folder.fold(d, starts[d + 1] - starts[d], n_sweeps),
                        &out.counts[d * n_topics]);
      if (each_ngram) folder.describe(d, starts[d], out);
    }
  });
  return out;
}

std::vector<double> score_documents(const Predictor& model, const Corpus& corpus, Index block,
                                    int n_threads) {
  const Index n_topics = std::ssize(model.alpha);
  require_match(model.boosts, corpus, n_topics);
  require_match(model.band_boosts, corpus, n_topics);
  require(std::ssize(model.firsts) >= corpus.n_known * n_topics &&
              std::ssize(model.band_shares) >= n_topics &&
              model.band_shares.size() <= model.firsts.size(),
          "the model's arrays do not match");
  require(block >= 1 && block <= std::numeric_limits<Code>::max(), "block is out of range");
  std::vector<double> scores(corpus.documents.size());
  for_documents(corpus, n_threads, [&](Index begin, Index end) {
    DocumentScorer scorer(model, corpus);
    for (Index d = begin; d < end; ++d) scores[d] = scorer.score(d, block);
  });
  return scores;
}

}  // namespace trailmix::dntm
