#include "malloc_hooks/startup/dump_signal.h"

#include <csignal>

#include "base/log.h"
#include "base/signal_action.h"
#include "profiler/recorder/profiles.h"

namespace heapsift {

void InstallDumpSignal(int signal) {
  struct sigaction action {};
  LibcSigaction(signal, nullptr, &action);
  if (HasHandler(action)) {
    return Log("not dumping on signal ", signal,
               ": the program already handles it");
  }
  action = {};
  // A dump takes no lock, so it can run wherever the signal finds the thread.
  action.sa_handler = [](int) { Dump(DumpReason::kSignal); };
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  LibcSigaction(signal, &action, nullptr);
}

}  // namespace heapsift
