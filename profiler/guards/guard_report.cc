#include "profiler/guards/guard_report.h"

#include "base/lock.h"
#include "base/private_stack.h"
#include "base/system.h"
#include "profiler/process/wiped_on_fork.h"
#include "profiler/reports/report.h"
#include "unwind/process/modules.h"

namespace heapsift {
namespace {

struct ErrorLog {
  Lock lock;
  uint64_t last_error ABSL_GUARDED_BY(lock);
  int reports ABSL_GUARDED_BY(lock);
};

constinit WipedOnFork<ErrorLog> error_log;

bool IsFreed(const GuardedBlock& block) {
  return block.state.load() >= GuardedBlock::kBeingFreed;
}

void Describe(const GuardedBlock& block, uintptr_t address, Report& report) {
  const auto offset = static_cast<int64_t>(address - block.address);
  const auto size = static_cast<int64_t>(block.size);
  TextBuffer<64> outside;
  if (offset < 0) outside.Append(" (", -offset, " before its start)");
  if (offset > 0 && offset >= size) {
    outside.Append(" (", offset - size, " past its end)");
  }
  report.Line("  0x", Hex{address}, " is at offset ", offset, " of a block of ",
              size, " bytes at 0x", Hex{block.address}, outside);
}

void Testify(std::string_view action, int thread, const StackTrace& stack,
             Report& report) {
  report.Line("  ", action, " by thread ", thread, ":");
  report.Stack(stack);
}

}  // namespace

MemoryError ClassifyAccess(const GuardedBlock& block, uintptr_t address) {
  if (IsFreed(block)) return MemoryError::kUseAfterFree;
  return address < block.address ? MemoryError::kUnderflow
                                 : MemoryError::kOverflow;
}

void ReportMemoryError(MemoryError error, uintptr_t address,
                       const GuardedBlock* block, std::string_view action,
                       const StackTrace& stack) {
  constexpr std::string_view kNames[] = {"double free", "invalid free",
                                         "use after free", "buffer overflow",
                                         "buffer underflow"};
  // A host's handler may survive the error, or return to the same instruction.
  constexpr int kMostReports = 8;
  const uint64_t key = address << 3 | static_cast<uint64_t>(error);
  RunOnPrivateStack([&] {
    ErrorLog& log = *error_log;
    const LockHolder holder(log.lock);
    if (log.last_error == key || log.reports == kMostReports) {
      return;
    }
    log.last_error = key;
    ++log.reports;

    Report report;
    report.Line(kNames[static_cast<size_t>(error)], " in ",
                Plain{ProgramName()}, ", pid ", ProcessId());
    if (block != nullptr) Describe(*block, address, report);
    Testify(action, ThreadId(), stack, report);
    if (block != nullptr) {
      if (block->state.load() == GuardedBlock::kFreed) {
        Testify(error == MemoryError::kDoubleFree ? "first freed" : "freed",
                block->release.thread, block->release.stack(), report);
      }
      Testify("allocated", block->allocation.thread, block->allocation.stack(),
              report);
    }
    report.Print();
    report.Save();
  });
}

}  // namespace heapsift
