// What all versions of the ledger format share. None of it can change.
//
// A ledger is a header followed by records. Integers are little-endian. A
// reader trusts no value, and refuses a version newer than it knows. Since it
// may race with the writer, it reads each record until two readings agree. A
// process that is killed in mid-update leaves figures that are off by at most
// one sample for each thread.
//
// Release 0.1.0 wrote version 1, and later ones write version 2.

#ifndef HEAPSIFT_PROFILER_FORMAT_COMMON_H_
#define HEAPSIFT_PROFILER_FORMAT_COMMON_H_

#include <cstddef>
#include <cstdint>

namespace heapsift {

inline constexpr uint64_t kLedgerMagic = 0x7466697370616568;  // "heapsift"
inline constexpr size_t kWordSize = sizeof(uint64_t);
inline constexpr size_t kMaxRecordSize = 16 << 10;

// An offset from the start of the header, in words. 0 refers to nothing.
using Ref = uint32_t;

// How every header begins, so that an old reader can refuse a new ledger by its
// version.
struct Preamble {
  uint64_t magic;
  uint32_t version;
  uint32_t size;           // Of the whole header; the first record follows.
  uint64_t end;            // Of the last record, in bytes.
  uint64_t control;        // Written by `heapsift set`.
  uint64_t missing_bytes;  // Of records that the ledger has had no room for.
  uint64_t ending;         // An Ending.
};

// How the process left its ledger. Append only.
enum class Ending : uint8_t {
  kUnknown,        // It still runs, or it crashed or was killed.
  kDiscarded,      // It ended cleanly, and left nothing to ask about.
  kImmediateExit,  // By _exit or quick_exit, which run no exit handlers.
  kExec,
  kExitWithoutProfile,  // It was to write one, and could not.
  kExit,
  // It still runs, or it has ended in any way: it is a program whose exit we
  // cannot see, such as one that makes the system call itself.
  kUntold,
  // It sent itself SIGTERM or SIGINT, as many do once they have cleaned up.
  kOwnSignal,
};

// What samples stand for, in fixed point, so that removing a sample takes away
// exactly what it added.
struct Weight {
  static constexpr uint64_t kOne = 1 << 12;

  uint64_t objects;
  uint64_t bytes;
};

// Of a total, which a free that overtakes its allocation can take below zero.
constexpr uint64_t WholeBytes(uint64_t fixed_point) {
  return static_cast<int64_t>(fixed_point) > 0 ? fixed_point / Weight::kOne : 0;
}

struct CodeSegment {
  uint64_t start;
  uint64_t limit;
  uint64_t file_offset;
};

// A size class holds the sizes up to 2^class. This one mixes all sizes.
inline constexpr uint32_t kAnySizeClass = 64;

// Birth times count these on the monotonic clock, and wrap after 13 years.
inline constexpr int64_t kNanosPerTick = 100'000'000;

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_FORMAT_COMMON_H_
