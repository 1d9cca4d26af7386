// Runs programs under heapsift or real gperftools, and reads the text profiles
// that they write.

#ifndef TESTS_GPERFTOOLS_HEAP_FILES_H_
#define TESTS_GPERFTOOLS_HEAP_FILES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/harness/files.h"
#include "tests/harness/process.h"
#include "tests/harness/profile.h"

namespace heapsift::test {

inline constexpr char kShim[] = "libheapsift.so";
inline constexpr char kReplacement[] = "libheapsift_tcmalloc.so";
inline constexpr char kGperftools[] = "libtcmalloc.so.4";

struct Host {
  std::string name;
  std::string program;  // In this package.
  std::vector<std::string> preloads = {};
};

inline void PrintTo(const Host& host, std::ostream* out) { *out << host.name; }

// Runs scenarios of the host's program in a directory of their own.
class HostTest : public testing::TestWithParam<Host> {
 protected:
  std::string Program() const;
  Command Scenario(const std::string& name, Environment environment) const;
  // Throws unless the program succeeds.
  Outcome Run(const std::string& scenario, Environment environment = {}) const;

  std::string Path(const std::string& name) const {
    return directory_.Path(name);
  }
  // The sorted names in the directory or one below it.
  std::vector<std::string> Files(const std::string& below = ".") const;

  // Through Go pprof, which adds the names.
  Profile Read(const std::string& name) const;
  // The flat value that Perl pprof gives `function`, or 0. `column` is an
  // option such as --inuse_space.
  int64_t ReadWithPerl(const std::string& name, const std::string& column,
                       const std::string& function) const;

 private:
  ScratchDirectory directory_;
};

}  // namespace heapsift::test

#endif  // TESTS_GPERFTOOLS_HEAP_FILES_H_
