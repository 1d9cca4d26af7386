// Where each version of CRuby keeps what names a frame, in a 64-bit build. Its
// vm_core.h and rstring.h have these. What all versions share is in frames.cc.

#ifndef HEAPSIFT_RUNTIMES_RUBY_LAYOUT_H_
#define HEAPSIFT_RUNTIMES_RUBY_LAYOUT_H_

#include <cstdint>

#include "runtimes/description.h"

namespace heapsift {

struct RubyLayout {
  uint64_t version;
  uint8_t control_frame_size;
  uint8_t line_table;  // insns_info, in the body of an instruction sequence.
  // Otherwise a short string has a word for it, before its text.
  bool has_length_in_flags;
  // Whether a mutex lies before the word that says who holds a Ractor's lock.
  bool has_mutex_before_owner;
  // Whether an instruction that cannot call Ruby advances the pc only after it
  // has run. All others do so before.
  bool leaf_keeps_pc;
};

inline constexpr RubyLayout kRubyLayouts[] = {
    {RuntimeVersion(3, 1), 64, 120, true, false, true},
    {RuntimeVersion(3, 2), 64, 112, false, false, true},
    {RuntimeVersion(3, 3), 56, 112, false, true, false},
    {RuntimeVersion(3, 4), 56, 112, false, true, false},
    {RuntimeVersion(4, 0), 56, 112, false, true, false},
};

// The pages that hold its objects: in 3.1, and since.
inline constexpr uint64_t kSmallRubyPage = 16 << 10;
inline constexpr uint64_t kLargeRubyPage = 64 << 10;

// It maps twice the size, and trims that to align it.
constexpr bool IsMappingOfRubyPage(uint64_t size) {
  return size == 2 * kSmallRubyPage || size == 2 * kLargeRubyPage;
}

// Null for a version that is not known.
constexpr const RubyLayout* RubyLayoutFor(uint64_t version) {
  for (const RubyLayout& layout : kRubyLayouts) {
    if (layout.version == version) return &layout;
  }
  return nullptr;
}

}  // namespace heapsift

#endif  // HEAPSIFT_RUNTIMES_RUBY_LAYOUT_H_
