// Who keeps the sampled blocks of a process, as a scan of its memory has shown.

#ifndef HEAPSIFT_CLI_MODEL_HOLDERS_H_
#define HEAPSIFT_CLI_MODEL_HOLDERS_H_

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

namespace heapsift::cli {

struct Holder {
  enum State : uint8_t { kHeld, kLost, kUnknown };

  // Where its path starts.
  enum Root : uint8_t {
    kNoRoot,
    kVariable,  // A global, or a Python module's or function's variable.
    kMainStack,
    kThreadStack,
    kThreadLocal,
    kMapping,
    kEpoll,
    kCollector,  // Python's list of all containers.
    kRuby,       // Its objects, garbage among them, and its own tables.
  };

  // Why it is not known to be held, or to be lost.
  enum Doubt : uint8_t {
    kNoDoubt,
    // These have a path.
    kNoBounds,     // The allocator's blocks could not be told apart.
    kPooled,       // The way leads through a block that many objects may share.
    kWeakPointer,  // One on the way does not own, or contradicts its type.
    kReplaced,     // A table on the way was replaced during the scan.
    kDeadStack,    // It lies past the top of a stack, as a register's copy may.
    // These have none.
    kStray,      // Only a chain of pointers into blocks leads to it.
    kRegister,   // A few pointers would hold it all.
    kUnaligned,  // Unaligned bytes spell its address.
    kUnsettled,  // The scans did not agree, or there was room for only one.
    kUnread,     // Memory that could not be read may point to it.
    kFreed,      // It was freed during the scan.
    kUnscanned,
  };

  // NOLINTNEXTLINE(modernize-use-nullptr): it misreads the generated code.
  auto operator<=>(const Holder&) const = default;

  State state = kUnknown;
  Root root = kNoRoot;
  Doubt doubt = kNoDoubt;
  // Plain text, which reads as an expression when joined: "g_broker",
  // "->audit_", "[*]". The first is the root's name, which may be empty.
  std::vector<std::string> steps = {};
  // Of what is lost in a cycle: the classes on it, and whether it consists of
  // shared_ptr.
  std::vector<std::string> cycle = {};
  bool is_counted_cycle = false;
  std::string type = {};  // Of the blocks themselves. Empty if unknown.
};

struct HeldSample {
  uint32_t holder = 0;  // A position in its process's holders.
  double bytes = 0;     // That it stands for.
  double blocks = 0;
  int64_t birth_monotonic_nanos = 0;
};

// What one holder has of a finding.
struct HolderShare {
  Holder holder;
  double bytes = 0;
  double blocks = 0;
  double share = 0;
  uint64_t samples = 0;
};
using HolderShares = std::vector<HolderShare>;

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_MODEL_HOLDERS_H_
