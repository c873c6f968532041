#include <type_traits>

#include "dntm/corpus.hpp"
#include "dntm/sweep.hpp"
#include "runtime/random.hpp"
#include "simd/floats.hpp"

namespace trailmix::dntm::TRAILMIX_ISA {
namespace {

using namespace simd::TRAILMIX_ISA;

// The most distances whose rows one pass over the topics keeps in registers. It must be odd.
constexpr int kMaxPass = 7;

// A shade over 1, so that rounding cannot leave anything of a count of one.
constexpr float kOneCount = 1.0F + 0x1p-22F;

// How far ahead the fields are fetched. They are too many streams for the hardware to follow.
constexpr Index kLookAhead = Index{8} * kBatch;
constexpr int kMostFetched = 64;  // counts of a row; the hardware follows from there

// Draws `Batch` n-grams at a time. `FirstPass` is the number of distances, if one pass can take it.
// `Vectors` is the number of vectors in a row of topics, or 0 for any number.
//
// Each n-gram's other topics are weighed in vectors across topics. Its own topic needs every count
// less one, and is weighed in vectors across the batch. Most n-grams then stay where they are, and
// only those that move search for a topic and write to the counts.
template <int Batch, int FirstPass, int Vectors>
class Sweeper {
 public:
  Sweeper(const Tables& tables, const Run& run)
      : t_(tables), run_(run), padded_((tables.n_topics + kFloats - 1) / kFloats * kFloats) {}

  // Draws `size` n-grams of the run, from `start`. Returns how many moved.
  [[gnu::always_inline]] int draw(Index start, int size) {
    locate(start, size);
    if (Batch > 1 && t_.far_documents && start + kLookAhead <= run_.size)
      fetch_documents(start + (kLookAhead / 2));
    weigh_others<FirstPass, true>(0);
    for (int j = FirstPass; j < n_distances(); j += 2) weigh_others<2, false>(j);
    weigh_own();
    const unsigned present = (1U << size) - 1;
    for (unsigned left = add_up() & present; left != 0; left &= left - 1) [[unlikely]] {
      weigh_again(start, __builtin_ctz(left));
    }
    int n_moves = 0;
    for (unsigned left = who_moves(start) & present; left != 0; left &= left - 1) {
      const int i = __builtin_ctz(left);
      const int topic = search(i);
      if (topic < 0) [[unlikely]]
        continue;
      move(i, topic);
      run_.topics[start + i] = static_cast<Topic>(topic);
      ++n_moves;
    }
    return n_moves;
  }

 private:
  using Lanes = Code[Batch];
  static constexpr int kDocument = 0, kFirst = 1, kPairs = 2;  // the fields of a record

  [[nodiscard]] int n_distances() const {
    return FirstPass < kMaxPass - 1 ? FirstPass : t_.n_distances;
  }
  [[nodiscard]] int n_padded() const { return Vectors > 0 ? Vectors * kFloats : padded_; }
  [[nodiscard]] float* weights_of(int i) const { return t_.scratch + (Index{i} * t_.width); }

  // Finds where each n-gram's rows start. A short batch is filled up with its first n-gram.
  [[gnu::always_inline]] void locate(Index start, int size) {
    const auto place = [&](int i) { return start + (i < size ? i : 0); };
    for (int i = 0; i < Batch; ++i) own_topics_[i] = run_.topics[place(i)];
    for (int f = 0; f < kPairs + n_distances(); ++f) {
      const Code* field = run_.fields + (f * run_.field_step);
      if (Batch > 1) __builtin_prefetch(field + min(start + kLookAhead, run_.size));
#pragma GCC unroll 1
      for (int i = 0; i < Batch; ++i) rows_[f][i] = field[place(i)] * t_.width;
    }
  }

  [[gnu::always_inline]] void fetch_documents(Index start) const {
    for (int i = 0; i < Batch; ++i) {
      const Code* row = t_.documents + (Index{run_.fields[start + i]} * t_.width);
      for (int k = 0; k < min(n_padded(), kMostFetched); k += 16) __builtin_prefetch(row + k);
    }
  }

