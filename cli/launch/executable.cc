#include "cli/launch/executable.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <cstring>
#include <fstream>
#include <initializer_list>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "cli/system/programs.h"

// The linker's name for this program's own ELF header.
extern "C" const Elf64_Ehdr __ehdr_start;

namespace heapsift::cli {
namespace {

// The kernel's limits.
constexpr int kMaxInterpreters = 5;
constexpr size_t kMaxShebangLength = 256;

class ProgramFile {
 public:
  explicit ProgramFile(const std::string& path)
      : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    elf_version(EV_CURRENT);
    elf_ = elf_begin(descriptor_, ELF_C_READ, nullptr);
    valid_ = gelf_getehdr(elf_, &header_) != nullptr;
  }
  ProgramFile(const ProgramFile&) = delete;
  ProgramFile& operator=(const ProgramFile&) = delete;
  ~ProgramFile() {
    elf_end(elf_);
    if (descriptor_ >= 0) close(descriptor_);
  }

  bool valid() const { return valid_; }

  bool HasOurArchitecture() const {
    return header_.e_machine == __ehdr_start.e_machine &&
           header_.e_ident[EI_CLASS] == __ehdr_start.e_ident[EI_CLASS];
  }

  // The loader has no interpreter either, but it can be run as a command and
  // then honours LD_PRELOAD. Its soname tells it from a static PIE.
  bool IsStatic() const { return Loader().empty() && !HasSoname(); }

  std::string Loader() const {
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf_, i, &segment) != nullptr; ++i) {
      if (segment.p_type != PT_INTERP) continue;
      std::array<char, PATH_MAX> path = {};
      const ssize_t length = pread(descriptor_, path.data(), path.size() - 1,
                                   static_cast<off_t>(segment.p_offset));
      return length > 0 ? path.data() : "";
    }
    return "";
  }

  bool DefinesSanitizer() const {
    return std::ranges::any_of(
        std::array{"__asan_init", "__hwasan_init", "__lsan_init", "__msan_init",
                   "__tsan_init"},
        [this](const char* function) { return Defines(function); });
  }

  bool Defines(const char* function) const {
    return Names(function, /*defined=*/true);
  }

  bool Names(const char* function, bool defined) const {
    for (const Table& table : Tables({SHT_DYNSYM, SHT_SYMTAB})) {
      GElf_Sym symbol;
      for (int i = 0; gelf_getsym(table.data, i, &symbol) != nullptr; ++i) {
        // Not st_value: a non-PIE program that takes the address of a
        // library's function has an undefined symbol with a value.
        if ((symbol.st_shndx != SHN_UNDEF) != defined) continue;
        const char* name = elf_strptr(elf_, table.strings, symbol.st_name);
        if (name != nullptr && std::strcmp(name, function) == 0) return true;
      }
    }
    return false;
  }

 private:
  struct Table {
    Elf_Data* data;
    size_t strings;  // The section that holds its names.
  };

  std::vector<Table> Tables(std::initializer_list<GElf_Word> types) const {
    std::vector<Table> tables;
    for (Elf_Scn* section = elf_nextscn(elf_, nullptr); section != nullptr;
         section = elf_nextscn(elf_, section)) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) == nullptr) continue;
      for (const GElf_Word type : types) {
        if (header.sh_type != type) continue;
        tables.push_back({elf_getdata(section, nullptr), header.sh_link});
      }
    }
    return tables;
  }

  bool HasSoname() const {
    for (const Table& table : Tables({SHT_DYNAMIC})) {
      GElf_Dyn entry;
      for (int i = 0; gelf_getdyn(table.data, i, &entry) != nullptr; ++i) {
        if (entry.d_tag == DT_SONAME) return true;
      }
    }
    return false;
  }

  int descriptor_;
  Elf* elf_ = nullptr;
  GElf_Ehdr header_ = {};
  bool valid_ = false;
};

// The program that a script's #! line runs, looking through env.
std::optional<std::string> FindInterpreter(const std::string& path) {
  std::array<char, kMaxShebangLength> buffer = {};
  std::ifstream(path).getline(buffer.data(), buffer.size());
  absl::string_view line = buffer.data();
  if (!absl::ConsumePrefix(&line, "#!")) return std::nullopt;
  const std::vector<std::string> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (words.empty()) return std::nullopt;
  if (absl::EndsWith(words[0], "/env")) {
    for (size_t i = 1; i < words.size(); ++i) {
      if (words[i][0] == '-' || absl::StrContains(words[i], '=')) continue;
      return FindInPath(words[i]).value_or(words[i]);
    }
  }
  return words[0];
}

