// Makes up for what a ledger lacks: all the blocks of a process that has none,
// or those that are older than an attach.

#ifndef HEAPSIFT_CLI_SOURCES_OLDER_BLOCKS_H_
#define HEAPSIFT_CLI_SOURCES_OLDER_BLOCKS_H_

#include <sys/types.h>

#include <memory>

#include "cli/holders/scan.h"
#include "cli/model/capture.h"
#include "cli/sources/ledger_file.h"

namespace heapsift::cli {

// What the names of its files say of its allocator and its Python.
LedgerHeader HeaderWithoutLedger(pid_t pid);

// Null if it cannot be had within the budget. `ledger` may be null.
std::shared_ptr<const Survey> SurveyProcess(pid_t pid, const LedgerFile* ledger,
                                            const ScanBudget& budget);

// Takes out of a later snapshot what the survey found free, and that is still
// there: no hook has seen that go. Returns the bytes.
double DropUnseenFrees(const Survey& survey, Snapshot& snapshot);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SOURCES_OLDER_BLOCKS_H_
