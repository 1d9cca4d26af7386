// What a site's stack and sizes say of it, in a process that runs Ruby.

#ifndef HEAPSIFT_CLI_ANALYSIS_RUBY_H_
#define HEAPSIFT_CLI_ANALYSIS_RUBY_H_

#include <cstdint>

#include "cli/model/query.h"

namespace heapsift::cli {

enum class RubyMapping : uint8_t {
  kNone,
  kPages,  // They hold its objects, and are written at once.
  // Its tables, the stacks of fibers and a JIT's code are mapped far ahead of
  // their use.
  kReserve,
};

RubyMapping RubyMappingOf(const Stacks& stacks, const Row& row);

// Whether its blocks were allocated under Ruby, but where no frame was read.
bool LacksRubyLine(const Stacks& stacks, const Row& row);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_RUBY_H_
