// Tells reports of failed allocations from the rest of a program's stderr.

#ifndef TESTS_MEMORY_ERRORS_FAILURE_REPORTS_H_
#define TESTS_MEMORY_ERRORS_FAILURE_REPORTS_H_

#include <string>
#include <vector>

#include "tests/harness/process.h"

namespace heapsift::test {

struct Messages {
  int failure_reports = 0;
  std::vector<std::string> others;
};

inline Messages SortMessages(const Outcome& outcome) {
  Messages messages;
  bool in_report = false;
  for (const std::string& line : Lines(outcome.err)) {
    const bool heading = line.starts_with("heapsift: allocation of ");
    in_report = heading || (in_report && (line.starts_with("heapsift:   ") ||
                                          line.ends_with("were not reported")));
    if (heading) ++messages.failure_reports;
    if (!in_report) messages.others.push_back(line);
  }
  return messages;
}

}  // namespace heapsift::test

#endif  // TESTS_MEMORY_ERRORS_FAILURE_REPORTS_H_
