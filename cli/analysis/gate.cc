#include "cli/analysis/gate.h"

#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "cli/analysis/explanation.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMostCulprits = 10;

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
bool IsInFilebuf(absl::string_view function) {
  return absl::StrContains(function, "_filebuf<");
}

bool IsHandedOutByLibc(std::span<const Call* const> in_libc) {
  // What libc copies for itself, it asks for from deeper down.
  const size_t below = in_libc.size() - 1;
  const absl::string_view called = in_libc.back()->signature;
  return std::ranges::any_of(kGivers, [&](const Giver& giver) {
    return below <= giver.most_frames_below &&
           absl::StrContains(called, giver.part_of_name);
  });
}

// Such as the buffer of stdout, as against what the C and C++ libraries hand to
// the program. `stack` has no inlined calls.
bool IsKeptByRuntime(std::span<const Call* const> stack) {
  // Rust's runtime keeps a table of threads for its handler of stack overflows.
  if (std::ranges::any_of(stack, [](const Call* frame) {
        return absl::StrContains(frame->signature, "unix::stack_overflow::");
      })) {
    return true;
  }
  size_t in_libc = 0;
  for (size_t i = 0; i < stack.size(); ++i) {
    const Call& frame = *stack[i];
    // By name, since libstdc++ may be linked into the program.
    if (frame.runtime == Runtime::kLoader ||
        std::ranges::any_of(kCxxKeepers, [&](const char* name) {
          return absl::StrContains(frame.signature, name);
        })) {
      return true;
    }
    if (in_libc == i && frame.runtime == Runtime::kLibc) {
      ++in_libc;
    } else if (frame.runtime != Runtime::kCxx &&
               !IsInFilebuf(frame.signature)) {
      break;
    }
  }
  return in_libc != 0 && !IsHandedOutByLibc(stack.first(in_libc));
}

}  // namespace

std::optional<Violation> ApplyRule(const Capture& capture,
                                   const GateRule& rule) {
  const std::vector<bool> suppressed =
      rule.suppresses ? rule.suppresses(capture.stacks) : std::vector<bool>();
  const auto is_excused = [&](const Site& site) {
    if (rule.suppresses && suppressed[site.stack]) return true;
    Calls calls = capture.stacks.CallsOf(site.stack);
    std::erase_if(calls, [](const Call* call) { return call->is_inlined; });
    return !rule.is_peak && IsKeptByRuntime(calls);
  };
  const Explanation counted(capture,
                            {.without_inherited = true, .excuses = is_excused});
  Violation violation = {rule.is_peak,       capture.root().program,
                         capture.root().pid, counted.RequestedIn(kMallocInUse),
                         rule.limit,         {}};
  if (violation.bytes <= static_cast<double>(rule.limit)) return std::nullopt;
  for (const Finding& finding : counted.findings) {
    if (finding.requested == 0) continue;
    if (violation.sites.size() == kMostCulprits) {
      ++violation.more_sites;
      continue;
    }
    violation.sites.push_back({finding.requested, finding.count, {}});
    for (const Call* call : counted.CallsOf(finding)) {
      violation.sites.back().stack.push_back(
          {std::string(call->function), std::string(call->file),
           std::string(call->module), call->line});
    }
  }
  return violation;
}

}  // namespace heapsift::cli
