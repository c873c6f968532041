#include "dntm/corpus.hpp"
#include "dntm/sweep.hpp"
#include "runtime/random.hpp"
#include "simd/floats.hpp"

namespace trailmix::dntm::TRAILMIX_ISA {
namespace {

using namespace simd::TRAILMIX_ISA;

constexpr int kMaxTile = 8;

// A shade over 1, so that rounding cannot leave anything of a count of one.
constexpr float kOneCount = 1.0F + 0x1p-22F;
constexpr float kLeastTotal = 0x1p-90F;
constexpr float kGreatestTotal = 0x1p127F;

// Draws `Batch` n-grams at a time. Topics are taken in tiles of `Tile` vectors.
//
// Each n-gram's other topics are weighed in vectors across topics. Its own topic needs every count
// less one, and is weighed in vectors across the batch. Most n-grams then stay where they are, and
// only those that move search for a topic and write to the counts.
template <int Batch, int Tile, bool HasPairs>
class Sweeper {
 public:
  explicit Sweeper(const Tables& tables)
      : t_(tables), n_tiles_((tables.n_topics + kTileWidth - 1) / kTileWidth) {}

  // Returns how many of the `size` n-grams moved.
  [[gnu::always_inline]] int draw(const Code* records, Topic* topics, int size, std::uint64_t key) {
    const int record_width = n_distances() + 2;
    for (int i = 0; i < size; ++i) weigh_others(i, records + (i * record_width), topics[i]);
    weigh_own();
    const unsigned present = (1U << size) - 1;
    for (unsigned left = add_up() & present; left != 0; left &= left - 1) [[unlikely]] {
      const int i = __builtin_ctz(left);
      weigh_again(i, records + (i * record_width), topics[i]);
    }
    int n_moves = 0;
    for (unsigned left = who_moves(key) & present; left != 0; left &= left - 1) {
      const int i = __builtin_ctz(left);
      const int topic = search(i);
      if (topic < 0) [[unlikely]]
        continue;
      move(records + (i * record_width), topics[i], topic);
      topics[i] = static_cast<Topic>(topic);
      ++n_moves;
    }
    return n_moves;
  }

 private:
  static constexpr int kTileWidth = Tile * kFloats;

  [[nodiscard]] int n_distances() const { return HasPairs ? t_.n_distances : 0; }
  [[nodiscard]] int n_tiles() const { return Tile < kMaxTile ? 1 : n_tiles_; }
  [[nodiscard]] float* weights_of(int i) const { return t_.scratch + (i * t_.width); }
  [[nodiscard]] float* context_scales(Code first) const {
    return t_.context_scales + (t_.joint ? 0 : first * t_.width);
  }

  // The weights of n-gram i, with zero for its own topic, whose counts are set aside.
  [[gnu::always_inline]] void weigh_others(int i, const Code* record, int own) {
    const Code* document = t_.documents + (record[0] * t_.width);
    const Code* first = t_.firsts + (record[1] * t_.width);
    own_document_[i] = document[own];
    own_alpha_[i] = t_.alpha[own];
    own_first_[i] = first[own];
    own_total_[i] = t_.totals[own];
    if (HasPairs) own_offset_[i] = t_.offset((t_.joint ? t_.totals[own] : first[own]) - 1);

    Floats sum{};
    for (int tile = 0; tile < n_tiles(); ++tile) {
      const int start = tile * kTileWidth;
      Floats weight[Tile];
      Floats scale[Tile];
      for (int v = 0; v < Tile; ++v) {
        const int k = start + (v * kFloats);
        weight[v] = (to_floats(load<Ints>(document + k)) + load<Floats>(t_.alpha + k)) *
                    (to_floats(load<Ints>(first + k)) + t_.beta[0]) *
                    load<Floats>(t_.total_scales + k);
        if (HasPairs) scale[v] = load<Floats>(context_scales(record[1]) + k);
      }
      for (int j = 0; j < n_distances(); ++j) {
        const float* pair = t_.pair_weights + (record[2 + j] * t_.width);
        own_pairs_[j][i] = pair[own];
        for (int v = 0; v < Tile; ++v) {
          weight[v] *= load<Floats>(pair + start + (v * kFloats)) * scale[v];
        }
      }
      for (int v = 0; v < Tile; ++v) {
        const int k = start + (v * kFloats);
        weight[v] = lane_numbers() + k == own ? Floats{} : weight[v];
        store(weights_of(i) + k, weight[v]);
        sum = tile == 0 && v == 0 ? weight[v] : sum + weight[v];
      }
    }
    lane_sums_[i] = sum;
  }

  [[gnu::always_inline]] void weigh_own() {
    float scale[Batch];
    for (int i = 0; i < Batch; ++i) {
      own_[i] = (static_cast<float>(own_document_[i] - 1) + own_alpha_[i]) *
                (static_cast<float>(own_first_[i] - 1) + t_.beta[0]) *
                t_.total_scale(own_total_[i] - 1);
    }
    if (!HasPairs) return;
    const Code* context = t_.joint ? own_total_ : own_first_;
    for (int i = 0; i < Batch; ++i) {
      scale[i] = 1.0F / (static_cast<float>(context[i] - 1) + own_offset_[i]);
    }
    for (int j = 0; j < n_distances(); ++j) {
      const float beta = t_.beta[1 + j];
#pragma GCC unroll 1
      for (int i = 0; i < Batch; ++i) own_[i] *= max(own_pairs_[j][i] - kOneCount, beta) * scale[i];
    }
  }

