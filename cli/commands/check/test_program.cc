#include "cli/commands/check/test_program.h"

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cli/launch/capture.h"
#include "cli/launch/loader.h"
#include "cli/test_program/image.h"

namespace heapsift::cli {
namespace {

bool WriteImage(const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(kTestProgramImage.data()),
             std::ssize(kTestProgramImage));
  return file.flush().good();
}

}  // namespace

// In memory if possible, since temporary directories are often mounted noexec.
// The loader inherits the descriptor.
TestProgram::TestProgram(const Executable& host, const std::string& scratch)
    : descriptor_(memfd_create("heapsift-check", 0)),
      executable_{.path = absl::StrCat("/proc/self/fd/", descriptor_),
                  .loader = host.loader} {
  if (descriptor_ < 0 || !WriteImage(executable_.path)) {
    executable_.path = scratch + "/test-program";
    // A failure shows when the loader reads it.
    WriteImage(executable_.path);
  }
  // A program with its own loader finds the matching libc through its rpath.
  const LoaderReport listing = ListLibraries(host);
  if (const LoaderReport::Library* libc = listing.Glibc()) {
    libc_directory_ = libc->path.parent_path();
  }
}

TestProgram::~TestProgram() {
  if (descriptor_ >= 0) close(descriptor_);
}

Variables TestProgram::WithHostLibc(Variables environment) const {
  if (libc_directory_.empty()) return environment;
  std::string& directories = environment["LD_LIBRARY_PATH"];
  absl::StrAppend(&directories, directories.empty() ? "" : ":",
                  libc_directory_);
  return environment;
}

absl::StatusOr<std::string> TestProgram::LibcName() const {
  Variables environment = CurrentEnvironment();
  environment.erase("LD_PRELOAD");
  const std::string output =
      CaptureOutput({executable_.loader, executable_.path, "libc"},
                    WithHostLibc(std::move(environment)));
  for (absl::string_view line : absl::StrSplit(output, '\n')) {
    if (!absl::ConsumePrefix(&line, "libc: ")) continue;
    if (line != "other") return std::string(line);
    return absl::StrContains(executable_.loader, "musl")
               ? "musl"
               : "a C library other than glibc";
  }
  return absl::UnknownError(absl::StripAsciiWhitespace(output));
}

std::string TestProgram::Run(Variables environment) const {
  return CaptureOutput({executable_.loader, executable_.path},
                       WithHostLibc(std::move(environment)));
}

}  // namespace heapsift::cli
