// Holds each process of a run to the gate's limits, from its ledger and, while
// it waits at its exit, from its memory.

#ifndef HEAPSIFT_CLI_GATE_JUDGE_H_
#define HEAPSIFT_CLI_GATE_JUDGE_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "cli/gate/gate_options.h"
#include "cli/holders/exit_scan.h"
#include "cli/sources/ledger_file.h"
#include "cli/symbols/symbolizer.h"

namespace heapsift::cli {

class Judge {
 public:
  // Both must outlive this. `names` must be for the analysis.
  Judge(const Gate& gate, NameCache& names) : gate_(gate), names_(names) {}

  // `registers` is as in GateMessage.
  void HoldAtExit(const LedgerFile& ledger, Ending ending, uint64_t registers);
  // Its heap is about to be replaced, so only its peak counts.
  void HoldAtExec(const LedgerFile& ledger);
  // For one that ended without a word. It passes if all that it had in use is
  // within the limit.
  void HoldDead(const LedgerFile& ledger);
  // Unless a suppression names the program.
  void NoteGap(FactId cause, const std::string& program,
               const std::string& detail = "");

  void NoteUnreported(const LedgerHeader& header, const std::string& program);
  bool has_limit(GateKind kind) const { return gate_.limit(kind).has_value(); }

  GateResult Conclude() &&;

 private:
  class Subject;

  bool Exceeds(GateKind kind, double bytes) const;
  void Apply(Subject& subject, const GateRule& rule);
  void HoldPeak(Subject& subject);
  bool NoteLosses(const Subject& subject);
  void NoteCutShort(const Subject& subject, bool is_cut_short);

  const Gate& gate_;
  NameCache& names_;
  GateResult result_;
  // By kind, pid and start, since an exec may fail and the process go on.
  std::map<std::tuple<GateKind, uint64_t, int64_t>, Violation> violations_;
  // By cause and detail.
  std::map<std::pair<FactId, std::string>, std::multiset<std::string>> gaps_;
  // Those that had no chance to free, by pid, and whether there were others.
  std::map<uint64_t, std::string> cut_short_;
  bool has_any_finished_ = false;
  std::optional<Fact> largest_peak_;
  double largest_resident_ = -1;
  uint64_t coarsest_interval_ = 1;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_GATE_JUDGE_H_
