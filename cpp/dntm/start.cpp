#include "dntm/start.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/parallel.hpp"
#include "runtime/random.hpp"

namespace trailmix::dntm {
namespace {

constexpr Index kLongestPiece = 64;  // n-grams
constexpr Index kPiecesPerTopic = 8;
constexpr Index kSampleSize = 40'000;  // n-grams
constexpr int kCandidates = 16;        // for each seed
constexpr int kRefinements = 8;
constexpr float kBackground = 0.1F;  // its weight in a refined centre, against 1 for the members

// A run of n-grams, by the numbers of their records.
using Piece = std::span<const Code>;

struct Count {
  Code feature;
  float times;
};
using Bag = std::vector<Count>;

std::vector<Piece> cut_documents(const NgramIndex& index, int n_topics) {
  const Index longest =
      std::clamp<Index>(index.size() / (kPiecesPerTopic * n_topics), 1, kLongestPiece);
  std::vector<Piece> pieces;
  Piece rest = index.corpus_order;
  for (Index size : index.document_sizes) {
    for (Index parts = (size + longest - 1) / longest; parts > 0; --parts) {
      pieces.push_back(rest.first(size / parts));
      rest = rest.subspan(size / parts);
      size -= size / parts;
    }
  }
  return pieces;
}

// An n-gram's features are its first label, that label's state and its first pair. Only those of a
// sample of pieces are numbered.
class Features {
 public:
  Features(const NgramIndex& index, Code bands, std::span<const Piece> sample)
      : index_(&index), bands_(bands), numbers_((2 * Index{index.n_labels}) + index.n_rows(), -1) {
    float total = 0;
    for (const Piece piece : sample) {
      for_each(piece, [&](Index raw) {
        if (numbers_[raw] < 0) {
          numbers_[raw] = static_cast<Code>(shares_.size());
          shares_.push_back(0);
        }
        ++shares_[numbers_[raw]];
        ++total;
      });
    }
    for (float& share : shares_) share /= total;
  }

  [[nodiscard]] Index size() const { return std::ssize(shares_); }
  [[nodiscard]] float share(Index feature) const { return shares_[feature]; }

  // `tally` has a zero for each feature, and is left so.
  void fill(Bag& bag, Piece piece, std::vector<Code>& tally) const {
    bag.clear();
    for_each(piece, [&](Index raw) {
      const Code feature = numbers_[raw];
      if (feature < 0) return;
      if (tally[feature]++ == 0) bag.push_back({feature, 0});
    });
    for (auto& [feature, times] : bag) times = static_cast<float>(std::exchange(tally[feature], 0));
  }

 private:
  template <class Visit>
  void for_each(Piece piece, const Visit& visit) const {
    const Index n_labels = index_->n_labels;
    const auto firsts = index_->field(1);
    const auto pairs = index_->field(2);
    for (const Code i : piece) {
      visit(firsts[i]);
      if (bands_ > 1) visit(n_labels + (firsts[i] / bands_));
      visit((2 * n_labels) + pairs[i]);
    }
  }

  const NgramIndex* index_;
  Code bands_;
  std::vector<Code> numbers_;
  std::vector<float> shares_;
};

// A centre is a mixture of its members' features and everybody's. It scores a feature by the log
// of how much likelier that is than the background part alone, which is 0 for most features.
class Centres {
 public:
  Centres(const Features& features, int n)
      : features_(&features),
        n_(n),
        width_((Index{n} + 3) / 4 * 4),
        gains_(features.size() * width_) {}

  void set(std::span<const Bag> bags, std::span<const Topic> centre_of, float background) {
    std::ranges::fill(gains_, 0.0F);
    std::vector<float> sizes(n_);
    for (std::size_t i = 0; i < bags.size(); ++i) {
      for (const auto [feature, times] : bags[i]) {
        gains_[(feature * width_) + centre_of[i]] += times;
        sizes[centre_of[i]] += times;
      }
    }
    for (Index feature = 0; feature < features_->size(); ++feature) {
      const float share = background * features_->share(feature);
      for (int k = 0; k < n_; ++k) {
        float& gain = gains_[(feature * width_) + k];
        if (gain > 0) gain = std::log1p(gain / (sizes[k] * share));
      }
    }
  }

