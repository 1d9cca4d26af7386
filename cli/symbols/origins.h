// Decides the language and the origin of a call from the call alone: by its
// module, the mangling of its symbol, its file, or a namespace that its
// language reserves. A word in a name is no evidence.

#ifndef HEAPSIFT_CLI_SYMBOLS_ORIGINS_H_
#define HEAPSIFT_CLI_SYMBOLS_ORIGINS_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "cli/model/stacks.h"

namespace heapsift::cli {

// `module` is a file's name, without its directory.
Runtime RuntimeOfModule(absl::string_view module);

// How a frame came by its name.
enum class NameSource : uint8_t {
  kSymbol,
  kRustSymbol,
  kInterpreter,  // The recorder read it from a runtime.
  kPerfMap,      // Or it has none, and lies in no module.
  kMark,
};

// Sets the language, origin and runtime of a call that has its text. Every
// installed package is an application, until roles.h says otherwise.
// `runtime` is for kInterpreter.
void Classify(NameSource source, RuntimeId runtime, Call& call);

// The installed package that a script's file is part of; empty if none.
absl::string_view PackageOf(absl::string_view file);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYMBOLS_ORIGINS_H_
