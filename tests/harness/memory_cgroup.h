// Runs programs under a real limit on their memory.

#ifndef TESTS_HARNESS_MEMORY_CGROUP_H_
#define TESTS_HARNESS_MEMORY_CGROUP_H_

#include <cstdint>
#include <string>

#include "tests/harness/process.h"

namespace heapsift::test {

// A new memory cgroup without swap, below the test's own. It must outlive the
// processes that are started in it.
class MemoryCgroup {
 public:
  explicit MemoryCgroup(uint64_t limit_bytes);
  ~MemoryCgroup();
  MemoryCgroup(const MemoryCgroup&) = delete;
  MemoryCgroup& operator=(const MemoryCgroup&) = delete;

  // False without the right to make one, or if version 2 has not delegated the
  // memory controller. A test should then skip.
  bool limited() const { return limited_; }
  // The line of /proc/self/cgroup for a process in it.
  const std::string& line() const { return line_; }

  // Returns `command` set to start in it, ahead of its own `before_exec`.
  Command Inside(Command command) const;

 private:
  std::string directory_;  // Empty if none was made.
  std::string line_;
  bool limited_ = false;
};

}  // namespace heapsift::test

#endif  // TESTS_HARNESS_MEMORY_CGROUP_H_
