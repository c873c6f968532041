#include "forecast/product.hpp"
#include "simd/floats.hpp"

namespace trailmix::forecast::TRAILMIX_ISA {
namespace {

using namespace simd::TRAILMIX_ISA;

constexpr int kVectors = kWidth / kFloats;  // in a line
constexpr float kLn2 = 0.693147181F;
constexpr float kLeastPower = -59;    // of two, relative to the likeliest: no chance becomes zero
constexpr double kNegligible = 1e-4;  // candidates with less chance are left out of the Hessian

// With x = m 2^e and m near 1, log x = e log 2 + 2 atanh((m - 1) / (m + 1)).
Floats log_of(Floats x) {
  constexpr std::int32_t kBitsOfRootHalf = 0x3f3504f3;
  constexpr int kMantissaBits = 23;
  const auto bits = __builtin_bit_cast(Ints, x);
  const Ints exponent = (bits - kBitsOfRootHalf) >> kMantissaBits;
  const auto mantissa = __builtin_bit_cast(Floats, bits - (exponent * (1 << kMantissaBits)));
  const Floats z = (mantissa - 1.0F) / (mantissa + 1.0F);
  const Floats square = z * z;
  const Floats series = 1.0F + square * (1.0F / 3 + square * (1.0F / 5 + square * (1.0F / 7)));
  return to_floats(exponent) * kLn2 + 2.0F * z * series;
}

void take_logs(float* lines, int n_lines) {
  for (int i = 0; i < n_lines * kWidth; i += kFloats)
    store(lines + i, log_of(load<Floats>(lines + i)));
}

void chances(Choice choice, const float* exponents, double* out) {
  float scores[kMostCandidates + 1 + kFloats] = {};
  float top = -__builtin_inff();
  for (int j = 0; j < choice.n_candidates; ++j) {
    const float* line = choice.lines + Index{j} * kWidth;
    Floats sum{};
    for (int f = 0; f < kWidth; f += kFloats)
      sum += load<Floats>(line + f) * load<Floats>(exponents + f);
    scores[j] = sum_across(sum)[0];
    top = scores[j] > top ? scores[j] : top;
  }
  for (int j = 0; j < choice.n_candidates; j += kFloats) {
    const Floats power = (load<Floats>(scores + j) - top) * (1 / kLn2);
    store(scores + j, exp2_negative(max(power, broadcast<Floats>(kLeastPower))));
  }
  double total = 0;
  for (int j = 0; j < choice.n_candidates; ++j) total += scores[j];
  for (int j = 0; j < choice.n_candidates; ++j) out[j] = scores[j] / total;
}

// The gradient is the mean line less the true candidate's, and the Hessian is the lines'
// covariance.
void add_derivatives(Choice choice, const double* chances, int truth, float weight, int n_experts,
                     double* gradient, float* hessian) {
  float mean[kWidth] = {};
  for (int j = 0; j < choice.n_candidates; ++j) {
    const auto chance = static_cast<float>(chances[j]);
    for (int f = 0; f < kWidth; ++f) mean[f] += chance * choice.lines[j * kWidth + f];
  }
  for (int f = 0; f < kWidth; ++f)
    gradient[f] += weight * (mean[f] - choice.lines[truth * kWidth + f]);

  float centred[kMostCandidates + 1][kWidth];
  int n = 0;
  for (int j = 0; j < choice.n_candidates; ++j) {
    if (chances[j] < kNegligible) continue;
    const float root = __builtin_sqrtf(weight * static_cast<float>(chances[j]));
    for (int f = 0; f < kWidth; ++f)
      centred[n][f] = root * (choice.lines[j * kWidth + f] - mean[f]);
    ++n;
  }
  constexpr int kRows = 8;  // of the Hessian, whose sums are held in registers together
  for (int first = 0; first < n_experts; first += kRows) {
    for (int v = 0; v < kVectors && v * kFloats < first + kRows; ++v) {
      float* block = hessian + Index{first} * kWidth + Index{v} * kFloats;
      Floats sums[kRows];
      for (Index r = 0; r < kRows; ++r) sums[r] = load<Floats>(block + r * kWidth);
      for (int j = 0; j < n; ++j) {
        const auto columns = load<Floats>(&centred[j][Index{v} * kFloats]);
        for (int r = 0; r < kRows; ++r) sums[r] += centred[j][first + r] * columns;
      }
      for (Index r = 0; r < kRows; ++r) store(block + r * kWidth, sums[r]);
    }
  }
}

}  // namespace

const ProductKernels product_kernels{take_logs, chances, add_derivatives};

}  // namespace trailmix::forecast::TRAILMIX_ISA
