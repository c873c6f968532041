// The Dirichlet-multinomial terms of personal chains.
#include "chains/kernels.hpp"
#include "simd/math.hpp"
#include "simd/strips.hpp"

namespace trailmix::chains::TRAILMIX_ISA {
namespace {

using namespace simd::TRAILMIX_ISA;

// Factors up to A + 7 are multiplied out. From A + 8 on, the series below are good to 1e-12.
constexpr int kExactFactors = 8;

template <class V>
struct Gamma {
  V log;    // log Gamma(z), less a constant
  V slope;  // its derivative, the digamma function
};

// Stirling's series.
template <class V>
Gamma<V> gamma_of(V z) {
  const V log_z = log(z);
  const V inverse = 1.0 / z;
  const V square = inverse * inverse;
  const V log_tail =
      polynomial(square, {1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12});
  const V slope_tail = polynomial(square, {1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12});
  return {(z - 0.5) * log_z - z + inverse * log_tail, log_z - 0.5 * inverse - square * slope_tail};
}

[[gnu::flatten]] void repeats(const Repeat* repeats, Index n, const double* table,
                              const double* strengths, int n_clusters, double* logs,
                              double* draws) {
  const Index stride = padded_width(n_clusters);
  for_each_vector(n_clusters, [&]<class V>(V, int lane) {
    for (Index i = 0; i < n; ++i) {
      const Repeat repeat = repeats[i];
      const V a =
          strengths[repeat.row] * exp_negative(load<V>(table + repeat.cell * stride + lane));

      // The product (A + 1) (A + 2) ..., and its derivative in A.
      V product = broadcast<V>(1.0);
      V derivative{};
      const auto n_exact = static_cast<int>(min<double>(repeat.count, kExactFactors));
      for (int j = 1; j < n_exact; ++j) {
        const V factor = a + static_cast<double>(j);
        derivative = derivative * factor + product;
        product *= factor;
      }
      V log_product = log(product);
      V slope = derivative / product;  // 1 / (A + 1) + 1 / (A + 2) + ...

      if (repeat.count > kExactFactors) {
        const Gamma<V> from = gamma_of(a + static_cast<double>(kExactFactors));
        const Gamma<V> to = gamma_of(a + repeat.count);
        log_product += to.log - from.log;
        slope += to.slope - from.slope;
      }
      store(logs + i * stride + lane, log_product);
      store(draws + i * stride + lane, 1.0 + a * slope);
    }
  });
}

[[gnu::flatten]] void add_event(const double* logs, double strength, double cell_count,
                                double row_count, int n_clusters, double* line) {
  const double scale = 1 / (strength + row_count);
  for_each_vector(n_clusters, [&]<class V>(V, int lane) {
    V term = load<V>(logs + lane);
    if (cell_count > 0) {
      term = log((strength * exp_negative(term) + cell_count) * scale);
    } else if (row_count > 0) {  // kept in logs, so that what is impossible stays so
      term += log(broadcast<V>(strength * scale));
    }
    store(line + lane, load<V>(line + lane) + term);
  });
}

}  // namespace

const PersonalKernels personal_kernels{repeats, add_event};

}  // namespace trailmix::chains::TRAILMIX_ISA
