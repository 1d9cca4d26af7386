// Calls and lifetimes in words, for `top`, `run` and the page.

#ifndef HEAPSIFT_CLI_RENDER_CHURN_H_
#define HEAPSIFT_CLI_RENDER_CHURN_H_

#include <string>

#include "cli/analysis/churn.h"

namespace heapsift::cli {

// "97% temporary (±2); median life under 1 µs", and what was not seen to end.
std::string DescribeLifetimes(const Churn& churn);

// "Most calls in the last 2.0 s: 812,000 calls/s (±8%), 16.3 MiB/s".
std::string HeadBusyLines(const Capture& capture, const BusyLines& busy);

// These two are by the second, if the time is known.
std::string FormatCalls(const BusyLines& busy, const Traffic& traffic);
std::string FormatAllocated(const BusyLines& busy, const Traffic& traffic);
// "±8%", of what is ranked. Empty if that is exact.
std::string FormatErrorOf(const BusyLines& busy, const Traffic& traffic);
// "98.0%", likewise.
std::string FormatShareOf(const BusyLines& busy, const Traffic& traffic);

// "4,050,162 calls (±16%)", or the same of bytes.
std::string FormatTotal(Ranking ranking, const Traffic& traffic);

// Empty unless the ranking rests on too few samples.
std::string SayUnseenLines(const BusyLines& busy);

// A sentence for a tree, and nothing for one process.
std::string SayEndedWorkers(const Capture& capture);

// Why there are no lines.
const char* SayNoCalls(const Capture& capture);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_CHURN_H_
