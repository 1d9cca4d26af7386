#include "cli/commands/run/kept_blocks.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "absl/strings/match.h"
#include "cli/analysis/plumbing.h"

namespace heapsift::cli {
namespace {

// libc keeps most of what it allocates, so its exceptions are listed. Such a
// function may also start a cache, but does that in a deeper call.
struct Giver {
  const char* part_of_name;
  size_t most_frames_below;
};
constexpr auto kGivers = std::to_array<Giver>({
    {"strdup", 0},
    {"strndup", 0},
    {"wcsdup", 0},
    {"reallocarray", 0},
    {"asprintf", 1},
    {"getdelim", 0},
    {"getline", 0},
    {"realpath", 1},
    {"canonicalize_file_name", 1},
    {"getcwd", 1},
    {"get_current_dir_name", 1},
    {"tempnam", 1},
    {"backtrace_symbols", 0},
    {"memstream", 1},
    {"opendir", 1},
    {"scandir", 2},
    {"getaddrinfo", 0},
    {"getifaddrs", 3},
    {"tsearch", 0},
    {"hcreate", 1},
    {"obstack", 1},
    {"glob", 1},
    {"newlocale", 0},
    {"duplocale", 0},
    {"regcomp", 1},
    {"fclose", 1},
    {"scanf", 2},
    {"fopen", 1},
    {"fdopen", 1},
});

// libstdc++ mostly allocates for its caller, in strings and streams.
constexpr std::array kCxxKeepers = {
    "eh_alloc",           "__cxa_thread_atexit", "__cxa_get_globals",
    "sync_with_stdio",    "ios_base::Init",      "std::locale::locale",
    "std::locale::_Impl", "std::__use_cache",    "std::num_put",
    "std::num_get",       "punct_cache",         "ios_base::_M_grow_words"};

// The way from sync_with_stdio to its buffers, where libstdc++ is linked in.
bool IsInFilebuf(const std::string& function) {
  return absl::StrContains(function, "_filebuf<");
}

bool IsHandedOutByLibc(std::span<const NamedFrame* const> in_libc) {
  // What libc copies for itself, it asks for from deeper down.
  const size_t below = in_libc.size() - 1;
  const std::string& called = in_libc.back()->function;
  return std::ranges::any_of(kGivers, [&](const Giver& giver) {
    return below <= giver.most_frames_below &&
           absl::StrContains(called, giver.part_of_name);
  });
}

}  // namespace

bool IsKeptByRuntime(std::span<const NamedFrame* const> stack) {
  // Rust's runtime keeps a table of threads for its handler of stack overflows.
  if (std::ranges::any_of(stack, [](const NamedFrame* frame) {
        return absl::StrContains(frame->function, "unix::stack_overflow::");
      })) {
    return true;
  }
  size_t in_libc = 0;
  for (size_t i = 0; i < stack.size(); ++i) {
    const NamedFrame& frame = *stack[i];
    // By name, since libstdc++ may be linked into the program.
    if (IsLoader(frame.module) ||
        std::ranges::any_of(kCxxKeepers, [&](const char* name) {
          return absl::StrContains(frame.function, name);
        })) {
      return true;
    }
    if (in_libc == i && IsLibc(frame.module)) {
      ++in_libc;
    } else if (!IsCxxRuntime(frame.module) && !IsInFilebuf(frame.function)) {
      break;
    }
  }
  return in_libc != 0 && !IsHandedOutByLibc(stack.first(in_libc));
}

}  // namespace heapsift::cli
