// Judges a capture from the top down: RSS, its parts, the heap, and the sites.
//
// The kernel's figures are exact and leave nothing out, so they lead. The sites
// explain as much of that growth as they can, then the rest of the heap, and
// what is left over is a finding too. No site is steady while it could be that.

#ifndef HEAPSIFT_CLI_ANALYSIS_GROWTH_H_
#define HEAPSIFT_CLI_ANALYSIS_GROWTH_H_

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "cli/analysis/findings.h"

namespace heapsift::cli {

// Growth of the heap that is not that of a growing site.
struct Spread {
  double bytes_per_second = 0;
  double resident_per_second = 0;
  size_t lines = 0;  // That have gained.
  // The deepest call that most of it comes through; null if there is none.
  const Call* caller = nullptr;
  bool is_one_line = false;  // That call is itself a site's.
};

// Growth of RSS that neither the sites nor the heap explain.
struct Remainder {
  double bytes_per_second = 0;
  std::optional<Part> part = {};  // If a watch has shown it.
};

struct Growth {
  // The first of these two that grows, and else the first.
  const Trend& of_kernel() const {
    return !rss.is_growing() && held.is_growing() ? held : rss;
  }

  bool is_partly_unrecorded() const {
    return unrecorded_per_second > 0 || copied_per_second > 0;
  }

  Trend rss;
  Trend held;  // What the kernel cannot drop.
  Trend heap;  // In requested bytes, of the blocks that the query chooses.
  std::optional<Curve> rss_curve;
  bool has_unseen_peak = false;  // That is level, but RSS has not been.
  bool is_level_but_for_copies = false;
  // In resident bytes, as well as that is known.
  double sites_per_second = 0;
  double sites_error = 0;
  // What processes with no ledger added during a watch, beside all that. 0
  // unless it is notable.
  double unrecorded_per_second = 0;
  // What copies of inherited pages added during a watch, which no RSS shows. 0
  // unless it is notable.
  double copied_per_second = 0;
  std::optional<Spread> spread;
  std::optional<Remainder> remainder;
};

// It also amends the findings' verdicts by what the kernel has shown.
Growth JudgeGrowth(const Capture& capture, const Query& query,
                   std::span<const Row> rows, std::vector<Finding>& findings);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_GROWTH_H_
