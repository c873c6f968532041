#include "forecast/panel.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>

namespace trailmix::forecast {
namespace {

constexpr double kNoMass = 1e-10;      // what is left of one after rounding
constexpr double kLeastRatio = 1e-30;  // fits a float

// The simpler chances towards which an expert's counts are shrunk.
enum Base : std::uint8_t { kOfFrequencies, kOfOwnVisits, kOfPooledMoves, kBases };

struct Shrinkage {
  Base base;
  float strength;  // in events. The exponents make up for a strength that is somewhat off.
};

constexpr auto kShrinkage = [] {
  std::array<Shrinkage, kWidth> of{};
  of.fill({kOfOwnVisits, 3});
  of[kOwnVisits] = of[kOwnSlowDecay] = of[kOwnDecay] = {kOfFrequencies, 8};
  of[kOwnVisitsFirm] = {kOfFrequencies, 64};
  of[kOwnMovesFirm] = of[kOwnAtHourFirm] = of[kOwnInSequence] = {kOfOwnVisits, 20};
  for (const Expert expert :
       {kPooledMoves, kPooledStep, kPooledAfterHour, kPooledAtHour, kPooledWait}) {
    of[expert] = {kOfFrequencies, 100};
  }
  for (const Expert expert : {kPooledSecondOrder, kPooledMovesAfterPartOfDay,
                              kPooledMovesAtPartOfDay, kPooledMovesWait}) {
    of[expert] = {kOfPooledMoves, 100};
  }
  return of;
}();

constexpr double kBaselineStrength = 10;  // of the pull of own moves towards own visits

// What an earlier event's weight is multiplied by, for each event since.
constexpr float kSlowDecay = 0.99F;
constexpr float kDecay = 0.95F;
constexpr float kFastDecay = 0.75F;

// How alike two times of day are, at three widths, by the minutes from one to the other.
struct Nearness {
  float minute;
  float hour;
  float part_of_day;
};
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is arithmetic on a fixed array
const auto kNearness = [] {
  std::array<Nearness, kMinutesInDay> table{};
  for (int minutes = 0; minutes < kMinutesInDay; ++minutes) {
    const double apart = std::min(minutes, kMinutesInDay - minutes);
    const auto bell = [apart](double width) {
      const double height = std::exp(-0.5 * apart * apart / (width * width));
      return height < kNoMass ? 0 : static_cast<float>(height);  // tiny floats are slow
    };
    table[minutes] = {bell(15), bell(50), bell(150)};
  }
  return table;
}();

const Nearness& nearness(const Time& a, const Time& b) {
  return kNearness[std::abs(a.minute - b.minute)];
}

// A weight that is one at no distance, and a quarter at a distance of one.
float fading(float distance) { return 1 / ((1 + distance) * (1 + distance)); }

float hours_between(const Time& a, const Time& b) {
  constexpr double kHoursInMicro = 1 / 3.6e9;
  const double micros = static_cast<double>(b.instant) - static_cast<double>(a.instant);
  return static_cast<float>(std::abs(micros) * kHoursInMicro);
}

// Regime 0 is for forecasts with no last state. The others go by the number of events remembered
// and, given the next event's time, by the wait for it.
std::array<int, kLevels> regimes_of(const Situation& now) {
  constexpr std::array<Index, 4> kHistories{3, 10, 40, 160};
  constexpr Index kLongHistory = 40;
  constexpr std::array<int, 4> kWaits{12, 20, 26, 30};  // a minute, 17 minutes, 2.3 and 9 hours
  static_assert(1 + 2 * (kWaits.size() + 1) == kRegimes);
  if (now.moment.last < 0) return {};
  const Index n = std::ssize(now.memories);
  const auto history =
      static_cast<int>(std::ranges::upper_bound(kHistories, n) - kHistories.begin());
  const auto wait =
      static_cast<int>(std::ranges::upper_bound(kWaits, now.moment.wait) - kWaits.begin());
  return {1 + history, 1 + history, 1 + 2 * wait + (n >= kLongHistory ? 1 : 0)};
}

}  // namespace

Knowledge::Knowledge(const chains::Chains& its_chains, Pooled its_counts, int n_threads)
    : chains(its_chains),
      pooled(std::move(its_counts)),
      sorted_rows(chains::sort_rows(chains, n_threads)),
      by_frequency(chains.space().n_states) {
  require(pooled.frequencies.size() == by_frequency.size(), "each state needs a frequency");
  std::iota(by_frequency.begin(), by_frequency.end(), 0);
  std::ranges::stable_sort(by_frequency, std::greater{},
                           [this](Code state) { return pooled.frequencies[state]; });
}

Panel::Panel(const Knowledge& knowledge)
    : knowledge_(knowledge),
      no_habits_(knowledge.chains),
      mixture_(knowledge.chains, knowledge.sorted_rows, no_habits_),
      posterior_(knowledge.chains.n_clusters()),
      places_(knowledge.chains.space().n_states, kNoPlace) {}

void Panel::consult(const Situation& now) {
  chains::posterior_of(now.cluster_scores, posterior_);
  mixture_.set(now.context, posterior_);
  regimes_ = regimes_of(now);
  choose_candidates(now);
  std::fill_n(lines_.begin(), n_candidates() + 1, Line{});
  count_own(now);
  count_pooled(now.moment);
  turn_into_ratios(now.moment);
  product_kernels().take_logs(lines_[0].data(), n_candidates() + 1);
}

// A state that the mixture rules out, as by a forbidden move, stays among the rest and has no
// chance.
void Panel::nominate(Code state) {
  if (is_candidate(state)) return;
  const double chance = mixture_.chance(state);
  if (chance <= 0) return;
  mixture_chances_[n_candidates()] = chance;
  frequencies_[n_candidates()] = knowledge_.pooled.frequencies[state];
  places_[state] = static_cast<std::uint8_t>(n_candidates());
  states_.push_back(state);
}

void Panel::choose_candidates(const Situation& now) {
  const chains::StateSpace& space = knowledge_.chains.space();
  for (const Code state : states_) places_[state] = kNoPlace;
  states_.clear();
  if (space.has_end) nominate(space.end_state());
  can_end_ = !states_.empty();

  double least = kTiny;
  mixture_.for_each_likely(least, [&](Code state) {
    nominate(state);
    if (n_candidates() >= kCommonCandidates) least = chains::NextState::kStopScan;
  });
  const int most = std::min(kMostCandidates, space.n_states);
  for (const Memory& memory : now.memories | std::views::reverse) {
    if (n_candidates() == most) break;
    nominate(memory.state);
  }

  const int rest = n_candidates();
  const auto left_by_candidates = [rest](const ByCandidate& shares) {
    return std::max(kNoMass, 1 - std::accumulate(shares.begin(), shares.begin() + rest, 0.0));
  };
  mixture_chances_[rest] = left_by_candidates(mixture_chances_);
  frequencies_[rest] = left_by_candidates(frequencies_);
  has_rest_ = mixture_chances_[rest] > kNoMass;
}

// Each earlier event votes for its state, as strongly as its moment was like this one.
void Panel::count_own(const Situation& now) {
  constexpr float kHours = 3;
  constexpr float kDays = 72;       // hours
  constexpr float kWaitsApart = 3;  // that is, one is 2.8 times as long as the other
  constexpr float kLately = 64;     // events; older ones get no vote for being close in time
  const Moment& here = now.moment;
  float age = 0;
  float slow = 1;
  float middling = 1;
  float fast = 1;
  for (const Memory& memory : now.memories | std::views::reverse) {
    const Moment& then = memory.moment;
    Line& votes = lines_[place(memory.state)];
    const float same_move = then.last == here.last ? 1 : 0;
    ++age;
    votes[kAge] = votes[kOwnVisits] == 0 ? age : votes[kAge];
    votes[kOwnVisits] += 1;
    votes[kOwnSlowDecay] += slow;
    votes[kOwnDecay] += middling;
    votes[kOwnFastDecay] += fast;
    votes[kOwnMoves] += same_move;
    votes[kOwnRecentMoves] += same_move * slow;
    votes[kOwnSecondOrder] += then.before == here.before ? same_move : 0;
    votes[kOwnInSequence] += memory.turn == now.turn ? 1.0F : 0.0F;

    if (age <= kLately && here.last_time.is_known() && then.next_time.is_known()) {
      const float hours = hours_between(then.next_time, here.last_time);
      votes[kOwnLastHours] += fading(hours * (1 / kHours));
      votes[kOwnLastDays] += fading(hours * (1 / kDays));
    }
    if (here.last_time.is_known() && then.last_time.is_known()) {
      const Nearness& near = nearness(then.last_time, here.last_time);
      votes[kOwnAfterHour] += near.hour;
      votes[kOwnAfterPartOfDay] += near.part_of_day;
      votes[kOwnMovesAfterPartOfDay] += near.part_of_day * same_move;
      votes[kOwnAfterHourOfWeek] +=
          then.last_time.weekday == here.last_time.weekday ? near.part_of_day : 0;
    }
    if (here.next_time.is_known() && then.next_time.is_known()) {
      const Nearness& near = nearness(then.next_time, here.next_time);
      votes[kOwnAtMinute] += near.minute;
      votes[kOwnAtHour] += near.hour;
      votes[kOwnAtPartOfDay] += near.part_of_day;
      votes[kOwnAtHourOfWeek] +=
          then.next_time.weekday == here.next_time.weekday ? near.part_of_day : 0;
      votes[kOwnAtHourOfLikeDay] +=
          then.next_time.is_weekend() == here.next_time.is_weekend() ? near.hour : 0;
      votes[kOwnRecentAtHour] += near.hour * slow;
      votes[kOwnMovesAtPartOfDay] += near.part_of_day * same_move;
      if (age <= kLately) {
        votes[kOwnHoursBefore] += fading(hours_between(then.next_time, here.next_time) / kHours);
      }
    }
    if (here.wait >= 0 && then.wait >= 0) {
      const float alike =
          fading(static_cast<float>(std::abs(then.wait - here.wait)) * (1 / kWaitsApart));
      votes[kOwnWait] += alike;
      votes[kOwnMovesWait] += alike * same_move;
    }

    slow *= kSlowDecay;
    middling = middling < kNoMass ? 0 : middling * kDecay;  // tiny floats are slow
    fast = fast < kNoMass ? 0 : fast * kFastDecay;
  }
}

void Panel::count_pooled(const Moment& now) {
  const CountTable& table = knowledge_.pooled.table;
  for_each_context(now, [&](Expert expert, Hash context) {
    double left = table[context];
    if (left == 0) return;
    for (const Code state : states_) table.prefetch(context + 1 + state);
    for (int j = 0; j < n_candidates(); ++j) {
      const double count = table[context + 1 + states_[j]];
      lines_[j][expert] = static_cast<float>(count);
      left -= count;
    }
    lines_[n_candidates()][expert] = static_cast<float>(std::max(left, 0.0));
  });
}

void Panel::turn_into_ratios(const Moment& now) {
  const int rest = n_candidates();
  const auto total = [&](Expert expert) {
    double sum = 0;
    for (int j = 0; j <= rest; ++j) sum += lines_[j][expert];
    return sum;
  };
  const auto shrunk = [](double count, double all, double strength, double towards) {
    return (count + strength * towards) / (all + strength);
  };
  const auto marked = [](bool is_so) {
    return is_so ? std::numbers::e_v<float> : 1.0F;
  };  // logs of 1 and 0
  const double n_visits = total(kOwnVisits);
  const double n_own_moves = total(kOwnMoves);
  const double n_pooled_moves = total(kPooledMoves);

  for (int j = 0; j <= rest; ++j) {
    Line& line = lines_[j];
    const double frequency = frequencies_[j];
    const double visits =
        shrunk(line[kOwnVisits], n_visits, kShrinkage[kOwnVisits].strength, frequency);
    const double moves =
        shrunk(line[kPooledMoves], n_pooled_moves, kShrinkage[kPooledMoves].strength, frequency);
    own_chances_[j] = shrunk(line[kOwnMoves], n_own_moves, kBaselineStrength, visits);
    const float age = line[kAge];
    line[kOwnVisitsFirm] = line[kOwnVisits];
    line[kOwnMovesFirm] = line[kOwnMoves];
    line[kOwnAtHourFirm] = line[kOwnAtHour];

    const std::array<float, kBases> inverses{static_cast<float>(1 / frequency),
                                             static_cast<float>(1 / visits),
                                             static_cast<float>(1 / moves)};
#pragma GCC unroll 48
    for (int expert = 0; expert < kWidth; ++expert) {
      const auto [base, strength] = kShrinkage[expert];
      line[expert] = 1 + line[expert] * (1 / strength) * inverses[base];
    }

    const bool is_stay = j < rest && states_[j] == now.last;
    line[kClusters] = static_cast<float>(std::max(mixture_chances_[j] / frequency, kLeastRatio));
    line[kFrequency] = static_cast<float>(frequency);
    line[kIsStay] = marked(is_stay);
    line[kIsReturn] = marked(j < rest && states_[j] == now.before && !is_stay);
    line[kIsEnd] = marked(j == 0 && can_end_);
    line[kIsRest] = marked(j == rest);
    line[kIsUnvisited] = marked(age == 0);
    line[kAge] = std::max(age, 1.0F);
    line[kWaitIfStay] = is_stay ? static_cast<float>(2 + now.wait) : 1;
  }
}

// An end has no time. So a time says nothing of whether the sequence ends, but only of which state
// comes next if it does not.
Chances Panel::product(Level level, const float* exponents) const {
  const float* line = exponents + Index{level * kRegimes + regimes_[level]} * kWidth;
  const Choice all = choice();
  Chances chances{};
  double* out = chances.of_candidates.data();
  if (level == kNextTime && can_end_) {
    chances = product(kLastTime, exponents);
    const double going_on = std::accumulate(out + 1, out + all.n_candidates, 0.0);
    product_kernels().chances({all.lines + kWidth, all.n_candidates - 1}, line, out + 1);
    for (int j = 1; j < all.n_candidates; ++j) out[j] *= going_on;
  } else {
    product_kernels().chances(all, line, out);
  }
  chances.scale_of_rest = has_rest_ ? out[n_candidates()] / mixture_chances_[n_candidates()] : 1;
  return chances;
}

}  // namespace trailmix::forecast
