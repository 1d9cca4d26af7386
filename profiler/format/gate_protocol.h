// What the processes of a gated `heapsift run` tell the command. Each message
// has a connection to itself, and is stored nowhere.

#ifndef HEAPSIFT_PROFILER_FORMAT_GATE_PROTOCOL_H_
#define HEAPSIFT_PROFILER_FORMAT_GATE_PROTOCOL_H_

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/text.h"
#include "profiler/format/common.h"

namespace heapsift {

struct GateMessage {
  enum Kind : uint32_t {
    kStarted,  // A program has loaded the library.
    kForked,
    kSpawned,  // `pid` is to run the program `name`.
    kExecFailed,
    // After these, the sender waits until the command hangs up.
    kExecuting,  // The program `name`.
    kEnding,
  };

  bool waits() const { return kind >= kExecuting; }

  // Only the run's processes know it. The socket's name is no secret.
  uint64_t key = 0;
  Kind kind = kStarted;
  int32_t pid = 0;  // As the sender sees it.
  // Of kEnding: how, and where the sender keeps its Registers.
  Ending ending = Ending::kUnknown;
  uint64_t registers = 0;
  char name[256] = {};  // The end of a path, NUL-terminated.
};

// In the abstract namespace, so that no directory need be reachable. Returns
// its length.
inline socklen_t GateAddress(uint64_t run_id, sockaddr_un& address) {
  const TextBuffer<64> name("heapsift-gate-", run_id);
  address = {.sun_family = AF_UNIX, .sun_path = {}};
  std::memcpy(address.sun_path + 1, name.view().data(), name.view().size());
  return offsetof(sockaddr_un, sun_path) + 1 + name.view().size();
}

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_FORMAT_GATE_PROTOCOL_H_
