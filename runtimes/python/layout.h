// Where each version of CPython keeps what names a frame. The offsets are those
// of its own headers, for 64-bit builds that have the GIL.

#ifndef HEAPSIFT_RUNTIMES_PYTHON_LAYOUT_H_
#define HEAPSIFT_RUNTIMES_PYTHON_LAYOUT_H_

#include <cstdint>

namespace heapsift {

struct PythonLayout {
  uint8_t minor;
  // In a thread state: its top frame, or in 3.11 and 3.12 its cframe.
  uint8_t top;
  uint8_t thread_id;

  // In a frame. The last is 0 before 3.11.
  uint8_t previous;
  uint8_t code;
  uint8_t instruction;
  uint8_t owner;

  // In a code object. The last two are 0 before 3.11.
  uint8_t first_line;
  uint8_t file;
  uint8_t name;
  uint8_t line_table;
  uint8_t first_traceable;
  uint8_t bytecode;

  // The length of a compact string's header, if it is ASCII and if not.
  uint8_t ascii_header;
  uint8_t wide_header;
};

inline constexpr PythonLayout kPythonLayouts[] = {
    {9, 24, 176, 24, 32, 104, 0, 40, 104, 112, 120, 0, 0, 48, 72},
    {10, 24, 176, 24, 32, 96, 0, 40, 104, 112, 120, 0, 0, 48, 72},
    {11, 56, 152, 48, 32, 56, 69, 72, 112, 128, 136, 168, 184, 48, 72},
    {12, 56, 136, 8, 0, 56, 70, 68, 112, 128, 136, 176, 192, 40, 56},
    {13, 72, 152, 8, 0, 56, 70, 68, 112, 128, 136, 184, 200, 40, 56},
    {14, 72, 152, 8, 0, 56, 74, 68, 112, 128, 136, 192, 208, 40, 56},
    {15, 72, 176, 8, 0, 56, 74, 68, 112, 128, 136, 192, 208, 40, 56},
};

struct PythonArenaShape {
  uint8_t first_minor;
  uint64_t size;
  uint64_t pool_size;
};

// The last is that of a build for huge pages.
inline constexpr PythonArenaShape kPythonArenaShapes[] = {
    {0, 256 << 10, 4 << 10}, {0, 1 << 20, 16 << 10}, {15, 2 << 20, 16 << 10}};

constexpr bool IsSizeOfPythonArena(uint64_t size, uint8_t minor = UINT8_MAX) {
  for (const PythonArenaShape& shape : kPythonArenaShapes) {
    if (shape.size == size) return minor >= shape.first_minor;
  }
  return false;
}

// Null for a version that is not known.
constexpr const PythonLayout* PythonLayoutFor(uint64_t version) {
  for (const PythonLayout& layout : kPythonLayouts) {
    if (version >> 16 == (3U << 8 | layout.minor)) return &layout;
  }
  return nullptr;
}

}  // namespace heapsift

#endif  // HEAPSIFT_RUNTIMES_PYTHON_LAYOUT_H_
