// The real programs of the soak test, each with a load that forks and starts
// threads as far as the program can.

#ifndef TESTS_SOAK_SERVICES_H_
#define TESTS_SOAK_SERVICES_H_

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <string>

#include "tests/harness/process.h"

namespace heapsift::test {

// Each method throws if the program fails or stops making progress.
class Service {
 public:
  virtual ~Service() = default;

  // The process that lasts as long as the service.
  virtual pid_t pid() const = 0;
  // Puts it through about a second of work.
  virtual void Work() = 0;
  // Ends it cleanly, and returns what it wrote to stderr or to its error log.
  virtual std::string Stop() = 0;
};

inline const std::string kServices[] = {"redis", "nginx",    "python",
                                        "node",  "java",     "rocksdb",
                                        "sshd",  "postgres", "gunicorn"};

// `launcher` gives the environment and the directory. The service can go on for
// at least `duration`.
std::unique_ptr<Service> StartService(const std::string& name, Command launcher,
                                      std::chrono::seconds duration);

}  // namespace heapsift::test

#endif  // TESTS_SOAK_SERVICES_H_
