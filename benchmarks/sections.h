// The sections of benchmarks/compare. Each prints its tables, and throws if a
// run fails.

#ifndef HEAPSIFT_BENCHMARKS_SECTIONS_H_
#define HEAPSIFT_BENCHMARKS_SECTIONS_H_

#include <string>

#include "tests/harness/process.h"

namespace heapsift {

struct Settings {
  bool quick = false;
  int rounds = 0;       // 0 leaves it to the section.
  std::string program;  // Empty for all the real programs.
  test::Environment variables;
  std::string other_build;     // A directory with its libraries, or empty.
  std::string new_gperftools;  // Release 2.18's libtcmalloc.so.4, or empty.
  int scale = 1;               // Multiplies the work.

  int RoundsOr(int usual) const {
    if (rounds > 0) return rounds;
    return quick ? 1 : usual;
  }
  int Work(int usual) const { return quick ? usual / 20 : usual * scale; }
};

void ComparePairs(const Settings& settings);
void CompareSamples(const Settings& settings);
void CompareEverything(const Settings& settings);
void ComparePrograms(const Settings& settings);
void CompareFastPaths(const Settings& settings);
void CompareInstructions(const Settings& settings);
void CompareScale(const Settings& settings);
void CompareLedger(const Settings& settings);
void CompareCrowd(const Settings& settings);
void ComparePython(const Settings& settings);
void CompareRuby(const Settings& settings);
void CompareWhy(const Settings& settings);
void CompareHolders(const Settings& settings);
void CompareGate(const Settings& settings);
void CompareAttach(const Settings& settings);
void CompareStartup(const Settings& settings);

}  // namespace heapsift

#endif  // HEAPSIFT_BENCHMARKS_SECTIONS_H_
