// Finds and reads the files that describe one build of a module.

#ifndef HEAPSIFT_CLI_SYMBOLS_MODULE_FILES_H_
#define HEAPSIFT_CLI_SYMBOLS_MODULE_FILES_H_

#include <elfutils/libdw.h>
#include <libelf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "cli/symbols/call_counts.h"
#include "cli/symbols/imported_calls.h"
#include "cli/system/users.h"
#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// Where else to look for them.
struct DebugSearch {
  std::string sysroot;      // Empty for none.
  bool debuginfod = false;  // It is the only use of a network.
};

// An ELF file whose build has been checked. It is read and never mapped, so
// that truncating it cannot raise SIGBUS.
class CheckedElf {
 public:
  // Null unless `path` is a regular file of `module`'s build. For a module with
  // no build id, `checksum` may give the CRC of its debug file instead.
  static std::unique_ptr<CheckedElf> Open(
      const std::string& root, const std::string& path,
      const Snapshot::Module& module, std::optional<uint32_t> checksum = {});

  CheckedElf(File file, std::string path);

  const File& file() const { return file_; }
  // Without its root.
  const std::string& path() const { return path_; }
  Elf* elf() const { return elf_.get(); }
  // Null if it has none. The first call reads it all.
  Dwarf* dwarf();
  Dwarf_CFI* unwind_tables();
  // Whether it has been overwritten since it was checked.
  bool changed() const { return Identity() != identity_; }

 private:
  uint64_t Identity() const;

  File file_;
  std::string path_;
  uint64_t identity_;
  std::unique_ptr<Elf, decltype(&elf_end)> elf_;
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_{nullptr, &dwarf_end};
  std::unique_ptr<Dwarf_CFI, decltype(&dwarf_cfi_end)> tables_{nullptr,
                                                               &dwarf_cfi_end};
};

class ModuleFiles {
 public:
  // Looks in the process's own view of the file system, if `pid` is not 0, and
  // then in ours. The paths are `owner`'s word, so get only `owner`'s rights.
  ModuleFiles(const Snapshot::Module& module, const std::string& path,
              pid_t pid, const User& owner, DebugSearch search);

  bool found() const { return binary_ != nullptr || debug_ != nullptr; }
  bool changed() const;
  std::string WhyNotFound(const Snapshot::Module& module,
                          const std::string& path) const;
  // Each is empty if there is none.
  const std::string& search_problem() const { return search_problem_; }
  const std::string& dwarf_problem() const { return dwarf_problem_; }
  // Known after NameFunctions.
  bool has_all_symbols() const { return has_all_symbols_; }

  // From where its first code segment lies.
  std::optional<uint64_t> BiasOf(const Snapshot::Module& module) const;
  void NameFunctions(const Snapshot::Module& module, FrameNames& names);
  void AddLines(const Snapshot::Module& module, FrameNames& names);
  // Call it after the other two.
  void CountCallers(const Snapshot::Module& module, FrameNames& names);
  // Each is null if there is none.
  const CheckedElf* binary() const { return binary_.get(); }
  const CheckedElf* debug_file() const { return debug_.get(); }
  Dwarf* dwarf();
  Dwarf_CFI* unwind_tables() {
    return binary_ != nullptr ? binary_->unwind_tables() : nullptr;
  }
  // About what a call of dwarf() would allocate now.
  uint64_t BytesToLoadDwarf() const;

  // As ImportedCalls::CalleeBefore.
  std::string ImportCalledAt(const Snapshot::Module& module, Frame frame);

 private:
  // The first of `paths` that is of `module`'s build; null if none is.
  std::unique_ptr<CheckedElf> Find(const std::vector<std::string>& paths,
                                   const Snapshot::Module& module,
                                   std::optional<uint32_t> checksum = {}) const;
  std::unique_ptr<CheckedElf> FindDebugFile(const Snapshot::Module& module,
                                            const std::string& path) const;
  // `name` is as `file` links to it, and `wanted` has only its build id.
  std::unique_ptr<CheckedElf> FindSupplement(const CheckedElf& file,
                                             const std::string& name,
                                             const Snapshot::Module& wanted);
  std::unique_ptr<CheckedElf> Fetch(const Snapshot::Module& module);
  Dwarf* LoadDwarf(CheckedElf* file);

  pid_t pid_;
  User owner_;
  DebugSearch search_;
  std::string search_problem_;
  std::string dwarf_problem_;
  bool has_all_symbols_ = false;
  // What dwz has moved out of the debug file. It must outlive the others.
  std::unique_ptr<CheckedElf> supplement_;
  std::unique_ptr<CheckedElf> binary_;
  std::unique_ptr<CheckedElf> debug_;
  std::optional<Dwarf*> dwarf_;
  std::optional<CallCounts> call_counts_;
  std::optional<ImportedCalls> imported_calls_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYMBOLS_MODULE_FILES_H_