  void score(const Bag& bag, float* scores) const {
    for (Index k = 0; k < width_; k += 4) {
      std::array<float, 4> sums{};
      for (const auto [feature, times] : bag) {
        for (int i = 0; i < 4; ++i) sums[i] += times * gains_[(feature * width_) + k + i];
      }
      std::ranges::copy(sums, scores + k);
    }
  }

  [[nodiscard]] Topic nearest(const Bag& bag) const {
    std::array<float, kMaxTopics> scores;
    score(bag, scores.data());
    return static_cast<Topic>(std::max_element(scores.begin(), scores.begin() + n_) -
                              scores.begin());
  }

 private:
  const Features* features_;
  int n_;
  Index width_;
  std::vector<float> gains_;
};

// Adds seeds one by one, each the best of a few bags at explaining what the earlier ones did not.
// Returns each bag's nearest seed.
std::vector<Topic> seed_centres(const Features& features, std::span<const Bag> bags, int n_topics,
                                Random& random, const Poll& poll) {
  std::vector<Topic> nearest(bags.size());
  std::vector<float> best(bags.size());
  std::vector<std::array<float, kCandidates>> scores(bags.size());
  std::array<Topic, kCandidates> own{};
  std::iota(own.begin(), own.end(), Topic{0});
  std::array<Bag, kCandidates> drawn;
  Centres candidates(features, kCandidates);
  for (int k = 0; k < n_topics; ++k) {
    poll();
    for (Bag& bag : drawn) bag = bags[random.below(std::ssize(bags))];
    candidates.set(drawn, own, 1);
    std::array<float, kCandidates> gains{};
    for (std::size_t i = 0; i < bags.size(); ++i) {
      candidates.score(bags[i], scores[i].data());
      for (int c = 0; c < kCandidates; ++c) gains[c] += std::max(scores[i][c] - best[i], 0.0F);
    }
    const auto chosen = std::ranges::max_element(gains) - gains.begin();
    for (std::size_t i = 0; i < bags.size(); ++i) {
      if (scores[i][chosen] <= best[i]) continue;
      best[i] = scores[i][chosen];
      nearest[i] = static_cast<Topic>(k);
    }
  }
  return nearest;
}

}  // namespace

std::vector<Topic> starting_topics(const NgramIndex& index, int n_topics, Code bands,
                                   std::uint64_t seed, int n_threads, const Poll& poll) {
  require(n_topics >= 1 && n_topics <= kMaxTopics && bands >= 1,
          "n_topics or bands is out of range");
  n_threads = std::min(resolve_threads(n_threads), index.n_groups);
  Random random(seed);
  std::vector<Topic> topics(index.size());
  for (Topic& topic : topics) topic = static_cast<Topic>(random.below(n_topics));
  if (index.ngram == 1 || n_topics == 1 || topics.empty()) return topics;

  std::vector<Piece> pieces = cut_documents(index, n_topics);
  std::vector<Piece> sample;
  const double rate = static_cast<double>(kSampleSize) / static_cast<double>(index.size());
  for (const Piece piece : pieces) {
    if (random.uniform() < rate || sample.empty()) sample.push_back(piece);
  }
  const Features features(index, bands, sample);
  std::vector<std::vector<Code>> tally(n_threads, std::vector<Code>(features.size()));
  std::vector<Bag> bags(sample.size());
  for (std::size_t i = 0; i < bags.size(); ++i) features.fill(bags[i], sample[i], tally[0]);

  std::vector<Topic> centre_of = seed_centres(features, bags, n_topics, random, poll);
  Centres centres(features, n_topics);
  for (int round = 0; round < kRefinements; ++round) {
    poll();
    centres.set(bags, centre_of, kBackground);
    std::ranges::transform(bags, centre_of.begin(),
                           [&](const Bag& b) { return centres.nearest(b); });
  }

  constexpr Index kGrain = 1024;
  const Index n = std::ssize(pieces);
  parallel_for((n + kGrain - 1) / kGrain, n_threads, [&](Index task, int thread) {
    if (thread == 0) poll();
    Bag bag;
    for (Index p = task * kGrain; p < std::min(n, (task + 1) * kGrain); ++p) {
      features.fill(bag, pieces[p], tally[thread]);
      if (bag.empty()) continue;
      const Topic topic = centres.nearest(bag);
      for (const Code i : pieces[p]) topics[i] = topic;
    }
  });
  return topics;
}

}  // namespace trailmix::dntm
