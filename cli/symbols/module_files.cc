#include "cli/symbols/module_files.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <lzma.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "base/byte_source.h"
#include "cli/model/memory.h"
#include "cli/symbols/dwarf_lines.h"
#include "cli/system/files.h"
#include "cli/system/proc.h"
#include "cli/system/programs.h"
#include "cli/text.h"
#include "profiler/names/elf_file.h"
#include "profiler/names/elf_names.h"

namespace heapsift::cli {
namespace {

namespace fs = std::filesystem;

Elf* BeginElf(const File& file) {
  elf_version(EV_CURRENT);
  return elf_begin(file.fd(), ELF_C_READ, nullptr);
}

std::string BuildIdPath(const Snapshot::Module& module) {
  Path path;
  AppendDebugFilePath(module.build_id(), path);
  return path.c_str();
}

uint32_t ChecksumOf(const File& file) {
  std::string buffer(1 << 20, '\0');
  uLong checksum = 0;
  intptr_t size = 0;
  for (uint64_t at = 0;
       (size = file.ReadSome(at, buffer.data(), buffer.size())) > 0;
       at += size) {
    checksum =
        crc32(checksum, reinterpret_cast<const Bytef*>(buffer.data()), size);
  }
  return checksum;
}

// Null if there is no section of that name.
Elf_Scn* FindSection(Elf* elf, const char* name) {
  size_t strings = 0;
  if (elf_getshdrstrndx(elf, &strings) != 0) return nullptr;
  for (Elf_Scn* section = nullptr;
       (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    const char* found = gelf_getshdr(section, &header) != nullptr
                            ? elf_strptr(elf, strings, header.sh_name)
                            : nullptr;
    if (found != nullptr && std::strcmp(found, name) == 0) return section;
  }
  return nullptr;
}

// libdw has by now unpacked what it can.
bool IsStillCompressed(Elf* elf) {
  GElf_Shdr header;
  return gelf_getshdr(FindSection(elf, ".debug_info"), &header) != nullptr &&
         (header.sh_flags & SHF_COMPRESSED) != 0;
}

// The ways to a running process's file that still work once it is replaced.
std::vector<std::string> ProcLinks(const Snapshot::Module& module, pid_t pid) {
  const std::string proc = ProcDirectory(pid);
  std::vector<std::string> links;
  if (module.is_executable) links.push_back(proc + "/exe");
  if (module.segments().empty()) return links;
  const uint64_t code = module.segments().front().start;
  for (const Area& area : ReadAreas(pid).value_or(std::vector<Area>())) {
    if (area.range.Holds(code)) links.push_back(LinkTo(area, proc));
  }
  return links;
}

constexpr size_t kMostBytes = 256 << 20;

// Empty if it is damaged or too large.
std::string Decompress(const Elf_Data& data) {
  for (size_t room = 8 * data.d_size + 4096; room <= kMostBytes; room *= 2) {
    std::string image(room, '\0');
    uint64_t memory_limit = kMostBytes;
    size_t read = 0;
    size_t written = 0;
    const lzma_ret result = lzma_stream_buffer_decode(
        &memory_limit, 0, nullptr, static_cast<const uint8_t*>(data.d_buf),
        &read, data.d_size, reinterpret_cast<uint8_t*>(image.data()), &written,
        room);
    if (result == LZMA_OK) return image.substr(0, written);
    if (result != LZMA_BUF_ERROR) break;
  }
  return "";
}

// MiniDebugInfo is the compressed symbol table that some stripped files keep.
// Returns whether `elf` has one.
bool NameFromEmbeddedSymbols(Elf* elf, const Snapshot::Module& module,
                             FrameNames& names) {
  const Elf_Data* data =
      elf_rawdata(FindSection(elf, ".gnu_debugdata"), nullptr);
  if (data == nullptr || data->d_buf == nullptr) return false;
  const std::string image = Decompress(*data);
  const StringSource source(image);
  NameFromElf(ElfFile(source), module, names);
  return !image.empty();
}

}  // namespace

std::unique_ptr<CheckedElf> CheckedElf::Open(const std::string& root,
                                             const std::string& path,
                                             const Snapshot::Module& module,
                                             std::optional<uint32_t> checksum) {
  absl::StatusOr<File> regular = OpenRegularFile(root + path, 0);
  if (!regular.ok()) return nullptr;
  if (checksum)
    return ChecksumOf(*regular) == checksum
               ? std::make_unique<CheckedElf>(*std::move(regular), path)
               : nullptr;
  // By now the name may lead to a device.
  std::string pinned = DescriptorPath(*regular);
  if (access("/proc/self", F_OK) != 0) pinned = root + path;
  File file = OpenIfSameBuild(pinned.c_str(), module);
  if (!file.ok()) return nullptr;
  return std::make_unique<CheckedElf>(std::move(file), path);
}

CheckedElf::CheckedElf(File file, std::string path)
    : file_(std::move(file)),
      path_(std::move(path)),
      identity_(Identity()),
      elf_(BeginElf(file_), &elf_end) {}

uint64_t CheckedElf::Identity() const {
  struct stat status {};
  return file_.Stat(status) ? FileIdentity(status) : 0;
}

Dwarf* CheckedElf::dwarf() {
  if (dwarf_ == nullptr && elf_ != nullptr) {
    dwarf_.reset(dwarf_begin_elf(elf(), DWARF_C_READ, nullptr));
  }
  return dwarf_.get();
}

Dwarf_CFI* CheckedElf::unwind_tables() {
  if (tables_ == nullptr && elf_ != nullptr)
    tables_.reset(dwarf_getcfi_elf(elf()));
  return tables_.get();
}

ModuleFiles::ModuleFiles(const Snapshot::Module& module,
                         const std::string& path, pid_t pid, const User& owner,
                         DebugSearch search)
    : pid_(pid), owner_(owner), search_(std::move(search)) {
  binary_ = Find({path}, module);
  if (binary_ == nullptr && pid != 0) {
    // The kernel vouches for these, so they are opened with our own rights.
    for (const std::string& link : ProcLinks(module, pid)) {
      if (binary_ == nullptr) binary_ = CheckedElf::Open("", link, module);
    }
  }
  debug_ = FindDebugFile(module, path);
  if (search_.debuginfod && debug_ == nullptr && !module.build_id().empty() &&
      (binary_ == nullptr ||
       FindSection(binary_->elf(), ".debug_info") == nullptr)) {
    debug_ = Fetch(module);
  }
}

// Through the program of elfutils, since a static one cannot load its library.
std::unique_ptr<CheckedElf> ModuleFiles::Fetch(const Snapshot::Module& module) {
  const std::optional<std::string> client = FindInPath("debuginfod-find");
  Variables environment = CurrentEnvironment();
  if (!client || environment["DEBUGINFOD_URLS"].empty()) {
    search_problem_ = client ? "--debuginfod needs the variable DEBUGINFOD_URLS"
                             : "--debuginfod needs debuginfod-find; install "
                               "the package debuginfod";
    return nullptr;
  }
  const std::string output =
      CaptureOutput({*client, "debuginfo",
                     absl::BytesToHexString(std::string(module.build_id()))},
                    environment);
  for (const absl::string_view line : absl::StrSplit(output, '\n')) {
    if (auto file = absl::StartsWith(line, "/")
                        ? CheckedElf::Open("", std::string(line), module)
                        : nullptr)
      return file;
  }
  return nullptr;
}

std::string ModuleFiles::WhyNotFound(const Snapshot::Module& module,
                                     const std::string& path) const {
  absl::Status status;
  WithFileRightsOf(owner_, [&] { status = OpenRegularFile(path, 0).status(); });
  if (absl::IsPermissionDenied(status))
    return "it is unreadable to you or to the ledger's owner";
  return absl::StrCat(
      status.ok() ? "the file is now of another build" : "it is missing",
      module.build_id().empty()
          ? ""
          : ". Give that build's directory with --sysroot, install its debug "
            "package, or use --debuginfod");
}

std::unique_ptr<CheckedElf> ModuleFiles::Find(
    const std::vector<std::string>& paths, const Snapshot::Module& module,
    std::optional<uint32_t> checksum) const {
  // Opened first: a process that has changed user hides its root from that
  // user.
  const File process_root =
      pid_ != 0 ? File::Open((ProcDirectory(pid_) + "/root").c_str(), O_PATH)
                : File();
  std::vector<std::string> roots;
  if (process_root.ok()) roots.push_back(DescriptorPath(process_root) + "/");
  roots.emplace_back();
  std::unique_ptr<CheckedElf> found;
  WithFileRightsOf(owner_, [&] {
    for (const std::string& root : roots) {
      for (const std::string& path : paths) {
        found = CheckedElf::Open(root, path, module, checksum);
        if (found != nullptr) return;
      }
    }
  });
  // The user has named this place, so our own rights apply. No path leaves it.
  for (const std::string& path :
       search_.sysroot.empty() ? std::vector<std::string>() : paths) {
    const fs::path inside = (fs::path("/") / path).lexically_normal();
    for (const fs::path& name : {inside, "/" / inside.filename()}) {
      if (found == nullptr)
        found = CheckedElf::Open(search_.sysroot, name, module, checksum);
    }
  }
  return found;
}

// The places that gdb tries.
std::unique_ptr<CheckedElf> ModuleFiles::FindDebugFile(
    const Snapshot::Module& module, const std::string& path) const {
  const bool has_id = !module.build_id().empty();
  std::vector<std::string> paths;
  if (has_id) paths.push_back(BuildIdPath(module));
  GElf_Word checksum = 0;
  const char* link = binary_ != nullptr && binary_->elf() != nullptr
                         ? dwelf_elf_gnu_debuglink(binary_->elf(), &checksum)
                         : nullptr;
  if (link == nullptr) return Find(paths, module);
  const std::string directory = fs::path(path).parent_path();
  paths.push_back(directory + "/.debug/" + link);
  paths.push_back("/usr/lib/debug" + directory + "/" + link);
  // A link to its own name is common, and must not find the stripped file.
  if (link != BaseName(path)) paths.push_back(directory + "/" + link);
  return Find(paths, module, has_id ? std::nullopt : std::optional(checksum));
}

bool ModuleFiles::changed() const {
  return (binary_ != nullptr && binary_->changed()) ||
         (debug_ != nullptr && debug_->changed());
}

std::optional<uint64_t> ModuleFiles::BiasOf(
    const Snapshot::Module& module) const {
  if (binary_ == nullptr || module.segments().empty()) return std::nullopt;
  const CodeSegment& code = module.segments().front();
  GElf_Phdr header;
  for (int i = 0; gelf_getphdr(binary_->elf(), i, &header) != nullptr; ++i) {
    if (header.p_type == PT_LOAD && (header.p_flags & PF_X) != 0 &&
        code.file_offset < header.p_offset + header.p_filesz) {
      return code.start - code.file_offset - (header.p_vaddr - header.p_offset);
    }
  }
  return std::nullopt;
}

void ModuleFiles::NameFunctions(const Snapshot::Module& module,
                                FrameNames& names) {
  has_all_symbols_ = true;
  for (const CheckedElf* checked : {binary_.get(), debug_.get()}) {
    if (checked != nullptr && NameFromFile(checked->file(), module, names))
      return;
  }
  has_all_symbols_ = binary_ != nullptr &&
                     NameFromEmbeddedSymbols(binary_->elf(), module, names);
}

Dwarf* ModuleFiles::LoadDwarf(CheckedElf* file) {
  Dwarf* dwarf = file != nullptr ? file->dwarf() : nullptr;
  if (file != nullptr && IsStillCompressed(file->elf())) {
    dwarf_problem_ =
        "its debug sections are compressed by a method that this build cannot "
        "read, such as zstd. "
        "Use objcopy --compress-debug-sections=zlib";
    return nullptr;
  }
  if (dwarf == nullptr) return nullptr;
  const char* name = nullptr;
  const void* build_id = nullptr;
  const ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &build_id);
  if (size == 0) return dwarf;
  // Left to itself, libdw would take the supplement without checking its build.
  Snapshot::Module wanted{};
  if (size < 0 || std::cmp_greater(size, sizeof wanted.build_id_bytes)) {
    dwarf_problem_ = "its link to a dwz supplement is damaged";
    return nullptr;
  }
  std::memcpy(wanted.build_id_bytes, build_id, size);
  wanted.build_id_size = size;
  supplement_ = FindSupplement(*file, name, wanted);
  if (supplement_ == nullptr || supplement_->dwarf() == nullptr) {
    dwarf_problem_ = absl::StrCat(
        "its dwz supplement ", PlainText(name), " (build id ",
        absl::BytesToHexString(std::string(wanted.build_id())), ") ",
        supplement_ != nullptr ? "cannot be read"
        : search_.debuginfod   ? "is missing, and could not be fetched"
                               : "is missing. Install its debug package, or "
                                 "use --debuginfod or --sysroot");
    return nullptr;
  }
  dwarf_setalt(dwarf, supplement_->dwarf());
  return dwarf;
}

// The places that gdb tries.
std::unique_ptr<CheckedElf> ModuleFiles::FindSupplement(
    const CheckedElf& file, const std::string& name,
    const Snapshot::Module& wanted) {
  std::vector<std::string> paths = {BuildIdPath(wanted),
                                    fs::path(file.path()).parent_path() / name};
  // A relative name starts from where the file really is, and not from a link.
  std::error_code error;
  const fs::path real = fs::read_symlink(DescriptorPath(file.file()), error);
  if (!error) paths.push_back(real.parent_path() / name);
  if (const size_t folder = name.find(".dwz/"); folder != std::string::npos)
    paths.push_back("/usr/lib/debug/" + name.substr(folder));
  std::unique_ptr<CheckedElf> found = Find(paths, wanted);
  if (found == nullptr && search_.debuginfod) found = Fetch(wanted);
  return found;
}

Dwarf* ModuleFiles::dwarf() {
  if (!dwarf_) {
    dwarf_ = LoadDwarf(debug_.get());
    if (*dwarf_ == nullptr) dwarf_ = LoadDwarf(binary_.get());
    if (*dwarf_ != nullptr) dwarf_problem_.clear();
  }
  return *dwarf_;
}

uint64_t ModuleFiles::BytesToLoadDwarf() const {
  // The other sections together are about as large.
  uint64_t bytes = 0;
  for (const CheckedElf* file : {binary_.get(), debug_.get()}) {
    Elf_Scn* section = file != nullptr && !dwarf_
                           ? FindSection(file->elf(), ".debug_info")
                           : nullptr;
    GElf_Shdr header;
    GElf_Chdr packed;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    bytes += 2 * (gelf_getchdr(section, &packed) != nullptr ? packed.ch_size
                                                            : header.sh_size);
  }
  return bytes;
}

void ModuleFiles::AddLines(const Snapshot::Module& module, FrameNames& names) {
  if (dwarf() != nullptr) AddDwarfLines(dwarf(), module, names);
}

void ModuleFiles::CountCallers(const Snapshot::Module& module,
                               FrameNames& names) {
  if (binary_ == nullptr) return;
  if (!call_counts_) call_counts_.emplace(binary_->elf(), binary_->file());
  const FrameNames::Run run = names.FramesOf(module.id);
  for (size_t i = run.begin; i < run.end; ++i) {
    const uint32_t callers =
        call_counts_->CallersOf(FrameAddress(names.frames()[i]) - module.bias);
    if (callers == 0) continue;
    std::vector<FrameNames::Line> lines(names.Lines(i).begin(),
                                        names.Lines(i).end());
    if (lines.empty()) lines.emplace_back();
    lines.back().callers_in_code = std::min<uint32_t>(callers, UINT16_MAX);
    names.SetLines(i, lines);
  }
}

std::string ModuleFiles::ImportCalledAt(const Snapshot::Module& module,
                                        Frame frame) {
  const std::optional<uint64_t> bias = BiasOf(module);
  if (!bias) return "";
  if (!imported_calls_)
    imported_calls_.emplace(binary_->elf(), binary_->file());
  // A frame's address is the last byte of its call.
  return imported_calls_->CalleeBefore(FrameAddress(frame) + 1 - *bias);
}

}  // namespace heapsift::cli
