// Fixed workloads for real programs. At a scale of 1 each takes a few billion
// instructions at most, yet enough to dwarf start-up and the exit dump.

#ifndef HEAPSIFT_BENCHMARKS_REAL_PROGRAMS_H_
#define HEAPSIFT_BENCHMARKS_REAL_PROGRAMS_H_

#include <functional>
#include <string>
#include <vector>

#include "benchmarks/configuration.h"
#include "benchmarks/sections.h"
#include "benchmarks/trial.h"

namespace heapsift {

struct RealProgram {
  std::string name;
  std::function<Trial(const Configuration&, const Settings&)> run;
};

std::vector<RealProgram> RealPrograms();

// The script that Python runs. Its argument is a number of requests.
const char* PythonScript();

// All of them, or the one that `settings` names.
std::vector<RealProgram> ChosenPrograms(const Settings& settings);

}  // namespace heapsift

#endif  // HEAPSIFT_BENCHMARKS_REAL_PROGRAMS_H_
