#include <elf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/align.h"
#include "cli/attach/candidates_x86_64.h"
#include "cli/attach/host_code.h"
#include "cli/attach/inject.h"
#include "cli/attach/safe_point_x86_64.h"
#include "cli/attach/stopped_thread_x86_64.h"
#include "cli/system/files.h"
#include "cli/system/kernel_roots.h"
#include "cli/system/proc.h"
#include "cli/text.h"
#include "profiler/format/attach_protocol.h"

namespace heapsift::cli {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;
using Clock = StoppedThread::Clock;
using Outcome = AttachRequest::Outcome;

constexpr auto kLongestSearch = 4s;
constexpr auto kLongestLoad = 10s;
// So that a search takes a small share of any thread's time.
constexpr auto kBetweenStops = 500us;

// Before Linux 5.1, ptrace gives a thread in ppoll the mask of that call for
// its own.
absl::Status CheckKernel() {
  utsname system = {};
  uname(&system);
  if (strverscmp(system.release, "5.1") >= 0) return absl::OkStatus();
  return Refusal(
      absl::StrCat("that takes Linux 5.1, and this is ", system.release));
}

absl::Status CheckRoot(pid_t pid) {
  struct statfs system {};
  if (statfs((ProcDirectory(pid) + "/root/proc").c_str(), &system) == 0 &&
      system.f_type == PROC_SUPER_MAGIC)
    return absl::OkStatus();
  return Refusal(
      "its root has no /proc, through which it would load the library",
      absl::StrCat("mount one there, or ", kRestartWithPreload));
}

template <size_t kSize>
bool CopyText(std::string_view text, char (&to)[kSize]) {
  return text.size() < kSize && text.copy(to, kSize) == text.size();
}

absl::Status FileWasClosed() {
  return Refusal("one of its threads closes descriptors that it did not open",
                 absl::StrCat("try again, or ", kRestartWithPreload));
}

// A thread of the process could put another file in that place, and have us
// write to it with our rights.
absl::StatusOr<File> OpenNewMemoryFile(const std::string& path) {
  const File pinned = File::Open(path.c_str(), O_PATH);
  if (pinned.error() == ENOENT) return FileWasClosed();
  if (!pinned.ok()) return SystemError("cannot open " + path, pinned.error());
  struct stat status {};
  std::error_code ignored;
  if (!IsAttachedFile(
          std::filesystem::read_symlink(DescriptorPath(pinned), ignored)) ||
      !pinned.Stat(status) || !S_ISREG(status.st_mode) ||
      status.st_nlink != 0 || status.st_size != 0)
    return FileWasClosed();
  File file = Reopen(pinned, O_RDWR);
  if (!file.ok()) return SystemError("cannot open " + path, file.error());
  return file;
}

class Injector {
 public:
  explicit Injector(const Injection& injection)
      : injection_(injection), pid_(injection.pid) {}

  absl::StatusOr<Injected> Run() {
    absl::Status status = CheckKernel();
    if (status.ok()) status = ReadLibrary();
    const Clock::time_point deadline = Clock::now() + kLongestSearch;
    if (status.ok()) status = absl::UnavailableError("");
    while (absl::IsUnavailable(status) && Clock::now() < deadline &&
           injection_.is_wanted()) {
      status = TryEachThread(deadline);
      if (absl::IsUnavailable(status))
        std::this_thread::sleep_for(kBetweenStops);
    }
    if (absl::IsPermissionDenied(status)) {
      return Refusal("you may not trace it",
                     "run heapsift as root, or with CAP_SYS_PTRACE");
    }
    if (!status.ok()) return status;
    return AwaitAnswer();
  }

 private:
  absl::Status ReadLibrary();
  absl::Status Inspect();
  absl::Status FillRequest();
  // Both are Unavailable while there is hope.
  absl::Status TryEachThread(Clock::time_point deadline);
  absl::Status TryThread(pid_t id);
  absl::Status CheckFilters(const StoppedThread& thread) const;
  absl::Status Load(pid_t id, StoppedThread& thread, uint64_t file_name);
  AttachRequest::Answer ReadAnswer() const;
  void AwaitEndOfThread(uint64_t id_in_host, Clock::time_point deadline) const;
  absl::StatusOr<Injected> AwaitAnswer() const;

