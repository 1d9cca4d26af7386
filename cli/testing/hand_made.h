// Captures for tests, with no process and no clock behind them.

#ifndef HEAPSIFT_CLI_TESTING_HAND_MADE_H_
#define HEAPSIFT_CLI_TESTING_HAND_MADE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cli/model/capture.h"

namespace heapsift::cli {

inline constexpr double kMiB = 1 << 20;

// A site, in round figures.
struct MadeSite {
  // From the leaf, as "FUNCTION|FILE:LINE|MODULE" or the start of that. The
  // module is "app" unless it is given: "py" and "rb" are frames of Python's
  // and Ruby's, and "jit" is none. A function of "?" has no name.
  std::vector<std::string> stack;
  double bytes = 64 * kMiB;
  int blocks = 64;  // Each has a sample.
  // Its blocks were born evenly in that part of the capture's 100 seconds.
  std::pair<double, double> born = {0, 0};
  double weight = 1;  // The blocks that a sample stands for.
  double freed = 0;
  SiteKind kind = SiteKind::kMalloc;
  StackEnd end = StackEnd::kComplete;
  std::map<std::string, std::string> labels = {};
  uint32_t size_class = kAnySizeClass;
};

inline constexpr std::pair<double, double> kAllAlong = {0, 100};

struct MadeProcess {
  std::vector<MadeSite> sites = {};
  std::function<void(Process&)> change = {};
};

// The processes are alive, called "app", and have the pids 10, 11 and so on.
Capture HandMade(const std::vector<MadeProcess>& processes);
inline Capture OneProcess(std::vector<MadeSite> sites) {
  return HandMade({{std::move(sites)}});
}

// Gives the capture and its first process these accounts. Its sites are
// resident.
void SetAccounts(const Accounts& accounts, Capture& capture);

// Gives a process a reading each second from `from` to the end. `mebibytes`
// takes the time.
void SetRss(const std::function<double(double)>& mebibytes, Process& process,
            double from = 0);

// One process, with such readings.
inline Capture WithRssOf(std::vector<MadeSite> sites,
                         const std::function<double(double)>& mebibytes,
                         double from = 0) {
  return HandMade({{std::move(sites), [&](Process& process) {
                      SetRss(mebibytes, process, from);
                    }}});
}
inline double Rising(double time) { return 70 + time; }

// Gives each sample a holder, as a scan would. `holder_of` takes the time of
// its birth.
void SetHolders(const std::function<Holder(double)>& holder_of,
                Process& process);

// Of a file with these contents. Throws if it cannot be read.
Capture Stored(const std::string& profile);

// Of a snapshot whose frames have no names.
Capture CaptureOfSnapshot(Snapshot snapshot, int64_t now_nanos);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_TESTING_HAND_MADE_H_
