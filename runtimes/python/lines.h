// Decodes the three formats of CPython's line tables.

#ifndef HEAPSIFT_RUNTIMES_PYTHON_LINES_H_
#define HEAPSIFT_RUNTIMES_PYTHON_LINES_H_

#include <cstdint>
#include <span>

namespace heapsift {

// The line of the instruction at `offset` bytes; 0 if it has none.
uint32_t PythonLineAt(int minor, std::span<const uint8_t> table,
                      uint32_t first_line, int64_t offset);

}  // namespace heapsift

#endif  // HEAPSIFT_RUNTIMES_PYTHON_LINES_H_
