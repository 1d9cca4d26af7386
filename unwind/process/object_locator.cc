#include "unwind/process/object_locator.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>

#include "absl/types/span.h"
#include "base/align.h"
#include "base/arch.h"
#include "base/dynamic_symbols.h"
#include "base/hash.h"
#include "base/permanent_memory.h"
#include "base/sparse.h"
#include "base/syscall_gate.h"
#include "unwind/process/probed_memory.h"

namespace heapsift {
namespace {

struct Extent {
  // The kernel leaves holes between the segments of the executable and of the
  // loader, and later mappings fill them.
  bool Holds(uint64_t address) const {
    if (address < located.map_start || address >= end) return false;
    return std::ranges::any_of(headers, [&](const Elf64_Phdr& header) {
      const uint64_t start = located.object->l_addr + header.p_vaddr;
      return header.p_type == PT_LOAD &&
             address >= RoundDown(start, kPageSize) &&
             address < start + header.p_memsz;
    });
  }

  LocatedObject located;
  uint64_t end;
  absl::Span<const Elf64_Phdr> headers;
};

// Written once, by InitializeLocator.
constinit decltype(&_dl_find_object) ask_loader = nullptr;
constinit absl::Span<Extent> permanent_objects;

// The list entries last found, by a hash of the address. They may be stale.
HEAPSIFT_SPARSE constinit std::atomic<const link_map*> hints[256] = {};

// From the program headers, which must be the ones that `object` was made from.
std::optional<Extent> Measure(const link_map* object, uint64_t headers,
                              size_t count, Memory& memory) {
  Extent extent = {{object, UINT64_MAX, 0}, 0, {}};
  bool matches = false;
  Elf64_Phdr header;
  for (size_t i = 0;
       i < count && memory.Read(headers + i * sizeof header, header); ++i) {
    extent.headers = {reinterpret_cast<const Elf64_Phdr*>(headers), i + 1};
    const uint64_t start = object->l_addr + header.p_vaddr;
    if (header.p_type == PT_LOAD) {
      extent.located.map_start =
          std::min(extent.located.map_start, RoundDown(start, kPageSize));
      extent.end = std::max(extent.end, start + header.p_memsz);
    } else if (header.p_type == PT_GNU_EH_FRAME) {
      extent.located.eh_frame_hdr = start;
    } else if (header.p_type == PT_DYNAMIC) {
      matches = start == reinterpret_cast<uint64_t>(object->l_ld);
    }
  }
  return matches ? std::optional(extent) : std::nullopt;
}

std::optional<Extent> MeasureFrom(const link_map* object, uint64_t elf_header) {
  ProbedMemory memory({}, /*in_doubt=*/Readable::kYes);
  Elf64_Ehdr header;
  if (!memory.Read(elf_header, header) ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return std::nullopt;
  }
  return Measure(object, elf_header + header.e_phoff, header.e_phnum, memory);
}

std::optional<Extent> MeasurePermanent(const link_map* object) {
  ProbedMemory memory({}, /*in_doubt=*/Readable::kYes);
  std::optional<Extent> extent = MeasureFrom(object, object->l_addr);
  if (!extent && object == FirstObject()) {
    extent = Measure(object, getauxval(AT_PHDR), getauxval(AT_PHNUM), memory);
  }
  // It is not linked at 0: a prelinked library, or an old kernel's vDSO.
  constexpr uint64_t kLargestObject = 256 << 20;
  const uint64_t top =
      RoundDown(reinterpret_cast<uint64_t>(object->l_ld), kPageSize);
  for (uint64_t down = 0;
       !extent && down < std::min(top, kLargestObject) && !HostHasFilter();
       down += kPageSize) {
    extent = MeasureFrom(object, top - down);
  }
  return extent;
}

const Extent* FindPermanent(uint64_t address) {
  for (const Extent& extent : permanent_objects) {
    if (extent.Holds(address)) return &extent;
  }
  return nullptr;
}

// The public part of an entry of the list, which may have been freed.
struct Entry {
  bool Read(const link_map* at, Memory& memory) {
    const auto word = [&](const auto& field, uint64_t& out) {
      return memory.ReadWord(reinterpret_cast<uint64_t>(&field), out);
    };
    return at != nullptr && word(at->l_addr, bias) && word(at->l_ld, dynamic) &&
           word(at->l_next, next) && word(at->l_prev, previous);
  }
  // Linkers put the dynamic section after the code.
  bool Holds(uint64_t address) const {
    return bias != 0 && bias <= address && address <= dynamic;
  }

