#include "cli/analysis/plumbing.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace heapsift::cli {
namespace {

using Words = std::initializer_list<const char*>;

bool StartsWithAny(const std::string& text, Words words) {
  return std::ranges::any_of(
      words, [&](const char* word) { return text.starts_with(word); });
}

bool EndsWithAny(const std::string& text, Words words) {
  return std::ranges::any_of(
      words, [&](const char* word) { return text.ends_with(word); });
}

bool HasAny(const std::string& text, Words words) {
  return std::ranges::any_of(
      words, [&](const char* word) { return absl::StrContains(text, word); });
}

// Such as zmalloc, ngx_palloc and Arena::Allocate, but not AllocateSession.
bool WrapsAllocator(const std::string& function) {
  const size_t scope = function.rfind("::");
  std::string name = absl::AsciiStrToLower(
      scope == std::string::npos ? function : function.substr(scope + 2));
  name = name.substr(0, name.find('.'));  // As in xmalloc.constprop.0.
  for (const char* suffix : {"_internal", "_usable", "_extended", "_aligned",
                             "aligned", "zero", "_n", "0"}) {
    if (name.ends_with(suffix)) name.resize(name.rfind(suffix));
  }
  return EndsWithAny(name, {"alloc", "memalign", "strdup", "strndup", "memdup",
                            "reallocarray"}) ||
         name == "allocate" || name == "reallocate" ||
         name.starts_with("operator new");
}

}  // namespace

bool IsLibc(const std::string& module) {
  return StartsWithAny(module, {"libc.so", "libc-2.", "libpthread", "libdl.so", "libdl-2.", "libnss_", "libresolv", "ld-musl"});
}

bool IsLoader(const std::string& module) {
  return StartsWithAny(module, {"ld-linux", "ld-2."});
}

bool IsCxxRuntime(const std::string& module) {
  return StartsWithAny(module, {"libstdc++", "libc++", "libgcc_s"});
}

bool IsPlumbing(const std::string& function, const std::string& file,
                const std::string& module) {
  return IsLibc(module) || IsLoader(module) || IsCxxRuntime(module) || module.starts_with("libglib-2") ||
         StartsWithAny(function,
                       {"std::", "__gnu_cxx::", "absl::", "boost::"}) ||
         function == "_start" ||
         HasAny(file, {"/include/c++/", "/usr/include/x86_64-",
                       "/usr/include/aarch64-"}) ||
         WrapsAllocator(function);
}

}  // namespace heapsift::cli
