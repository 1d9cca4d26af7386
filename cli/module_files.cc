#include "cli/module_files.h"

#include <elfutils/libdwelf.h>

#include <cstring>
#include <filesystem>
#include <utility>

#include "base/byte_source.h"
#include "cli/dwarf_lines.h"
#include "cli/proc.h"
#include "profiler/elf_file.h"
#include "profiler/elf_names.h"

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

// The ways to a running process's file that still work once it is replaced.
void AppendProcLinks(const Snapshot::Module& module, pid_t pid,
                     std::vector<std::string>& paths) {
  const std::string proc = ProcDirectory(pid);
  if (module.record.is_executable != 0) paths.push_back(proc + "/exe");
  if (module.segments().empty()) return;
  const uint64_t code = module.segments().front().start;
  for (const Mapping& mapping :
       ReadMappings(pid).value_or(std::vector<Mapping>())) {
    if (mapping.start <= code && code < mapping.limit)
      paths.push_back(mapping.Link(proc));
  }
}

}  // namespace

std::unique_ptr<CheckedElf> CheckedElf::Find(
    const std::vector<std::string>& paths, const Snapshot::Module& module) {
  for (const std::string& path : paths) {
    File file = OpenIfSameBuild(path.c_str(), module);
    if (file.ok()) return std::make_unique<CheckedElf>(std::move(file), path);
  }
  return nullptr;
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
  if (dwarf_ == nullptr && elf_ != nullptr)
    dwarf_.reset(dwarf_begin_elf(elf(), DWARF_C_READ, nullptr));
  return dwarf_.get();
}

ModuleFiles::ModuleFiles(const Snapshot::Module& module,
                         const std::string& path, pid_t pid) {
  if (pid != 0) roots_.push_back(ProcDirectory(pid) + "/root");
  roots_.emplace_back();
  binary_ = CheckedElf::Find(InEachRoot({path}), module);
  if (binary_ == nullptr && pid != 0) {
    std::vector<std::string> links;
    AppendProcLinks(module, pid, links);
    binary_ = CheckedElf::Find(links, module);
  }
  if (!module.build_id().empty())
    debug_ = CheckedElf::Find(InEachRoot(DebugPaths(module, path)), module);
}

std::vector<std::string> ModuleFiles::InEachRoot(
    const std::vector<std::string>& paths) const {
  std::vector<std::string> rooted;
  for (const std::string& root : roots_) {
    for (const std::string& path : paths) rooted.push_back(root + path);
  }
  return rooted;
}

// The places that gdb tries.
std::vector<std::string> ModuleFiles::DebugPaths(
    const Snapshot::Module& module, const std::string& path) const {
  std::vector<std::string> paths = {BuildIdPath(module)};
  if (binary_ == nullptr || binary_->elf() == nullptr) return paths;
  GElf_Word checksum = 0;
  const char* link = dwelf_elf_gnu_debuglink(binary_->elf(), &checksum);
  if (link == nullptr) return paths;
  const std::string directory = fs::path(path).parent_path();
  paths.push_back(directory + "/.debug/" + link);
  paths.push_back("/usr/lib/debug" + directory + "/" + link);
  // A link to its own name is common, and must not find the stripped file.
  if (link != BaseName(path)) paths.push_back(directory + "/" + link);
  return paths;
}

bool ModuleFiles::changed() const {
  return (binary_ != nullptr && binary_->changed()) ||
         (debug_ != nullptr && debug_->changed());
}

void ModuleFiles::NameFunctions(const Snapshot::Module& module,
                                FrameNames& names) const {
  for (const CheckedElf* checked : {binary_.get(), debug_.get()}) {
    if (checked == nullptr) continue;
    const FileSource source(checked->file());
    const ElfFile elf(source);
    NameFromElf(elf, module, names);
    if (elf.has_full_symbol_table()) return;
  }
}

Dwarf* ModuleFiles::LoadDwarf(CheckedElf* file) {
  Dwarf* dwarf = file != nullptr ? file->dwarf() : nullptr;
  if (dwarf == nullptr) return nullptr;
  const char* name = nullptr;
  const void* build_id = nullptr;
  const ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &build_id);
  if (size == 0) return dwarf;
  // Left to itself, libdw would take the supplement without checking its build.
  Snapshot::Module wanted{};
  if (size < 0 || std::cmp_greater(size, sizeof wanted.record.build_id))
    return nullptr;
  std::memcpy(wanted.record.build_id, build_id, size);
  wanted.record.build_id_size = size;
  std::vector<std::string> paths = InEachRoot({BuildIdPath(wanted), name});
  paths.push_back(fs::path(file->path()).parent_path() / name);
  supplement_ = CheckedElf::Find(paths, wanted);
  if (supplement_ == nullptr || supplement_->dwarf() == nullptr) return nullptr;
  dwarf_setalt(dwarf, supplement_->dwarf());
  return dwarf;
}

void ModuleFiles::AddLines(const Snapshot::Module& module, FrameNames& names) {
  if (!dwarf_) {
    dwarf_ = LoadDwarf(debug_.get());
    if (*dwarf_ == nullptr) dwarf_ = LoadDwarf(binary_.get());
  }
  if (*dwarf_ != nullptr) AddDwarfLines(*dwarf_, module.record, names);
}

}  // namespace heapsift::cli