  uint64_t bias = 0;
  uint64_t dynamic = 0;
  uint64_t next = 0;
  uint64_t previous = 0;
};

const link_map* AsObject(uint64_t word) {
  return reinterpret_cast<const link_map*>(word);
}

bool IsListedAndHolds(const link_map* object, uint64_t address) {
  ProbedMemory memory;
  Entry entry;
  return entry.Read(object, memory) && entry.Holds(address) &&
         entry.Read(AsObject(entry.previous), memory) &&
         AsObject(entry.next) == object;
}

// Null if no entry holds `address`; nothing if the list changed under us.
std::optional<const link_map*> WalkList(uint64_t address) {
  constexpr int kMostObjects = 1 << 16;
  ProbedMemory memory;
  const link_map* at = LastPermanentObject();
  uint64_t next = LoadWord(reinterpret_cast<uint64_t>(&at->l_next));
  Entry entry;
  for (int i = 0; i < kMostObjects && next != 0; ++i, next = entry.next) {
    if (!entry.Read(AsObject(next), memory) || AsObject(entry.previous) != at)
      break;
    at = AsObject(next);
    if (entry.Holds(address)) return at;
  }
  return next == 0 ? std::optional<const link_map*>(nullptr) : std::nullopt;
}

std::optional<const link_map*> FindInList(uint64_t address) {
  if (LastPermanentObject() == nullptr) return std::nullopt;
  std::atomic<const link_map*>& hint =
      hints[Mix(address >> 16) % std::size(hints)];
  if (const link_map* hinted = hint.load(); IsListedAndHolds(hinted, address))
    return hinted;
  constexpr int kAttempts = 4;
  for (int i = 0; i < kAttempts; ++i) {
    const std::optional<const link_map*> found = WalkList(address);
    if (found && *found != nullptr) hint.store(*found);
    if (found) return found;
  }
  return std::nullopt;
}

bool AskLoader(uint64_t address, LocatedObject& found) {
  dl_find_object answer;
  if (ask_loader(reinterpret_cast<void*>(address), &answer) != 0 ||
      answer.dlfo_link_map == nullptr) {
    return false;
  }
  found = {answer.dlfo_link_map,
           reinterpret_cast<uint64_t>(answer.dlfo_map_start),
           reinterpret_cast<uint64_t>(answer.dlfo_eh_frame)};
  return true;
}

[[gnu::noinline]] bool Search(uint64_t address, LocatedObject& found) {
  if (const Extent* permanent = FindPermanent(address)) {
    found = permanent->located;
    return true;
  }
  const link_map* object = FindInList(address).value_or(nullptr);
  const std::optional<Extent> extent =
      object != nullptr ? MeasureFrom(object, object->l_addr) : std::nullopt;
  if (extent) found = extent->located;
  return extent.has_value();
}

}  // namespace

void InitializeLocator() {
  NotePermanentObjects();
  size_t count = 0;
  for (const link_map* at = FirstObject(); at != nullptr;
       at = NextInSearchOrder(at)) {
    ++count;
  }
  FindDefinition(FirstObject(), "_dl_find_object").BindTo(ask_loader);
  if (ask_loader != nullptr) return;
  auto* extents =
      static_cast<Extent*>(AllocatePermanent(count * sizeof(Extent)));
  size_t known = 0;
  for (const link_map* at = FirstObject(); at != nullptr && extents != nullptr;
       at = NextInSearchOrder(at)) {
    if (const std::optional<Extent> extent = MeasurePermanent(at))
      extents[known++] = *extent;
  }
  permanent_objects = {extents, known};
}

bool LocateObject(uint64_t address, LocatedObject& found) {
  return ask_loader != nullptr ? AskLoader(address, found)
                               : Search(address, found);
}

absl::Span<const Elf64_Phdr> ProgramHeadersOf(const link_map* object) {
  return MeasurePermanent(object).value_or(Extent{}).headers;
}

const link_map* ObjectAt(const void* pointer) {
  const auto address = reinterpret_cast<uint64_t>(pointer);
  if (ask_loader != nullptr) {
    LocatedObject found{};
    return AskLoader(address, found) ? found.object : nullptr;
  }
  const Extent* permanent = FindPermanent(address);
  return permanent != nullptr ? permanent->located.object
                              : FindInList(address).value_or(nullptr);
}

bool IsVacated(const LocatedObject& place) {
  if (ask_loader == nullptr) return FindInList(place.map_start) == nullptr;
  LocatedObject found{};
  return !AskLoader(place.map_start, found) ||
         found.map_start != place.map_start ||
         found.eh_frame_hdr != place.eh_frame_hdr;
}

}  // namespace heapsift
