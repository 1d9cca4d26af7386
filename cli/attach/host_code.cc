#include "cli/attach/host_code.h"

#include <elf.h>
#include <gelf.h>
#include <link.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <utility>

#include "base/align.h"
#include "cli/layout/pages.h"
#include "cli/system/files.h"
#include "cli/system/proc.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr auto kAllocatorFunctions =
    std::to_array<std::string_view>({"malloc", "calloc", "realloc", "free"});
// The starts of the other names.
constexpr auto kSoughtNames = std::to_array<std::string_view>(
    {"__errno_location", "__libc_dlerror_result", "__libc_dlopen_mode", "errno",
     "__sanitizer_print_stack_trace", "_dl_debug_addr", "_r_debug",
     "_rtld_global", "dlerror", "dlopen", "gnu_get_libc_version", "munmap",
     "pthread_", "sem_", "syscall"});

// A thread is stopped during some of these reads, so they are not paced.
class DirectMemory final : public ByteSource {
 public:
  explicit DirectMemory(std::shared_ptr<const File> file)
      : file_(std::move(file)) {}
  bool Read(uint64_t address, void* out, size_t size) const override {
    return file_->Read(address, out, size);
  }

 private:
  std::shared_ptr<const File> file_;
};

absl::Status StillStarting() {
  return absl::UnavailableError("it is still starting; try again");
}

bool IsSought(std::string_view name) {
  return std::ranges::count(kAllocatorFunctions, name) != 0 ||
         std::ranges::any_of(kSoughtNames, [&](std::string_view start) {
           return name.starts_with(start);
         });
}

void ReadSymbols(Elf* elf, HostModule& module) {
  for (Elf_Scn* section = nullptr;
       (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr ||
        header.sh_type != SHT_DYNSYM)
      continue;
    Elf_Data* table = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table, i, &symbol) != nullptr; ++i) {
      const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
      if (symbol.st_shndx == SHN_UNDEF || name == nullptr || !IsSought(name))
        continue;
      module.symbols.emplace(
          name, Range::Of(module.loaded.record.bias + symbol.st_value,
                          std::max<uint64_t>(symbol.st_size, 1)));
    }
  }
}

bool Defines(const HostModule& module, std::string_view name) {
  return module.symbols.contains(name);
}

HostModule::Role RoleOf(const HostModule& module) {
  const std::string_view name = BaseName(module.loaded.path);
  if (Defines(module, "gnu_get_libc_version") ||
      name.starts_with("libpthread") || name.starts_with("libdl.so") ||
      name.starts_with("libdl-"))
    return HostModule::kLibc;
  return Defines(module, "malloc") || Defines(module, "free") ||
                 Defines(module, "_rtld_global")
             ? HostModule::kDelicate
             : HostModule::kOrdinary;
}

bool Is32Bit(const std::string& proc) {
  unsigned char identity[EI_NIDENT];
  return File::OpenForReading((proc + "/exe").c_str())
             .Read(0, identity, sizeof identity) &&
         identity[EI_CLASS] == ELFCLASS32;
}

}  // namespace

Range HostModule::Symbol(std::string_view name) const {
  const auto found = symbols.find(name);
  return found != symbols.end() ? found->second : Range{};
}

absl::StatusOr<HostCode> HostCode::Read(pid_t pid) {
  const std::string proc = ProcDirectory(pid);
  HostCode code;
  // First, so that all the rest is known to be of this program.
  code.memory_ =
      std::make_shared<const File>(File::Open((proc + "/mem").c_str(), O_RDWR));
  if (!code.memory_->ok())
    return SystemError("cannot open its memory", code.memory_->error());
  if (Is32Bit(proc))
    return Refusal("it is a 32-bit program", "heapsift profiles 64-bit ones");
  absl::StatusOr<ProcessImage> image = ReadProcessImage(pid);
  if (!image.ok()) return image.status();
  code.image_ = *std::move(image);
  code.image_.memory = std::make_shared<DirectMemory>(code.memory_);
  const std::optional<uint64_t> interpreter = AuxiliaryValueOf(proc, AT_BASE);
  if (!interpreter) return StillStarting();
  absl::Status status = code.ReadModules(pid);
  if (status.ok()) status = code.CheckProgram(*interpreter != 0);
  if (!status.ok()) return status;
  return code;
}

absl::Status HostCode::ReadModules(pid_t pid) {
  const std::string proc = ProcDirectory(pid);
  for (LoadedModule& loaded : FindLoadedModules(image_, {})) {
    module_index_.Add(loaded);
    HostModule& module = modules_.emplace_back(HostModule{std::move(loaded)});
    const Area& area = *AreaAt(image_, module.loaded.range.start);
    for (const std::string& path :
         {LinkTo(area, proc), proc + "/root" + area.name, area.name,
          proc + "/exe"}) {
      absl::StatusOr<File> file = OpenRegularFile(path, 0);
      if (!file.ok() || !IsMappedFile(*file, area)) continue;
      module.file = std::make_unique<CheckedElf>(*std::move(file), area.name);
      break;
    }
    if (module.file == nullptr || module.file->elf() == nullptr) continue;
    ReadSymbols(module.file->elf(), module);
    module.role = RoleOf(module);
    // Now, and not while a thread waits for us.
    module.file->unwind_tables();
  }
  return modules_.empty() ? StillStarting() : absl::OkStatus();
}

