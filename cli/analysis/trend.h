// Gives a curve its verdict. Both verdicts need evidence, and a curve that has
// neither is unknown.
//
// It is growing if its level is in a rise, or the part of it that is old. It
// is steady if its change over the later half of its life is shown to be small.

#ifndef HEAPSIFT_CLI_ANALYSIS_TREND_H_
#define HEAPSIFT_CLI_ANALYSIS_TREND_H_

#include <cstdint>
#include <optional>

#include "cli/analysis/curve.h"

namespace heapsift::cli {

enum class Verdict : uint8_t { kUnknown, kSteady, kGrowing };

// Growth that has stopped, or only paused with the load.
struct PastGrowth {
  double bytes_per_second = 0;
  double seconds = 0;
  double seconds_ago = 0;  // When it stopped.
};

struct Trend {
  // Why there is no verdict.
  enum Doubt : uint8_t {
    kUnseen,  // There is no curve, or too much of it is a guess.
    kTooYoung,
    kTooFewSamples,
    kUneven,  // It has changed, but in no way that goes on.
  };

  bool is_growing() const { return verdict == Verdict::kGrowing; }
  bool is_steady() const { return verdict == Verdict::kSteady; }
  // Changes the unit of its rates.
  void Scale(double factor);

  Verdict verdict = Verdict::kUnknown;
  Doubt doubt = kUnseen;
  // Of a growing curve, the present rate and the time since the onset. Of any
  // other, the mean rate over that many seconds. The error is two standard
  // deviations.
  double bytes_per_second = 0;
  double error = 0;
  double seconds = 0;
  // Since the onset, where that is clearly not the present rate. Else 0.
  double mean_per_second = 0;
  bool is_in_steps = false;
  // The share of a buffer that doubles that is filled. Its rate is that at
  // which it fills.
  double filled_share = 1;
  // Of one that is not growing, if the pause is under half of its life.
  std::optional<PastGrowth> past = std::nullopt;
};

// A part of a rate that is smaller than this is not worth a word.
inline constexpr double kNotableShareOfRate = 1.0 / 3;

// What is too small to matter, which depends on what the curve is of.
struct Tolerance {
  double least_rise = 0;    // Of growth, in bytes.
  double steady_share = 0;  // Of its level, in half of its life.
  double steady_bytes = 0;  // Which it may gain, whatever that share is.
  double doubt = 0.1;       // The chance that what is called growing is not.
  // A fit takes a millisecond. Without any, nothing is growing.
  bool is_worth_a_fit = true;
};

inline constexpr Tolerance kOfSites = {32 << 10, 0.1};

Trend JudgeTrend(const Curve& curve, const Tolerance& tolerance);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_TREND_H_
