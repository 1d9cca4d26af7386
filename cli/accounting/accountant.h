// Gives each resident page of a process to one part of the accounts.
//
// The kernel's map is the truth. Files and shared memory say what they are.
// Anonymous memory goes to the first that can show a claim to it: what can be
// checked in the process's memory, then what the ledger recorded, then guesses
// from shape. So a call that was missed leaves no false leak, and no byte
// counts twice.

#ifndef HEAPSIFT_CLI_ACCOUNTING_ACCOUNTANT_H_
#define HEAPSIFT_CLI_ACCOUNTING_ACCOUNTANT_H_

#include <vector>

#include "cli/accounting/accounts.h"
#include "cli/accounting/process_image.h"
#include "cli/accounting/resident_pages.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

struct Measurement {
  Accounts accounts;
  std::vector<SiteUse> sites;  // By position in the snapshot.
  bool was_moving = false;     // A large block was not where its sample said.
};

// `snapshot` has its samples and resolved regions, or is empty for a process
// with no ledger. Regions that are gone are taken out of it, or cut to what is
// left. `counted` is null unless the process is one of several.
Measurement Account(const ProcessImage& image, Snapshot& snapshot,
                    CountedPages* counted);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ACCOUNTING_ACCOUNTANT_H_