  // Multiplies in `Count` distances from j. The first pass starts the weights, with a zero for the
  // n-gram's own topic. What that topic needs is set aside.
  template <int Count, bool IsFirst>
  [[gnu::always_inline]] void weigh_others(int j) {
    const Tables t = t_;
    const Index padded = n_padded();
    for (int i = 0; i < Batch; ++i) {
      const Index own = own_topics_[i];
      const Code* document = t.documents + rows_[kDocument][i];
      const Index first = rows_[kFirst][i];
      const float* scales = t.context_scales + (t.joint || Count == 0 ? 0 : first);
      if constexpr (IsFirst) {
        own_documents_[i] = document[own];
        own_firsts_[i] = t.firsts[first + own];
        own_totals_[i] = t.totals[own];
        own_alphas_[i] = t.alpha[own];
      }
      const float* pairs[Count + 1];
      for (int p = 0; p < Count; ++p) {
        pairs[p] = t.pair_weights + rows_[kPairs + j + p][i];
        own_pairs_[j + p][i] = pairs[p][own];
      }
      float* weights = weights_of(i);
      Ints to_own = own_topics_[i] - lane_numbers();
      Floats sum{};
      Index k = 0;
      do {
        const auto row = [&](const float* values) { return load<Floats>(values + k); };
        Floats weight;
        if constexpr (IsFirst) {
          weight = (to_floats(load<Ints>(document + k)) + row(t.alpha)) * row(t.total_scales);
          weight *= Count == 0 ? to_floats(load<Ints>(t.firsts + first + k)) + t.beta[0]
                               : row(t.first_weights + first);
          weight = to_own == 0 ? Floats{} : weight;
          to_own -= kFloats;
        } else {
          weight = row(weights);
        }
        if constexpr (Count % 2 != 0) weight *= row(pairs[Count - 1]);
        if constexpr (Count > 1) {
          const Floats scale = in_register(row(scales));
          for (int p = 0; p + 1 < Count; p += 2)
            weight *= row(pairs[p]) * row(pairs[p + 1]) * scale;
        }
        store(weights + k, weight);
        sum += weight;
        k += kFloats;
      } while (k < padded);
      lane_sums_[i] = sum;
    }
  }

  [[gnu::always_inline]] void weigh_own() {
    constexpr int kStep = Batch == 1 ? 1 : kFloats;
    using F = std::conditional_t<Batch == 1, float, Floats>;
    using I = std::conditional_t<Batch == 1, Code, Ints>;
    for (int i = 0; i < Batch; i += kStep) {
      const I first = load<I>(own_firsts_ + i) - 1;
      const I total = load<I>(own_totals_ + i) - 1;
      F weight = (to_floats(load<I>(own_documents_ + i) - 1) + load<F>(own_alphas_ + i)) *
                 (to_floats(first) + t_.beta[0]) *
                 (kWeightScale / (to_floats(total) + t_.first_mass));
      if constexpr (FirstPass > 0) {
        const I context = t_.joint ? total : first;
        const F offset = t_.last_offset == 0
                             ? broadcast<F>(t_.offsets[0])
                             : gather(t_.offsets, min(context, I{} + t_.last_offset));
        const F r = 1.0F / (to_floats(context) + offset);
        for (int j = 0; j < n_distances(); ++j) {
          weight *= max(load<F>(own_pairs_[j] + i) - kOneCount, broadcast<F>(t_.beta[1 + j])) * r;
        }
      }
      store(own_ + i, weight);
    }
  }

  // Totals the weights. Returns a bit for each n-gram whose total is out of range.
  [[gnu::always_inline]] unsigned add_up() {
    if constexpr (Batch == 1) {
      total_[0] = own_[0] + sum_across(lane_sums_[0])[0];
      return t_.least_total <= total_[0] && total_[0] <= kGreatestTotal ? 0 : 1;
    }
    unsigned in_range = 0;
    for (int i = 0; i + kFloats <= Batch; i += kFloats) {
      const Floats total = load<Floats>(own_ + i) + sum_each(lane_sums_ + i);
      store(total_ + i, total);
      in_range |= (at_most(broadcast<Floats>(t_.least_total), total) &
                   at_most(total, broadcast<Floats>(kGreatestTotal)))
                  << i;
    }
    return ~in_range;
  }

  [[gnu::noinline]] void weigh_again(Index start, int i) {
    float* weights = weights_of(i);
    weigh_in_logs(t_, run_, start + i, weights);
    own_[i] = weights[own_topics_[i]];
    weights[own_topics_[i]] = 0;
    Floats sum{};
    for (int k = 0; k < n_padded(); k += kFloats) sum += load<Floats>(weights + k);
    lane_sums_[i] = sum;
    total_[i] = own_[i] + sum_across(sum)[0];
  }

