// The table of runtimes. Outside a runtime's own folder, the library knows it
// only as a row.
//
// To add one, give it a folder with a description and a driver, and a row here
// and in drivers.cc. The two are apart because the command shares this one.

#ifndef HEAPSIFT_RUNTIMES_TABLE_H_
#define HEAPSIFT_RUNTIMES_TABLE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtimes/description.h"
#include "runtimes/python/description.h"
#include "runtimes/ruby/description.h"

namespace heapsift {

// Stored in ledgers and profiles: append only.
enum RuntimeId : uint8_t { kPythonId, kRubyId };

inline constexpr std::array kRuntimeIds = {kPythonId, kRubyId};
inline constexpr size_t kRuntimeCount = kRuntimeIds.size();

template <typename T>
using ByRuntime = std::array<T, kRuntimeCount>;

inline constexpr ByRuntime<RuntimeDescription> kRuntimes = {kPythonDescription,
                                                            kRubyDescription};

// For an id from a file. Those from before there was a table have 0.
constexpr RuntimeId StoredRuntimeId(uint64_t stored) {
  return kRuntimeIds[stored < kRuntimeCount ? stored : 0];
}

}  // namespace heapsift

#endif  // HEAPSIFT_RUNTIMES_TABLE_H_
