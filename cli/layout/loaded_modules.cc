#include "cli/layout/loaded_modules.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <set>
#include <utility>

#include "base/align.h"
#include "cli/layout/pointer_map.h"

namespace heapsift::cli {
namespace {

void ReadBuildId(const ByteSource& memory, Range notes, uint64_t alignment,
                 Snapshot::Module& module) {
  constexpr int kMostNotes = 32;
  Elf64_Nhdr note;
  for (int i = 0; i < kMostNotes && notes.size() >= sizeof note &&
                  memory.Read(notes.start, &note, sizeof note);
       ++i) {
    const uint64_t text =
        RoundUp(notes.start + sizeof note + note.n_namesz, alignment);
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
        note.n_descsz <= sizeof module.build_id_bytes &&
        memory.Read(text, module.build_id_bytes, note.n_descsz))
      module.build_id_size = note.n_descsz;
    notes.start = RoundUp(text + note.n_descsz, alignment);
  }
}

Range Hull(Range one, Range other) {
  return one.empty() ? other
                     : Range{std::min(one.start, other.start),
                             std::max(one.end, other.end)};
}

std::optional<LoadedModule> ModuleAt(const ProcessImage& image,
                                     const Area& area) {
  const ByteSource& memory = *image.memory;
  constexpr size_t kMostSegments = 64;
  Elf64_Ehdr file;
  if (!memory.Read(area.range.start, &file, sizeof file) ||
      std::memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 ||
      file.e_phnum > kMostSegments || file.e_phoff > area.range.size())
    return std::nullopt;
  std::vector<Elf64_Phdr> segments(file.e_phnum);
  const bool is_read =
      memory.Read(area.range.start + file.e_phoff, segments.data(),
                  segments.size() * sizeof(Elf64_Phdr));
  const auto first = std::ranges::find(segments, PT_LOAD, &Elf64_Phdr::p_type);
  if (!is_read || first == segments.end()) return std::nullopt;
  LoadedModule module = {area.name, {}, {}, {}, {}};
  RangeSet pages;
  Snapshot::Module& record = module.record;
  record.bias = area.range.start - (first->p_vaddr - first->p_offset);
  for (const Elf64_Phdr& segment : segments) {
    const Range range =
        Range::Of(record.bias + segment.p_vaddr, segment.p_memsz)
            .Within({area.range.start, kAddressMask});
    if (segment.p_type == PT_NOTE)
      ReadBuildId(memory, range, segment.p_align == 8 ? 8 : 4, record);
    if (segment.p_type != PT_LOAD || range.empty()) continue;
    module.range = Hull(module.range, range);
    pages.Add({RoundDown(range.start, image.page_size),
               RoundUp(range.end, image.page_size)});
    if ((segment.p_flags & PF_W) != 0)
      module.statics = Hull(module.statics, range);
    if ((segment.p_flags & PF_X) != 0 && record.segment_count == 0)
      record.code_segments[record.segment_count++] = {range.start, range.end,
                                                      segment.p_offset};
  }
  module.parts = pages.Inside(module.range);
  return module;
}

// A program may also map a library's file only to read it.
bool RunsAsCode(const ProcessImage& image, const LoadedModule& module) {
  if (module.record.segments().empty()) return false;
  const Area* area = AreaAt(image, module.record.segments().front().start);
  return area != nullptr && area->executable;
}

}  // namespace

void ModuleIndex::Add(const LoadedModule& module) {
  for (const Range part : module.parts) {
    parts_.insert(
        std::ranges::partition_point(
            parts_,
            [&](const Part& other) { return other.range.start < part.start; }),
        {part, modules_});
  }
  ++modules_;
}

std::optional<size_t> ModuleIndex::Find(uint64_t address) const {
  const auto after = std::ranges::partition_point(
      parts_, [&](const Part& part) { return part.range.start <= address; });
  return after != parts_.begin() && after[-1].range.Holds(address)
             ? std::optional(after[-1].module)
             : std::nullopt;
}

std::vector<LoadedModule> FindLoadedModules(const ProcessImage& image,
                                            const Snapshot& snapshot) {
  std::set<std::pair<uint64_t, uint64_t>> with_code;
  for (const Area& area : image.areas) {
    if (area.executable) with_code.emplace(area.device, area.inode);
  }
  std::vector<LoadedModule> modules;
  ModuleIndex index;
  for (const Area& area : image.areas) {
    if (area.kind != Area::kFile || area.offset != 0 || !area.accessible ||
        area.shared || !with_code.contains({area.device, area.inode}) ||
        index.Find(area.range.start))
      continue;
    std::optional<LoadedModule> module = ModuleAt(image, area);
    if (!module || !RunsAsCode(image, *module)) continue;
    // The ledger's record also identifies a file that has no build id.
    for (const Snapshot::Module& known : snapshot.modules) {
      if (known.bias != module->record.bias ||
          known.build_id() != module->record.build_id())
        continue;
      module->record = known;
      module->path = snapshot.Path(known);
    }
    index.Add(*module);
    modules.push_back(*std::move(module));
  }
  return modules;
}

}  // namespace heapsift::cli
