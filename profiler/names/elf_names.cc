#include "profiler/names/elf_names.h"

#include <algorithm>
#include <tuple>

#include "base/byte_source.h"

namespace heapsift {
namespace {

// Among aliases, the name that people know: `write` rather than `__GI___write`.
auto Obscurity(std::string_view name) {
  const size_t underscores =
      name.starts_with("_Z") ? 0 : name.find_first_not_of('_');
  return std::tuple(name.empty(), underscores, name.size());
}

bool AllNamed(const FrameNames& names, FrameNames::Run run) {
  while (run.begin < run.end && !names.Lines(run.begin).empty()) ++run.begin;
  return run.begin == run.end;
}

}  // namespace

File OpenIfSameBuild(const char* path, const Snapshot::Module& module) {
  // Looked at before it is opened, since opening a device can have effects.
  struct stat status {};
  if (!StatPath(path, status) || !S_ISREG(status.st_mode)) return {};
  File file = File::OpenForReading(path);
  if (!file.Stat(status) || !S_ISREG(status.st_mode)) return {};
  const FileSource source(file);
  const bool same = module.build_id().empty()
                        ? FileIdentity(status) == module.file_identity
                        : ElfFile(source).HasBuildId(module.build_id());
  return same ? std::move(file) : File();
}

void AppendDebugFilePath(std::string_view build_id, Text& path) {
  if (build_id.empty()) return;
  path.Append("/usr/lib/debug/.build-id/", HexBytes{{build_id.data(), 1}}, "/",
              HexBytes{{build_id.data() + 1, build_id.size() - 1}}, ".debug");
}

void NameFromElf(const ElfFile& elf, const Snapshot::Module& module,
                 FrameNames& names) {
  const FrameNames::Run run = names.FramesOf(module.id);
  const Frame* const all = names.frames().data();
  if (run.begin == run.end) return;
  elf.ForEachFunction([&](const Elf64_Sym& symbol) {
    const uint64_t start = module.bias + symbol.st_value;
    if (start > kFrameAddressMask) return;
    const auto covers = [&](size_t position) {
      return position < run.end &&
             FrameAddress(all[position]) - start < symbol.st_size;
    };
    size_t position = std::lower_bound(all + run.begin, all + run.end,
                                       MakeFrame(module.id, start)) -
                      all;
    if (!covers(position)) return;
    TextBuffer<8192> name;
    elf.AppendName(symbol, name);
    FrameNames::Line line;
    for (; covers(position); ++position) {
      if (Obscurity(name.view()) >= Obscurity(names.Function(position))) {
        continue;
      }
      if (line.function == 0) line.function = names.Intern(name.view());
      if (line.function != 0) names.SetLines(position, {&line, 1});
    }
  });
}

bool NameFromFile(const File& file, const Snapshot::Module& module,
                  FrameNames& names) {
  const FileSource source(file);
  const ElfFile elf(source);
  NameFromElf(elf, module, names);
  return elf.has_full_symbol_table();
}

void NameFromMemory(const File& memory, const Snapshot::Module& module,
                    FrameNames& names) {
  const FileSource source(memory);
  NameFromElf(ElfFile(source, module.bias, module.build_id()), module, names);
}

void NameOwnFrames(const Snapshot& snapshot, FrameNames& names) {
  names.NameSyntheticFrames(snapshot);
  for (const Snapshot::Module& module : snapshot.modules) {
    const FrameNames::Run run = names.FramesOf(module.id);
    if (run.begin == run.end) continue;
    Path path(snapshot.Path(module));
    File file = OpenIfSameBuild(path.c_str(), module);
    // The running executable can be read even after an upgrade has replaced it.
    if (!file.ok() && module.is_executable) {
      file = OpenIfSameBuild("/proc/self/exe", module);
    }
    if (!file.ok() && path.view().starts_with('/'))
      NameFromMemory(File::OpenForReading("/proc/self/mem"), module, names);
    if (NameFromFile(file, module, names) || AllNamed(names, run)) continue;
    path.Clear();
    AppendDebugFilePath(module.build_id(), path);
    NameFromFile(OpenIfSameBuild(path.c_str(), module), module, names);
  }
}

}  // namespace heapsift