// The loader ignores LD_PRELOAD only if starting the file really grants
// something: a setuid-root program is an ordinary one for root.
Obstacle FindPrivilege(const std::string& path) {
  struct stat file;
  struct statvfs mount;
  if (stat(path.c_str(), &file) != 0 || statvfs(path.c_str(), &mount) != 0 ||
      (mount.f_flag & ST_NOSUID) != 0) {
    return Obstacle::kNone;
  }
  if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1) {
    if ((file.st_mode & S_ISUID) != 0 && file.st_uid != getuid()) {
      return Obstacle::kSetuid;
    }
    constexpr mode_t kSetgidBits = S_ISGID | S_IXGRP;
    if ((file.st_mode & kSetgidBits) == kSetgidBits &&
        file.st_gid != getgid()) {
      return Obstacle::kSetgid;
    }
  }
  if (getuid() != 0 &&
      getxattr(path.c_str(), "security.capability", nullptr, 0) > 0) {
    return Obstacle::kCapabilities;
  }
  return Obstacle::kNone;
}

Obstacle FindObstacle(const std::string& path, const ProgramFile& elf) {
  const Obstacle privilege = FindPrivilege(path);
  // A setuid program is often not readable.
  if (!elf.valid()) return privilege;
  if (!elf.HasOurArchitecture()) return Obstacle::kOtherArchitecture;
  if (elf.IsStatic()) return Obstacle::kStatic;
  if (!elf.Loader().empty() && !IsExecutableFile(elf.Loader())) {
    return Obstacle::kMissingLoader;
  }
  if (privilege != Obstacle::kNone) return privilege;
  if (!elf.Defines("malloc")) return Obstacle::kNone;
  return elf.DefinesSanitizer() ? Obstacle::kSanitizer : Obstacle::kOwnMalloc;
}

}  // namespace

Executable InspectCommand(const std::string& command) {
  std::optional<std::string> path = FindInPath(command);
  if (!path) return {.path = command};
  for (int i = 0; i < kMaxInterpreters; ++i) {
    const std::optional<std::string> interpreter = FindInterpreter(*path);
    if (!interpreter) break;
    if (!IsExecutableFile(*interpreter)) {
      return {.path = *interpreter, .obstacle = Obstacle::kMissingInterpreter};
    }
    path = interpreter;
  }
  const ProgramFile elf(*path);
  return {
      .path = *path,
      .obstacle = FindObstacle(*path, elf),
      .loader = elf.valid() && elf.HasOurArchitecture() ? elf.Loader() : "",
      .uses_dlmopen = elf.valid() && elf.Names("dlmopen", /*defined=*/false)};
}

std::string DescribeDlmopen(const Executable& executable) {
  return executable.path +
         " calls dlmopen. Each such namespace has a malloc of its own, which "
         "heapsift cannot see; use dlopen to profile it.";
}

std::string DescribeObstacle(const Executable& executable) {
  const std::string& path = executable.path;
  switch (executable.obstacle) {
    case Obstacle::kNone:
      break;
    case Obstacle::kStatic:
      return path +
             " is statically linked, so it cannot preload a library. Link it "
             "dynamically to profile it.";
    case Obstacle::kOtherArchitecture:
      return path +
             " is built for another architecture, so it cannot preload "
             "this heapsift's library. Use the package for its CPU, if there "
             "is one.";
    case Obstacle::kMissingLoader:
      return absl::StrCat(path, " cannot start here: its loader, ",
                          executable.loader, ", is not found.");
    case Obstacle::kMissingInterpreter:
      return path + ", which the script's #! line names, is not found.";
    case Obstacle::kSetuid:
      return path +
             " is setuid, so the loader ignores LD_PRELOAD. Run it as its "
             "owner, or profile a copy without that bit.";
    case Obstacle::kSetgid:
      return path +
             " is setgid, so the loader ignores LD_PRELOAD. Run it with its "
             "group as yours, or profile a copy without that bit.";
    case Obstacle::kCapabilities:
      return path +
             " has file capabilities, so the loader ignores LD_PRELOAD. Run "
             "it as root, or profile a copy without them.";
    case Obstacle::kOwnMalloc:
      return path +
             " defines its own malloc in the executable, which wins over a "
             "preloaded one. Link the allocator as a shared library to "
             "profile it, or have it call heapsift_record_alloc.";
    case Obstacle::kSanitizer:
      return path +
             " has a sanitizer in the executable, whose malloc wins over a "
             "preloaded one. Profile a build without -fsanitize.";
  }
  return "";
}

}  // namespace heapsift::cli