absl::Status HostCode::CheckProgram(bool has_interpreter) {
  const auto definer = [&](std::string_view name) -> const HostModule* {
    const auto found = std::ranges::find_if(
        modules_, [&](const HostModule& one) { return Defines(one, name); });
    return found != modules_.end() ? &*found : nullptr;
  };
  if (definer("_dl_debug_addr") != nullptr)
    return Refusal("it runs on musl, which cannot load the library late");
  if (definer("__sanitizer_print_stack_trace") != nullptr)
    return Refusal("it runs under a sanitizer, which has its own malloc",
                   "use that sanitizer's leak report");
  const HostModule* loader = definer("_rtld_global");
  r_debug list = {};
  if (loader != nullptr)
    memory_->Read(loader->Symbol("_r_debug").start, &list, sizeof list);
  // A static program may have loaded a loader for its plugins.
  if (list.r_map == nullptr && !has_interpreter) {
    return Refusal("it is linked statically, so it can load no library",
                   "link it dynamically");
  }
  const auto unreadable = [] {
    return Refusal("the file of its libc has been replaced, or is unreadable",
                   "run heapsift as root");
  };
  if (loader == nullptr) return unreadable();

  // A second libc may have come with dlmopen, and is not in this list.
  constexpr int kMostObjects = 1 << 16;
  const HostModule* executable = nullptr;
  const HostModule* libc = nullptr;
  bool has_unread_file = false;
  link_map entry = {};
  entry.l_next = list.r_map;
  for (int i = 0; i < kMostObjects && libc == nullptr &&
                  memory_->Read(reinterpret_cast<uint64_t>(entry.l_next),
                                &entry, sizeof entry);
       ++i) {
    const HostModule* module = ModuleAt(reinterpret_cast<uint64_t>(entry.l_ld));
    if (i == 0) executable = module;
    if (module == nullptr) continue;
    if (Defines(*module, "gnu_get_libc_version")) libc = module;
    has_unread_file |=
        module->file == nullptr && module->loaded.path.starts_with('/');
  }
  if (libc == nullptr) return has_unread_file ? unreadable() : StillStarting();
  if (executable != nullptr && Defines(*executable, "malloc")) {
    return Refusal("it has a malloc in its executable, which no hook can reach",
                   "link the allocator as a shared library");
  }
  libc_ = libc - modules_.data();
  loaders_state_ = loader->Symbol("_rtld_global");
  return absl::OkStatus();
}

bool HostCode::Write(uint64_t address, std::string_view bytes) const {
  return std::cmp_equal(pwrite(memory_->fd(), bytes.data(), bytes.size(),
                               static_cast<off_t>(address)),
                        bytes.size());
}

const HostModule* HostCode::ModuleAt(uint64_t address) const {
  const std::optional<size_t> found = module_index_.Find(address);
  return found ? &modules_[*found] : nullptr;
}

uint64_t HostCode::Function(std::string_view name) const {
  if (Defines(libc(), name)) return libc().Symbol(name).start;
  // Unlike libdl, that is never unloaded.
  for (const HostModule& module : modules_) {
    if (BaseName(module.loaded.path).starts_with("libpthread") &&
        Defines(module, name))
      return module.Symbol(name).start;
  }
  return 0;
}

// In its file, so that none of the process's pages is brought in.
uint64_t HostCode::FindInLibc(std::string_view bytes) const {
  const CodeSegment segment = libc().loaded.record.segments().front();
  std::string code(segment.limit - segment.start, '\0');
  if (!libc().file->file().Read(segment.file_offset, code.data(), code.size()))
    return 0;
  const size_t at = code.find(bytes);
  return at != std::string::npos ? segment.start + at : 0;
}

// Its lock's place differs between versions, so this looks for a recursive
// mutex that has an owner.
std::string HostCode::StateOfBusyLoader() const {
  std::string state(std::min<uint64_t>(loaders_state_.size(), 64 << 10), '\0');
  if (!memory_->Read(loaders_state_.start, state.data(), state.size()))
    return "";
  pthread_mutex_t mutex;
  for (size_t at = 0; at + sizeof mutex <= state.size(); at += sizeof(void*)) {
    std::memcpy(&mutex, &state[at], sizeof mutex);
    const auto& fields = mutex.__data;
    if (fields.__kind == PTHREAD_MUTEX_RECURSIVE && fields.__nusers == 1 &&
        (fields.__lock == 1 || fields.__lock == 2) && fields.__count != 0 &&
        fields.__owner > 0)
      return state;
  }
  return "";
}

std::vector<uint64_t> HostCode::FindSavedPointers() const {
  // Past that, a module's static data is arrays, and would take long.
  constexpr uint64_t kMostBytes = 16 << 20;
  std::set<uint64_t> functions;
  for (const HostModule& module : modules_) {
    for (const std::string_view name : kAllocatorFunctions) {
      if (Defines(module, name)) functions.insert(module.Symbol(name).start);
    }
  }
  std::vector<uint64_t> variables;
  HostWords words(image_);
  for (const HostModule& module : modules_) {
    if (module.role != HostModule::kOrdinary) continue;
    uint64_t bytes = 0;
    for (const PageRun& run : RunsIn(image_, module.loaded.statics)) {
      const Range range = run.range.Within(module.loaded.statics);
      if (!image_.areas[run.area].writable || run.owner == PageRun::kFile)
        continue;
      for (uint64_t at = RoundUp(range.start, sizeof at);
           at < range.end && (bytes += sizeof at) < kMostBytes;
           at += sizeof at) {
        if (functions.contains(words.At(at).value_or(0)))
          variables.push_back(at);
      }
    }
  }
  return variables;
}

}  // namespace heapsift::cli
