#include "dntm/sweep.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "dntm/corpus.hpp"

namespace trailmix::dntm {

void weigh_in_logs(const Tables& t, const Run& run, Index i, float* weights) {
  const int own = run.topics[i];
  const auto field = [&](int f) { return run.fields[(f * run.field_step) + i]; };
  constexpr int kFactorsPerLog = 12;  // each is above 1e-20, so their product fits a double
  std::array<double, kMaxTopics> logs;
  for (int k = 0; k < t.n_topics; ++k) {
    const auto count = [&](const Code* table, Code row) {
      return std::max(table[(row * t.width) + k] - (k == own ? 1 : 0), 0);
    };
    const Code first = count(t.firsts, field(1));
    const Code total = count(t.totals, 0);
    const double scale = t.reciprocal(t.joint ? total : first);
    double product = (count(t.documents, field(0)) + double{t.alpha[k]}) *
                     (first + double{t.beta[0]}) / (total + double{t.first_mass});
    logs[k] = 0;
    for (int j = 0; j < t.n_distances; ++j) {
      if (j % kFactorsPerLog == kFactorsPerLog - 1) {
        logs[k] += std::log(product);
        product = 1;
      }
      product *= (count(t.pairs, field(2 + j)) + double{t.beta[1 + j]}) * scale;
    }
    logs[k] += std::log(product);
  }
  const double top = *std::max_element(logs.begin(), logs.begin() + t.n_topics);
  std::fill_n(weights, t.width, 0.0F);
  for (int k = 0; k < t.n_topics; ++k) weights[k] = static_cast<float>(std::exp(logs[k] - top));
}

}  // namespace trailmix::dntm