  const Injection& injection_;
  const pid_t pid_;
  std::string library_;  // Padded to whole pages.
  uint64_t entry_offset_ = 0;
  std::optional<HostCode> code_;
  std::optional<std::string> first_loader_;  // Its state.
  Gadgets gadgets_;
  AttachRequest request_ = {};
  Candidates candidates_{pid_};
  File file_;  // The process's memfd.
  Clock::duration pause_ = {};
};

absl::Status Injector::ReadLibrary() {
  absl::StatusOr<std::string> bytes = ReadText(injection_.library);
  if (!bytes.ok()) return bytes.status();
  library_ = *std::move(bytes);
  Elf64_Ehdr header = {};
  library_.copy(reinterpret_cast<char*>(&header), sizeof header);
  // Its code lies at the start of the file, so that address is an offset too.
  entry_offset_ = header.e_entry;
  if (entry_offset_ == 0 || entry_offset_ >= library_.size()) {
    return Refusal(
        absl::StrCat(injection_.library, " is not of this version of heapsift"),
        "install the two together");
  }
  library_.resize(RoundUp(library_.size(), kPageSize));
  return absl::OkStatus();
}

absl::Status Injector::Inspect() {
  if (absl::Status status = CheckThreads(pid_); !status.ok()) return status;
  absl::StatusOr<HostCode> code = HostCode::Read(pid_);
  if (!code.ok()) return code.status();
  code_.emplace(*std::move(code));
  gadgets_ = {code_->FindInLibc("\x0f\x05\xc3"),
              code_->FindInLibc("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv)};
  const absl::Status status = CheckRoot(pid_);
  return status.ok() ? FillRequest() : status;
}

absl::Status Injector::FillRequest() {
  request_ = {};
  request_.offset = library_.size();
  AttachRequest::Functions& functions = request_.functions;
  functions = {.errno_location = code_->Function("__errno_location"),
               .munmap = code_->Function("munmap"),
               .dlopen = code_->Function("dlopen"),
               .dlerror = code_->Function("dlerror"),
               .pthread_create = 0,
               .pthread_detach = code_->Function("pthread_detach")};
  // Before glibc 2.34, libc has only the one for its own plugins.
  if (functions.dlopen == 0)
    functions.dlopen = code_->Function("__libc_dlopen_mode");
  if (functions.errno_location == 0 || functions.munmap == 0 ||
      functions.dlopen == 0 || gadgets_.system_call == 0 ||
      gadgets_.sigreturn == 0) {
    return Refusal("its libc lacks a function that we need");
  }
  if (const Range state = code_->libc().Symbol("__libc_dlerror_result");
      !state.empty()) {
    request_.dlerror_offset =
        static_cast<int64_t>(state.start - code_->libc().Symbol("errno").start);
  }
  std::vector<uint64_t> saved = code_->FindSavedPointers();
  saved.resize(AttachRequest::kMostSavedPointers);
  std::ranges::copy(saved, request_.saved_pointers);
  request_.descent = injection_.descent;

  std::filesystem::path directory = injection_.ledger_directory;
  std::error_code ignored;
  while (directory.has_relative_path() &&
         !std::filesystem::exists(
             ProcDirectory(pid_) + "/root" + directory.native(), ignored))
    directory = directory.parent_path();
  std::string variables;
  for (const auto& [name, value] : injection_.variables)
    absl::StrAppend(&variables, name, "=", value, std::string(1, '\0'));
  return CopyText(directory.native(), request_.directory) &&
                 CopyText(variables, request_.variables)
             ? absl::OkStatus()
             : Refusal("the paths in the flags are too long",
                       "give shorter ones");
}

absl::Status Injector::TryEachThread(Clock::time_point deadline) {
  // It has executed another program if that fails.
  if (char byte = 0;
      !code_ || !code_->image().memory->Read(code_->libc().loaded.range.start,
                                             &byte, 1)) {
    code_.reset();
    if (absl::Status status = Inspect(); !status.ok()) return status;
  }
  // Our thread would wait for good behind one that is stuck there.
  const std::string loader = code_->StateOfBusyLoader();
  if (!first_loader_) first_loader_ = loader;
  if (!loader.empty() && loader == *first_loader_) {
    return absl::UnavailableError(
        "one of its threads has been loading a library all the while; try "
        "again later");
  }
  const absl::Status no_moment = absl::UnavailableError(absl::StrCat(
      "none of its threads was at a safe point, with stack to spare, in ",
      kLongestSearch / 1s, " s; try again, or ", kRestartWithPreload));
  for (const pid_t id : candidates_.Next()) {
    if (Clock::now() > deadline || !injection_.is_wanted()) break;
    absl::Status status = TryThread(id);
    if (absl::IsAborted(status) || absl::IsPermissionDenied(status)) {
      // It may have been stopped or traced since, or be a thread that is
      // ending.
      if (absl::Status checked = CheckThreads(pid_); !checked.ok())
        return checked;
      if (StatusNumber(id, "VmRSS") && !absl::IsAborted(status)) return status;
    } else if (!absl::IsUnavailable(status)) {
      return status;
    }
  }
  return StatusNumber(pid_, "Pid") ? no_moment
                                   : absl::NotFoundError("it has ended");
}

absl::Status Injector::CheckFilters(const StoppedThread& thread) const {
  const auto filters = thread.ReadFilters();
  if (!filters) return UnreadFilter();
  return FiltersAllowAttaching(*filters, request_.functions.pthread_create != 0)
             ? absl::OkStatus()
             : Refusal(
                   "its seccomp filter does not allow all the system calls "
                   "that attaching takes");
}

absl::Status Injector::TryThread(pid_t id) {
  const Clock::time_point start = Clock::now();
  StoppedThread thread(id);
  absl::Status status = thread.Stop();
  if (absl::IsNotFound(status)) return absl::AbortedError("");
  if (!status.ok()) return status;
  KeyedNumbers now = ReadKeyedNumbers(TaskDirectory(pid_, id) + "/status");
  // A second thread would make a single-threaded program's malloc lock for
  // ever.
  request_.functions.pthread_create =
      now["Threads"] > 1 ? code_->Function("pthread_create") : 0;
  if (now["Seccomp"] != 0) status = CheckFilters(thread);
  if (!status.ok()) {
    thread.AvoidRestartCall();
    return status;
  }
  const user_regs_struct& registers = thread.registers();
  if (!IsSafePoint(*code_, id, registers, gadgets_.sigreturn) ||
      thread.IsInRestartableSequence(*code_->image().memory)) {
    candidates_.NoteUnsafe(id, registers);
    return absl::UnavailableError("");
  }
  const absl::StatusOr<uint64_t> file_name = thread.Borrow(
      *code_, gadgets_, {kAttachedFileName, sizeof kAttachedFileName});
  if (!file_name.ok()) return file_name.status();
  status = Load(id, thread, *file_name);
  // Any step fails then, and would blame something else.
  if (!status.ok() && !StatusNumber(id, "VmRSS"))
    return absl::NotFoundError("it has ended, or has executed another program");

  thread.Release();
  pause_ = Clock::now() - start;
  return status.ok() ? status : absl::FailedPreconditionError(status.message());
}

absl::Status Injector::Load(pid_t id, StoppedThread& thread,
                            uint64_t file_name) {
  const auto call = [&](const std::string& purpose,
                        const SystemCall& which) -> absl::StatusOr<int64_t> {
    absl::StatusOr<int64_t> result = thread.Call(which);
    if (!result.ok() || *result >= 0) return result;
    return Refusal(absl::StrCat("it cannot ", purpose, " (",
                                strerror(static_cast<int>(-*result)), ")"),
                   absl::StrCat("raise its limit if it has one, or ",
                                kRestartWithPreload));
  };
  const absl::StatusOr<int64_t> descriptor =
      call("make a file for the library",
           SystemCall(SYS_memfd_create, file_name, MFD_CLOEXEC));
  if (!descriptor.ok()) return descriptor.status();
  request_.descriptor = *descriptor;
  const std::string link =
      absl::StrCat(TaskDirectory(pid_, id), "/fd/", *descriptor);
  CopyText(absl::StrCat(AbslView(kAttachedPathPrefix), *descriptor),
           request_.path);
  const uint64_t size = library_.size() + AttachRequest::kSize;

  const absl::StatusOr<int64_t> start = [&]() -> absl::StatusOr<int64_t> {
    absl::StatusOr<File> file = OpenNewMemoryFile(link);
    if (!file.ok()) return file.status();
    file_ = *std::move(file);
    struct stat identity {};
    file_.Stat(identity);
    request_.inode = identity.st_ino;
    std::string request(reinterpret_cast<const char*>(&request_),
                        sizeof request_);
    request.resize(AttachRequest::kSize);
    int error = WriteAll(file_.fd(), library_);
    if (error == 0) error = WriteAll(file_.fd(), request);
    if (error != 0) return SystemError("cannot copy the library", error);
    return call("map the library",
                SystemCall(SYS_mmap, nullptr, size, PROT_READ | PROT_EXEC,
                           MAP_SHARED, *descriptor, 0));
  }();
  // Another thread may have put a file of its own in that place.
  const auto has_file = [&] {
    std::error_code ignored;
    return IsAttachedFile(std::filesystem::read_symlink(link, ignored));
  };
  const auto close_file = [&] {
    if (has_file())
      thread.Call(SystemCall(SYS_close, *descriptor)).IgnoreError();
  };
  // If it is ours now, it was when it was mapped.
  if (file_.ok() && !has_file()) {
    if (start.ok())
      thread.Call(SystemCall(SYS_munmap, *start, size)).IgnoreError();
    return FileWasClosed();
  }
  if (!start.ok()) {
    close_file();
    return start.status();
  }
  const Range mapping = Range::Of(*start, size);
  const absl::StatusOr<StoppedThread::End> end = thread.Run(
      mapping.start + entry_offset_, {mapping.start, request_.offset, 0},
      mapping, [&] { return ReadAnswer().borrowed_thread_is_done != 0; });
  if (!end.ok() || *end == StoppedThread::End::kGoneBack) return end.status();
  absl::Status status =
      thread.Call(SystemCall(SYS_munmap, mapping.start, size)).status();
  if (*end == StoppedThread::End::kDone) return status;
  // pthread_create takes its locks before it starts the thread.
  if (const uint64_t second = ReadAnswer().unclaimed_mapping; second != 0)
    thread.Call(SystemCall(SYS_munmap, second, size)).IgnoreError();
  close_file();
  return Refusal(
      "a lock of its allocator is held by a thread that does not run",
      absl::StrCat("try again, or ", kRestartWithPreload));
}

AttachRequest::Answer Injector::ReadAnswer() const {
  AttachRequest::Answer answer = {};
  file_.Read(request_.offset, &answer, sizeof answer);
  answer.message[sizeof answer.message - 1] = '\0';
  return answer;
}

void Injector::AwaitEndOfThread(uint64_t id_in_host,
                                Clock::time_point deadline) const {
  for (const ThreadState& thread : ReadThreads(pid_)) {
    while (StatusNumber(thread.id, "NSpid") == id_in_host &&
           Clock::now() < deadline)
      std::this_thread::sleep_for(kBetweenStops);
  }
}

absl::StatusOr<Injected> Injector::AwaitAnswer() const {
  const Clock::time_point deadline = Clock::now() + kLongestLoad;
  while (ReadAnswer().is_done == 0) {
    if (!ReadAreas(pid_).ok()) return absl::NotFoundError("it has ended");
    if (Clock::now() > deadline) {
      return Refusal(
          "it has not finished loading the library, and will go on with that",
          "`heapsift ps` shows when it is profiled");
    }
    std::this_thread::sleep_for(2 * kBetweenStops);
  }
  const AttachRequest::Answer answer = ReadAnswer();
  if (answer.loading_thread != 0)
    AwaitEndOfThread(answer.loading_thread, deadline);
  const std::string error = strerror(static_cast<int>(answer.error));
  switch (answer.outcome) {
    case Outcome::kProfiled:
    case Outcome::kNoLedger:
      return Injected{std::chrono::duration<double>(pause_).count(),
                      answer.outcome == Outcome::kProfiled};
    case Outcome::kNoThread:
      return Refusal(absl::StrCat("it cannot start a thread (", error, ")"),
                     absl::StrCat("raise its limit, or ", kRestartWithPreload));
    case Outcome::kDirectoryDenied:
      return Refusal(absl::StrCat("it cannot write its ledger in ",
                                  request_.directory, " (", error, ")"),
                     "name another directory with --ledger-dir");
    case Outcome::kNotLoaded:
      return Refusal(absl::StrCat("its loader did not take the library",
                                  *answer.message != '\0'
                                      ? absl::StrCat(" (", answer.message, ")")
                                      : ""));
    case Outcome::kFileClosed:
      return FileWasClosed();
    case Outcome::kNotStarted:
      return Refusal(
          "the library is loaded but unused, since it ran out of memory or one "
          "of its threads closed our descriptor");
    default:
      return Refusal("it has no memory for the library");
  }
}

}  // namespace

absl::StatusOr<Injected> Inject(const Injection& injection) {
  return Injector(injection).Run();
}

}  // namespace heapsift::cli
