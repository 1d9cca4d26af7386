#include "tests/crowds/crowd_test.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <stdexcept>

#include "base/system.h"
#include "profiler/format/ledger_protocol.h"
#include "profiler/snapshot/testing/ledgers.h"

namespace heapsift::test {

CrowdTest::~CrowdTest() {
  processes_.clear();
  for (void* page : locks_) munmap(page, kPageSize);
}

bool CrowdTest::MountLedgers(const std::string& size) {
  return disk_.emplace(ledgers(), size).mounted();
}

std::string CrowdTest::AddDead(const Past& past) {
  // Beyond any pid that Linux gives out.
  const int pid = 5'000'000 + ++files_;
  LedgerBuilder ledger;
  ledger.header.preamble.ending = static_cast<uint64_t>(past.ending);
  ledger.header.process.pid = pid;
  ledger.header.process.start_nanos =
      ClockNanos(CLOCK_REALTIME) - past.seconds_ago * kNanosPerSecond;
  past.program.copy(ledger.header.process.program,
                    sizeof ledger.header.process.program - 1);
  ledger.header.process.inherited_bytes = past.inherited_bytes;
  ledger.header.totals.allocated_bytes = static_cast<double>(past.peak_bytes);
  ledger.header.totals.peak_bytes = past.peak_bytes * Weight::kOne;
  Path name(ledgers(), "/");
  AppendLedgerName(NewLedgerId(pid), name);
  WriteFile(name.c_str(), ledger.bytes() + std::string(past.padding, 'x'));
  return name.c_str();
}

void CrowdTest::AddLive(int count) {
  for (int i = 0; i < count; ++i) {
    const File file = File::Open(AddDead().c_str(), O_RDWR);
    LockLedger(file);
    // As in a real process, the mapping keeps the lock.
    locks_.push_back(
        mmap(nullptr, kPageSize, PROT_READ, MAP_SHARED, file.fd(), 0));
  }
}

void CrowdTest::AddOtherFiles(int count) {
  for (int i = 0; i < count; ++i) {
    WriteFile(ledgers_.Path("other." + std::to_string(++files_)), "");
  }
}

Command CrowdTest::Family(Words arguments, Environment environment) const {
  arguments.insert(arguments.begin(), family_);
  environment.emplace("HEAPSIFT_LEDGER_DIR", ledgers());
  return Profiled({.argv = arguments, .environment = environment}, output());
}

Command CrowdTest::Heapsift(Words arguments) const {
  arguments.insert(arguments.begin(), Runfile("cli/heapsift"));
  return {.argv = arguments,
          .environment = {{"HEAPSIFT_LEDGER_DIR", ledgers()}},
          .directory = output()};
}

std::string CrowdTest::Start(const Command& command) {
  const Process& process =
      *processes_.emplace_back(std::make_unique<Process>(command));
  // The first process of a daemon succeeds before the last one prints.
  WaitUntil([&] {
    return !process.out().empty() ||
           (!process.Running() && !process.Wait().ok());
  });
  if (process.out().empty()) {
    throw std::runtime_error(testing::PrintToString(process.Wait()));
  }
  return Lines(process.out()).front();
}

Words CrowdTest::PsRows(const std::string& text) const {
  Words rows = Lines(RunCommand(Heapsift({"ps"})).out);
  std::erase_if(rows, [&](const std::string& row) {
    return row.find(text) == std::string::npos;
  });
  return rows;
}

Words CrowdTest::PsRowsOf(const std::string& pid) const {
  Words rows = PsRows(pid);
  std::erase_if(rows, [&](const std::string& row) {
    return !row.substr(row.find_first_not_of(' ')).starts_with(pid + " ");
  });
  return rows;
}

}  // namespace heapsift::test
