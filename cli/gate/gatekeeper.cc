#include "cli/gate/gatekeeper.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <map>
#include <random>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/render/run.h"
#include "cli/sources/ledger_search.h"
#include "cli/system/files.h"
#include "cli/system/proc.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

bool IsRunning(const Census::Member& member) {
  return ResidenceOf(ProcDirectory(member.pid)).bytes != 0;
}

pid_t ParentOf(pid_t pid) {
  return static_cast<pid_t>(StatusNumber(pid, "PPid").value_or(0));
}

bool IsOurDescendant(pid_t pid) {
  while (pid > 1 && pid != getpid()) pid = ParentOf(pid);
  return pid == getpid();
}

// Those that have ended are reaped.
std::set<pid_t> RunningChildren() {
  siginfo_t end = {};
  do {
    end.si_pid = 0;
    if (waitid(P_ALL, 0, &end, WEXITED | WNOHANG) != 0) return {};
  } while (end.si_pid != 0);
  std::set<pid_t> children;
  for (const pid_t pid : ListProcesses()) {
    if (ParentOf(pid) == getpid()) children.insert(pid);
  }
  return children;
}

}  // namespace

Gatekeeper::Gatekeeper(const Gate& gate, NameCache& names, std::string command)
    : judge_(gate, names), command_(std::move(command)) {
  std::random_device source;
  key_ = std::uniform_int_distribution<uint64_t>(1)(source);
}

absl::Status Gatekeeper::Listen(uint64_t run_id) {
  run_id_ = run_id;
  // A child may outlive its parent before it has said a word. It then comes to
  // us, and stays one whose memory Yama lets us read.
  earlier_children_ = RunningChildren();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  sockaddr_un address;
  const socklen_t length = GateAddress(run_id, address);
  const int fd =
      socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  listener_ = File::Adopt(fd);
  return fd >= 0 &&
                 bind(fd, reinterpret_cast<sockaddr*>(&address), length) == 0 &&
                 listen(fd, SOMAXCONN) == 0
             ? absl::OkStatus()
             : SystemError("cannot open the gate's socket", errno);
}

void Gatekeeper::Hear(pid_t sender, const GateMessage& message) {
  // A child of vfork still has its parent's ledger.
  const std::string name = census_.NameOf(sender);
  if (message.kind == GateMessage::kEnding ||
      (message.kind == GateMessage::kExecuting && !name.empty())) {
    const Running process = InspectProcess(sender);
    if (process.ledger.ok() && message.kind == GateMessage::kEnding) {
      judge_.HoldAtExit(*process.ledger, message.ending, message.registers);
    } else if (process.ledger.ok()) {
      judge_.HoldAtExec(*process.ledger);
    } else if (message.kind == GateMessage::kEnding ||
               judge_.has_limit(GateKind::kPeak)) {
      const std::string program = ProgramNameOf(ProcDirectory(sender));
      if (process.state == Running::kNoLedger) {
        judge_.NoteGap(FactId::kGateNoLedger, name.empty() ? program : name);
      } else {
        judge_.NoteGap(FactId::kGateUnread, name.empty() ? program : name,
                       "its memory cannot be read");
      }
    }
  }
  census_.Hear(sender, message);
}

// Connections are taken in the order in which they were made, and so are the
// messages of one process.
void Gatekeeper::Serve() {
  constexpr int kLongestSilenceMillis = 2000;
  for (int fd = 0;
       (fd = accept4(listener_.fd(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    const File connection = File::Adopt(fd);
    pollfd readable = {fd, POLLIN, 0};
    ucred peer = {};
    socklen_t length = sizeof peer;
    GateMessage message;
    // Anyone can connect, and only the run's own processes are waited for.
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
        (poll(&readable, 1, 0) == 1 ||
         poll(&readable, 1,
              IsOurDescendant(peer.pid) ? kLongestSilenceMillis : 0) == 1) &&
        recv(fd, &message, sizeof message, MSG_DONTWAIT) == sizeof message &&
        message.key == key_)
      Hear(peer.pid, message);
  }
}

std::set<pid_t> Gatekeeper::Orphans() const {
  std::set<pid_t> orphans = RunningChildren();
  for (const pid_t pid : earlier_children_) orphans.erase(pid);
  return orphans;
}

// A command need not wait for all its children, such as the reader of a pipe.
void Gatekeeper::AwaitStragglers() {
  using Clock = std::chrono::steady_clock;
  constexpr int kLookEveryMillis = 5;
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(1);
  while (true) {
    const bool is_any_running = !Orphans().empty();
    pollfd readable = {listener_.fd(), POLLIN, 0};
    const bool has_news =
        poll(&readable, 1, is_any_running ? kLookEveryMillis : 0) == 1;
    Serve();
    if ((!is_any_running && !has_news) || Clock::now() > deadline) return;
  }
}

GateResult Gatekeeper::Conclude(const ChildResult& child,
                                const std::string& ledger_directory) && {
  AwaitStragglers();
  listener_ = {};
  std::set<pid_t> unheard = Orphans();
  for (const auto& members : {census_.Escaped(), census_.Unfinished()}) {
    for (const Census::Member& member : members) unheard.erase(member.pid);
  }
  for (const pid_t pid : unheard) {
    if (IsRunning({pid, ""}))
      judge_.NoteGap(FactId::kGateStillRunning,
                     ProgramNameOf(ProcDirectory(pid)));
  }
  if (child.start_error == 0) {
    for (const Census::Member& member : census_.Escaped())
      judge_.NoteGap(FactId::kGateEscaped, member.name);
  }
  std::multimap<uint64_t, std::string> unfinished;
  for (const Census::Member& member : census_.Unfinished()) {
    if (IsRunning(member)) {
      judge_.NoteGap(FactId::kGateStillRunning, member.name);
    } else {
      unfinished.emplace(member.pid, member.name);
    }
  }
  const auto judge = [&](const std::string&,
                         const absl::StatusOr<LedgerFile>& ledger) {
    if (!ledger.ok() || ledger->header().process.run_id != run_id_) return;
    judge_.NoteUnreported(ledger->header(), ledger->program());
    const auto member = unfinished.find(ledger->pid());
    if (member == unfinished.end() || ledger->header().ending == Ending::kExec)
      return;
    unfinished.erase(member);
    judge_.HoldDead(*ledger);
  };
  ForEachLedgerIn(ledger_directory, judge);
  for (const auto& [pid, name] : unfinished)
    judge_.NoteGap(FactId::kGateNoLedger, name);
  GateResult result = std::move(judge_).Conclude();
  if (child.start_error != 0) result.gaps.push_back({FactId::kGateNotStarted});
  return result;
}

int ConcludeGate(const GateResult& result, int command_status) {
  constexpr size_t kMostNamedPrograms = 8;
  absl::FPrintF(stderr, "%s", FormatGateResult(result));
  if (command_status != 0) return command_status;
  if (!result.violations.empty()) return kGateFailure;
  if (!result.gaps.empty()) {
    PrintMessage(
        "FAILED: the gate could not measure all of the command. A suppression "
        "that names a program excuses it");
    return kSetupError;
  }
  PrintMessage(
      "the gate passed" +
      (result.programs.empty() || result.programs.size() > kMostNamedPrograms
           ? ""
           : " for " + absl::StrJoin(result.programs, ", ")));
  return 0;
}

}  // namespace heapsift::cli
