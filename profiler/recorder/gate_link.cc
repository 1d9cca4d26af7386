#include "profiler/recorder/gate_link.h"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <string_view>

#include "base/align.h"
#include "base/system.h"
#include "profiler/recorder/own_tables.h"
#include "unwind/registers.h"

namespace heapsift {
namespace {

template <typename... Args>
intptr_t SyscallUninterrupted(intptr_t number, Args... args) {
  intptr_t result = 0;
  do {
    result = Syscall(number, args...);
  } while (result == -EINTR);
  return result;
}

// The process whose thread waits at its exit; else 0. A child may inherit it.
constinit std::atomic<int> scanned_process = 0;

// Returns whether it was sent.
bool Send(GateMessage& message) {
  message.key = ProfilerOptions().gate_key;
  if (message.pid == 0) message.pid = ProcessId();
  sockaddr_un address;
  const socklen_t length = GateAddress(ProfilerOptions().run_id, address);
  const intptr_t fd =
      Syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (fd < 0) return false;
  const bool is_sent =
      SyscallUninterrupted(SYS_connect, fd, &address, length) == 0 &&
      SyscallUninterrupted(SYS_sendto, fd, &message, sizeof message,
                           MSG_NOSIGNAL, nullptr, 0) > 0;
  if (char nothing = 0; is_sent && message.waits())
    SyscallUninterrupted(SYS_read, fd, &nothing, 1);
  Syscall(SYS_close, fd);
  return is_sent;
}

}  // namespace

void TellGate(GateMessage::Kind kind, const char* name, int pid) {
  if (!IsUnderGate()) return;
  GateMessage message = {.kind = kind, .pid = pid};
  std::string_view text = name != nullptr ? name : "";
  text.remove_prefix(text.size() -
                     std::min(text.size(), sizeof message.name - 1));
  std::ranges::copy(text, message.name);
  if (!Send(message)) own_tables.fields().NoteUnreportedStart();
}

bool WaitForGate(Ending ending) {
  if (!IsUnderGate()) return true;
  // A handler must not change the heap while it is read.
  const ScopedSignalBlock block(~kSynchronousSignals);
  Registers registers = {};
  CaptureRegisters(registers);
  GateMessage message = {.kind = GateMessage::kEnding,
                         .ending = ending,
                         .registers = reinterpret_cast<uint64_t>(&registers)};
  scanned_process.store(ProcessId());
  const bool is_heard = Send(message);
  scanned_process.store(0);
  return is_heard;
}

void WaitWhileScanned() {
  constexpr timespec kPause = {0, 1'000'000};
  for (int scanned = 0;
       (scanned = scanned_process.load()) > 0 && scanned == ProcessId();)
    Syscall(SYS_nanosleep, &kPause, nullptr);
}

// Only what could be an address is cleared, so that an untouched page stays so,
// and a debugging allocator's pattern stays too.
void ClearOldPointers(void* fresh, size_t size) {
  constexpr size_t kMostCleared = 1 << 20;
  constexpr uint64_t kHighestAddress = (uint64_t{1} << 48) - 1;
  const auto start = reinterpret_cast<uintptr_t>(fresh);
  const uintptr_t end = start + std::min(size, kMostCleared);
  for (uintptr_t at = RoundUp(start, kWordSize); at + kWordSize <= end;
       at += kWordSize) {
    auto* word = reinterpret_cast<uint64_t*>(at);
    if (*word - 1 < kHighestAddress) *word = 0;
  }
}

}  // namespace heapsift