  // Totals the weights. Returns a bit for each n-gram whose total is out of range.
  [[gnu::always_inline]] unsigned add_up() {
    if constexpr (Batch == 1) {
      total_[0] = own_[0] + sum_across(lane_sums_[0])[0];
      return kLeastTotal <= total_[0] && total_[0] <= kGreatestTotal ? 0 : 1;
    }
    unsigned in_range = 0;
    for (int i = 0; i + kFloats <= Batch; i += kFloats) {
      const Floats total = load<Floats>(own_ + i) + sum_each(lane_sums_ + i);
      store(total_ + i, total);
      in_range |= (at_most(broadcast<Floats>(kLeastTotal), total) &
                   at_most(total, broadcast<Floats>(kGreatestTotal)))
                  << i;
    }
    return ~in_range;
  }

  void weigh_again(int i, const Code* record, int own) {
    float* weights = weights_of(i);
    weigh_in_logs(t_, record, own, weights);
    own_[i] = weights[own];
    weights[own] = 0;
    Floats sum{};
    for (int k = 0; k < n_tiles() * kTileWidth; k += kFloats) sum += load<Floats>(weights + k);
    lane_sums_[i] = sum;
    total_[i] = own_[i] + sum_across(sum)[0];
  }

  // Picks a point in each total, where the own topic comes first. Returns a bit for each n-gram
  // whose point lies beyond it.
  [[gnu::always_inline]] unsigned who_moves(std::uint64_t key) {
    for (int i = 0; i < Batch; ++i) {
      const auto bits = static_cast<std::int32_t>(mix_bits(key + (i * kKeyStep)) >> 40);
      beyond_[i] = (static_cast<float>(bits) * 0x1p-24F * total_[i]) - own_[i];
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
  [[gnu::always_inline]] int search(int i) const {
    const Floats running = running_sum(lane_sums_[i]);
    const int lane = __builtin_ctz(~at_most(running, broadcast<Floats>(beyond_[i]))) % kFloats;
    const float* weights = weights_of(i);
    int topic = lane;
    float edge = running[lane];
    for (int v = (n_tiles() * Tile) - 1; v > 0; --v) {
      edge -= weights[(v * kFloats) + lane];
      topic += edge <= beyond_[i] ? kFloats : 0;
    }
    return weights[topic] > 0 ? topic : -1;
  }

  [[gnu::always_inline]] void move(const Code* record, int from, int to) {
    const auto shift = [&](Code* counts) {
      --counts[from];
      ++counts[to];
    };
    Code* first = t_.firsts + (record[1] * t_.width);
    shift(t_.documents + (record[0] * t_.width));
    shift(first);
    shift(t_.totals);
    t_.total_scales[from] = t_.total_scale(t_.totals[from]);
    t_.total_scales[to] = t_.total_scale(t_.totals[to]);
    if (!HasPairs) return;
    const Code* context = t_.joint ? t_.totals : first;
    context_scales(record[1])[from] = t_.context_scale(context[from]);
    context_scales(record[1])[to] = t_.context_scale(context[to]);
    for (int j = 0; j < n_distances(); ++j) {
      if (record[2 + j] == j) continue;  // the shared row of pairs seen once
      Code* counts = t_.pairs + (record[2 + j] * t_.width);
      float* weights = t_.pair_weights + (record[2 + j] * t_.width);
      const float beta = t_.beta[1 + j];
      weights[from] = static_cast<float>(--counts[from]) + beta;
      weights[to] = static_cast<float>(++counts[to]) + beta;
    }
  }

  const Tables t_;
  const int n_tiles_;
  Floats lane_sums_[Batch]{};
  alignas(64) Code own_document_[Batch]{}, own_first_[Batch]{}, own_total_[Batch]{};
  float own_alpha_[Batch]{}, own_offset_[Batch]{};
  float own_[Batch]{}, total_[Batch]{}, beyond_[Batch]{};
  float own_pairs_[HasPairs ? kMaxNgram : 1][Batch]{};
};

template <int Batch, int Tile, bool HasPairs>
Index sweep_tiled(const Tables& tables, const Run& run) {
  [[maybe_unused]] const FlushTinyFloats flush;
  Sweeper<Batch, Tile, HasPairs> sweeper(tables);
  const Index record_width = tables.n_distances + 2;
  Index n_moves = 0;
  for (Index i = 0; i < run.size; i += Batch) {
    const auto size = Batch == 1 ? 1 : static_cast<int>(min<Index>(Batch, run.size - i));
    n_moves += sweeper.draw(run.records + (i * record_width), run.topics + i, size,
                            run.key + (i * kKeyStep));
  }
  return n_moves;
}

// Takes the narrowest tile that holds every topic, or else the widest.
template <int Batch, int Tile = 1>
Index sweep(const Tables& tables, const Run& run) {
  if constexpr (Tile < kMaxTile) {
    if (tables.n_topics > Tile * kFloats) return sweep<Batch, Tile + 1>(tables, run);
  }
  return tables.n_distances > 0 ? sweep_tiled<Batch, Tile, true>(tables, run)
                                : sweep_tiled<Batch, Tile, false>(tables, run);
}

// Whole tiles, and whole cache lines, so that no two threads write to one.
Index width(int n_topics) {
  const Index unit = n_topics > kMaxTile * kFloats ? kMaxTile * kFloats : 16;
  return (n_topics + unit - 1) / unit * unit;
}

}  // namespace

const SweepKernels sweep_kernels{width, sweep<1>, sweep<kBatch>};

}  // namespace trailmix::dntm::TRAILMIX_ISA
