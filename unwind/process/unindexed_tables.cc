#include "unwind/process/unindexed_tables.h"

#include <elf.h>

#include <algorithm>

#include "base/align.h"

namespace heapsift {
namespace {

// A CIE as compilers write it, and then an FDE that points back to it.
bool StartsSection(uint64_t address, Memory& memory) {
  struct {
    uint32_t length;
    uint32_t id;
    uint8_t version;
    char augmentation[3];
  } cie{};
  struct {
    uint32_t length;
    uint32_t cie_distance;
  } fde{};
  constexpr uint32_t kLongestCie = 64;
  return memory.Read(address, cie) && cie.id == 0 && cie.version == 1 &&
         cie.augmentation[0] == 'z' && cie.length <= kLongestCie &&
         memory.Read(address + sizeof cie.length + cie.length, fde) &&
         fde.cie_distance == sizeof cie.length + cie.length + sizeof fde.length;
}

}  // namespace

uint64_t FindEhFrame(const ModuleImage& image, Memory& memory) {
  // This runs inside malloc, and reads every page that it passes.
  constexpr uint64_t kMostBytes = 16 << 20;
  uint64_t left = kMostBytes;
  // It is in the last read-only segment, with the code or after it.
  const auto segments = image.loaded();
  const auto last =
      std::find_if(segments.rbegin(), segments.rend(),
                   [](const ModuleImage::Segment& segment) {
                     return (segment.flags & (PF_R | PF_W)) == PF_R;
                   });
  if (last == segments.rend()) return 0;
  for (uint64_t at = RoundUp(last->range.begin, 4);
       at < last->range.end && left != 0; at += 4, left -= 4) {
    if (!memory.CanRead(at, 4)) break;
    if (StartsSection(at, memory)) return at;
  }
  return 0;
}

}  // namespace heapsift
