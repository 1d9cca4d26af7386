#include "base/launcher.h"

#include <optional>
#include <string_view>

#include "base/arch.h"
#include "base/file.h"
#include "base/parse.h"

namespace heapsift {
namespace {

constinit bool may_be_filtered = false;
constinit bool under_valgrind = false;

struct Seccomp {
  bool operator==(const Seccomp&) const = default;

  uint64_t mode = 0;
  uint64_t filters = 0;  // Linux counts them from 5.9.
  uint64_t no_new_privileges = 0;
};

std::optional<Seccomp> ReadSeccomp(const char* status_file) {
  Seccomp seccomp;
  const bool is_readable = ForEachLine(status_file, [&](std::string_view line) {
    const std::string_view key = TakeUntil(line, ':');
    const auto number = [&] { return ParseCount(line).value_or(0); };
    if (key == "NoNewPrivs") seccomp.no_new_privileges = number();
    if (key == "Seccomp") seccomp.mode = number();
    if (key == "Seccomp_filters") seccomp.filters = number();
    return key != "Seccomp_filters";
  });
  return is_readable ? std::optional(seccomp) : std::nullopt;
}

// A container's runtime puts one filter around a whole system, from its init
// down. That one serves any program, and refuses with an error. A jail, whose
// first process may be the service itself, also takes privileges away.
bool IsContainersFilter(const Seccomp& own) {
  return own.no_new_privileges == 0 && own == ReadSeccomp("/proc/1/status");
}

}  // namespace

void InspectLauncher() {
  const std::optional<Seccomp> own = ReadSeccomp("/proc/self/status");
  may_be_filtered = !own || (own->mode != 0 && !IsContainersFilter(*own));
  if (may_be_filtered) StatAsTheLoaderDoes();
  constexpr uint64_t kAreYouThere = 0x1001;
  under_valgrind = AskValgrind(kAreYouThere) != 0;
}

bool MayBeUnderLaunchersFilter() { return may_be_filtered; }

bool RunsUnderValgrind() { return under_valgrind; }

}  // namespace heapsift
