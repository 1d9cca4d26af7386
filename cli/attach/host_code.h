// What a running process has loaded, as far as attaching needs to know. Reading
// it stops nothing.

#ifndef HEAPSIFT_CLI_ATTACH_HOST_CODE_H_
#define HEAPSIFT_CLI_ATTACH_HOST_CODE_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/layout/loaded_modules.h"
#include "cli/symbols/module_files.h"
#include "cli/system/process_image.h"

namespace heapsift::cli {

// What to do about any process that cannot be attached to as it is.
inline constexpr char kRestartWithPreload[] =
    "restart it with libheapsift.so in LD_PRELOAD";

inline absl::Status Refusal(const std::string& cause,
                            const std::string& remedy = kRestartWithPreload) {
  return absl::FailedPreconditionError(cause + "; " + remedy);
}

struct HostModule {
  enum Role : uint8_t {
    kOrdinary,
    kLibc,  // Before glibc 2.34, libpthread and libdl too.
    // The loader, an allocator, the vDSO, or one whose file cannot be read.
    kDelicate,
  };

  // Empty if it does not define that.
  Range Symbol(std::string_view name) const;

  LoadedModule loaded;
  Role role = kDelicate;
  std::unique_ptr<CheckedElf> file = {};  // Null if it cannot be read.
  // Only the few that we look for, at their addresses in the process.
  std::multimap<std::string, Range, std::less<>> symbols = {};
};

class HostCode {
 public:
  // Unavailable if the process is still starting, and else a lasting refusal.
  static absl::StatusOr<HostCode> Read(pid_t pid);

  // Its memory fails to read once the process has executed another program.
  const ProcessImage& image() const { return image_; }
  bool Write(uint64_t address, std::string_view bytes) const;

  // Null if `address` is in none.
  const HostModule* ModuleAt(uint64_t address) const;
  const HostModule& libc() const { return modules_[libc_]; }
  // The address of a function of libc or libpthread; 0 if they have none.
  uint64_t Function(std::string_view name) const;
  // The first place in libc's code that has these bytes; 0 if none has.
  uint64_t FindInLibc(std::string_view bytes) const;

  // Empty unless a thread is in dlopen or dlclose, or in a constructor. It then
  // changes with each library that comes or goes.
  std::string StateOfBusyLoader() const;
  // The static variables that hold one of the allocator's functions.
  std::vector<uint64_t> FindSavedPointers() const;

 private:
  HostCode() = default;
  absl::Status ReadModules(pid_t pid);
  absl::Status CheckProgram(bool has_interpreter);

  ProcessImage image_;
  std::shared_ptr<const File> memory_;
  std::vector<HostModule> modules_;  // By address.
  ModuleIndex module_index_;
  size_t libc_ = 0;
  Range loaders_state_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ATTACH_HOST_CODE_H_
