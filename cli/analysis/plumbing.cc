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

// Such as alloc::vec::Vec::push and <u64 as core::clone::Clone>::clone, but not
// <app::Row as core::clone::Clone>::clone.
bool IsInRustLibrary(std::string function, const std::string& file) {
  if (const size_t trait = function.find(" as ");
      function.starts_with('<') && trait < function.find("::"))
    function.erase(0, trait + 4);
  function.erase(0, function.find_first_not_of("<&"));
  return StartsWithAny(function, {"alloc::", "core::", "std::", "hashbrown::",
                                  "__rust", "__rdl_", "__rg_"}) ||
         HasAny(file, {"/library/alloc/src/", "/library/core/src/",
                       "/library/std/src/"});
}

Standing StandingOfScript(const std::string& file) {
  if (HasAny(file, {"/site-packages/", "/dist-packages/", "/node_modules/"}))
    return Standing::kPackage;
  return HasAny(file, {"/lib/python3", "/lib64/python3"}) ||
                 StartsWithAny(file, {"<frozen ", "node:"})
             ? Standing::kRuntimeLibrary
             : Standing::kOwnScript;
}

}  // namespace

bool IsInterpreter(const std::string& module) {
  return StartsWithAny(module,
                       {"python3", "libpython", "libjvm.so", "libnode"}) ||
         module == "node" || module == "python";
}

bool IsPythonFile(const std::string& file) {
  return file.ends_with(".py") || file.starts_with('<');
}

Standing StandingOf(const std::string& function, const std::string& file,
                    const std::string& module) {
  if (module.empty() && !file.empty()) return StandingOfScript(file);
  const bool is_java_method = module.empty() &&
                              absl::StrContains(function, '.') &&
                              function.find_first_of(" :") == std::string::npos;
  if (!is_java_method)
    return IsPlumbing(function, file, module) ? Standing::kPlumbing
                                              : Standing::kNative;
  return StartsWithAny(function, {"java.", "javax.", "jdk.", "sun."})
             ? Standing::kRuntimeLibrary
             : Standing::kOwnScript;
}

bool IsLibc(const std::string& module) {
  return StartsWithAny(module, {"libc.so", "libc-2.", "libpthread", "libdl.so",
                                "libdl-2.", "libnss_", "libresolv", "ld-musl"});
}

bool IsLoader(const std::string& module) {
  return StartsWithAny(module, {"ld-linux", "ld-2."});
}

bool IsCxxRuntime(const std::string& module) {
  return StartsWithAny(module, {"libstdc++", "libc++", "libgcc_s"});
}

bool IsPlumbing(const std::string& function, const std::string& file,
                const std::string& module) {
  return IsLibc(module) || IsLoader(module) || IsCxxRuntime(module) ||
         module.starts_with("libglib-2") ||
         StartsWithAny(function,
                       {"std::", "__gnu_cxx::", "absl::", "boost::"}) ||
         function == "_start" || IsInRustLibrary(function, file) ||
         StartsWithAny(function, {"runtime.", "_cgo_"}) ||
         HasAny(function, {"._Cfunc_", "._cgo_"}) ||
         HasAny(file, {"/include/c++/", "/usr/include/x86_64-",
                       "/usr/include/aarch64-"}) ||
         WrapsAllocator(function);
}

}  // namespace heapsift::cli
