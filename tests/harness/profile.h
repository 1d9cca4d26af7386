// Finds profiles and reads them through real pprof, so that tests see what a
// user sees and share no code with the encoder.

#ifndef TESTS_HARNESS_PROFILE_H_
#define TESTS_HARNESS_PROFILE_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "tests/harness/process.h"

namespace heapsift::test {

struct Values {
  int64_t alloc_objects = 0;
  int64_t alloc_space = 0;
  int64_t inuse_objects = 0;
  int64_t inuse_space = 0;

  Values& operator+=(const Values& other);
  bool operator==(const Values& other) const = default;
};

std::ostream& operator<<(std::ostream& stream, const Values& values);

struct Mapping {
  uint64_t start = 0;
  uint64_t limit = 0;
  uint64_t offset = 0;
  std::string file;
  std::string build_id;
  std::string flags;  // As pprof prints them: "[FN][FL][LN][IN]" or a part.
};

// An inlined call is a frame of its own, with its caller's address.
struct Frame {
  uint64_t address = 0;
  int mapping_id = 0;    // A key of Profile::mappings, or 0.
  std::string function;  // Empty if the address has no name.
  std::string file;
  int line = 0;
};

struct Sample {
  Values values;
  std::map<std::string, std::string> labels;  // Without units.
  std::vector<Frame> frames;                  // Leaf first.

  std::vector<std::string> Functions() const;
  bool Has(const std::string& function) const;
};

struct Profile {
  std::vector<std::string> comments;
  std::string period_type;  // "space bytes"
  int64_t period = 0;
  std::vector<std::string> sample_types;  // "alloc_objects/count", ...
  std::vector<Sample> samples;
  std::map<int, Mapping> mappings;

  // The value of the first comment "KEY: value"; empty if there is none.
  std::string Comment(const std::string& key) const;

  Values Total() const;
  // The samples with `function` anywhere in their stack, and their sum.
  std::vector<Sample> SamplesUnder(const std::string& function) const;
  Values Under(const std::string& function) const;
  // The sum of the samples whose leaf is `function`.
  Values AtLeaf(const std::string& function) const;
};

// The paths of the profiles in `directory` that were written for `reason`, by
// any process or by the one given.
std::vector<std::string> FindProfiles(const std::string& directory,
                                      const std::string& reason = "exit",
                                      pid_t pid = 0);

// A command that runs real pprof.
Command Pprof(const std::vector<std::string>& arguments);

// Reads a file or URL; throws if pprof rejects it. By default pprof adds
// nothing, so names are the mangled ones in the file.
Profile ReadProfile(const std::string& source,
                    std::vector<std::string> flags = {"-symbolize=none"});

}  // namespace heapsift::test

#endif  // TESTS_HARNESS_PROFILE_H_