  // Picks a point in each total, where the own topic comes first. Returns a bit for each n-gram
  // whose point lies beyond it.
  [[gnu::always_inline]] unsigned who_moves(Index start) {
    for (int i = 0; i < Batch; ++i) {
      const std::uint64_t bits = mix_bits(run_.key + ((start + i) * kKeyStep)) >> 40;
      beyond_[i] = (static_cast<float>(static_cast<Code>(bits)) * 0x1p-24F * total_[i]) - own_[i];
    }
    if constexpr (Batch == 1) return beyond_[0] >= 0 ? 1 : 0;
    unsigned moving = 0;
    for (int i = 0; i + kFloats <= Batch; i += kFloats) {
      moving |= at_most(Floats{}, load<Floats>(beyond_ + i)) << i;
    }
    return moving;
  }

  // The topic at n-gram i's point: first the lane, then the vector. Returns -1 in the few cases in
  // ten million where rounding puts the point on a topic of no weight.
  [[gnu::always_inline]] [[nodiscard]] int search(int i) const {
    const Floats running = running_sum(lane_sums_[i]);
    const int lane = __builtin_ctz(~at_most(running, broadcast<Floats>(beyond_[i]))) % kFloats;
    const float* weights = weights_of(i);
    int topic = lane;
    float edge = running[lane];
    for (int k = n_padded() - kFloats; k > 0; k -= kFloats) {
      edge -= weights[k + lane];
      topic += edge <= beyond_[i] ? kFloats : 0;
    }
    return weights[topic] > 0 ? topic : -1;
  }

  [[gnu::always_inline]] void move(int i, int to) {
    const auto change = [&](int k, Code by) {
      t_.documents[rows_[kDocument][i] + k] += by;
      t_.firsts[rows_[kFirst][i] + k] += by;
      t_.totals[k] += by;
      t_.follow_total(k);
      if (FirstPass > 0) t_.follow_first(rows_[kFirst][i] + k);
    };
    const int from = own_topics_[i];
    change(from, -1);
    change(to, 1);
    for (int j = 0; j < n_distances(); ++j) {
      const Code row = rows_[kPairs + j][i];
      if (row == j * t_.width) continue;  // the shared row of pairs seen once
      const float beta = t_.beta[1 + j];
      t_.pair_weights[row + from] = static_cast<float>(--t_.pairs[row + from]) + beta;
      t_.pair_weights[row + to] = static_cast<float>(++t_.pairs[row + to]) + beta;
    }
  }

  const Tables t_;
  const Run run_;
  const int padded_;
  Floats lane_sums_[Batch]{};
  alignas(64) Lanes own_topics_{}, own_documents_{}, own_firsts_{}, own_totals_{};
  float own_alphas_[Batch]{}, own_pairs_[kMaxNgram][Batch];
  float own_[Batch]{}, total_[Batch]{}, beyond_[Batch]{};
  Lanes rows_[kMaxNgram + 1];
};

template <int Batch, int FirstPass, int Vectors>
[[gnu::noinline]] Index sweep_run(const Tables& tables, const Run& run) {
  [[maybe_unused]] const FlushTinyFloats flush;
  Sweeper<Batch, FirstPass, Vectors> sweeper(tables, run);
  Index n_moves = 0;
  Index i = 0;
  for (; i + Batch <= run.size; i += Batch) n_moves += sweeper.draw(i, Batch);
  if (Batch > 1 && i < run.size) n_moves += sweeper.draw(i, static_cast<int>(run.size - i));
  return n_moves;
}

// Chooses the Sweeper that fits the tables.
template <int Batch, int FirstPass = 0>
Index sweep(const Tables& tables, const Run& run) {
  if constexpr (FirstPass < kMaxPass) {
    // Later passes take two distances each.
    const bool fits =
        FirstPass == kMaxPass - 1 ? tables.n_distances % 2 == 0 : tables.n_distances == FirstPass;
    if (!fits) return sweep<Batch, FirstPass + 1>(tables, run);
  }
  if constexpr (Batch > 1) {
    if (tables.n_topics <= kFloats) return sweep_run<Batch, FirstPass, 1>(tables, run);
    if (tables.n_topics <= 2 * kFloats) return sweep_run<Batch, FirstPass, 2>(tables, run);
  }
  return sweep_run<Batch, FirstPass, 0>(tables, run);
}

}  // namespace

const SweepKernels sweep_kernels{sweep<1>, sweep<kBatch>};

}  // namespace trailmix::dntm::TRAILMIX_ISA
