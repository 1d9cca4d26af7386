// The named stacks that the processes of a capture share.

#ifndef HEAPSIFT_CLI_MODEL_STACKS_H_
#define HEAPSIFT_CLI_MODEL_STACKS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "absl/strings/string_view.h"
#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"
#include "runtimes/table.h"

namespace heapsift::cli {

enum class Language : uint8_t {
  kNative,  // C, C++, and whatever cannot be told from them.
  kRust,
  kGo,
  kPython,
  kRuby,
  kJava,
  kJavaScript,
  kUnknownJit,  // Code that lies in no module, and has no telling name.
  kNone,        // A mark such as [truncated].
};

// Of the frames that the recorder reads.
inline constexpr ByRuntime<Language> kLanguagesRead = {Language::kPython,
                                                       Language::kRuby};

// Whose code it is, from the least to the most likely to be the reader's own.
enum class Origin : uint8_t {
  kStandardLibrary,
  // The next four are told apart only in scripts.
  kGenerated,    // It has no file.
  kLauncher,     // It only starts an installed program.
  kDependency,   // An installed package that serves another.
  kApplication,  // Any other installed package.
  kProgram,
};

// What native code is a part of.
enum class Runtime : uint8_t {
  kNone,
  kLibc,
  kLoader,
  kCxx,
  kGo,
  kPython,
  kRuby,
  kJvm,
  kNode,
  kPerl,
  kPhp,
  kLua,
};

// Whether it is one of the libraries that every C or C++ program has.
constexpr bool IsNativeRuntime(Runtime runtime) {
  return runtime == Runtime::kLibc || runtime == Runtime::kLoader ||
         runtime == Runtime::kCxx;
}

// A named frame, or a call that was inlined into one. Its text is plain.
struct Call {
  // Unlike a JIT's, such a frame is there however the script is compiled.
  bool is_interpreted() const {
    return language == Language::kPython || language == Language::kRuby;
  }
  bool is_script() const {
    return is_interpreted() || language == Language::kJava ||
           language == Language::kJavaScript;
  }
  // A mark or a JIT's address says less than the wrapper that it calls.
  bool CanLeadForWrapper() const {
    return language != Language::kNone && language != Language::kUnknownJit;
  }

  // As short as it can be and still differ from the capture's other functions.
  // "libx.so+0x2a" where there is no name.
  absl::string_view function = {};
  absl::string_view brief = {};      // Without template arguments, even so.
  absl::string_view signature = {};  // With those, and with its parameters.
  absl::string_view clone = {};      // What a compiler's copy adds to that.
  absl::string_view file = {};
  absl::string_view module = {};  // Without its directory.
  absl::string_view module_path = {};
  uint32_t line = 0;
  uint32_t function_id = 0;      // Equal for one function, within a capture.
  uint32_t callers_in_code = 0;  // As far as they could be counted.

  Language language = Language::kNative;
  Origin origin = Origin::kProgram;
  Runtime runtime = Runtime::kNone;
  bool is_named = true;
  bool is_inlined = false;
  bool has_type_of_malloc = false;  // Or that of strdup.
  // It runs the interpreter's own chores, which the script did not ask for.
  bool interrupts_script = false;
  bool is_wrapper = false;  // It allocates on behalf of its callers.
};

// From the leaf.
using Calls = std::vector<const Call*>;

// A site is named after one of its calls of the highest standing. Any script
// stands above the native code that it calls.
int StandingOf(const Call& call);
// The position of the innermost such call. `calls` must not be empty.
size_t FirstOfHighestStanding(std::span<const Call* const> calls);

struct Stacks {
  using Labels = std::map<std::string, std::string>;

  StackEnd EndOf(uint32_t stack) const { return records.stacks[stack].end; }
  // Never empty: a stack with no frame gets a mark that says why.
  Calls CallsOf(uint32_t stack) const;

  // Only its modules, stacks, frames and labels are filled in.
  Snapshot records;
  std::shared_ptr<const FrameNames> names;
  std::map<uint32_t, Labels> label_sets;  // Plain text.

  // Of one ledger: it has no frames, and stands for the sites that that lacks.
  uint32_t stack_of_missing = 0;

  // The rest is left out of a capture that is only to be encoded.
  std::vector<std::vector<Call>> calls;  // By position in `names`.
  std::vector<Call> marks;               // By StackEnd.
  std::unordered_set<std::string> text;  // What the calls point into.
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_MODEL_STACKS_H_
