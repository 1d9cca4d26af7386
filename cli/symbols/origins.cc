#include "cli/symbols/origins.h"

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace heapsift::cli {
namespace {

using Words = std::initializer_list<absl::string_view>;

bool StartsWithAny(absl::string_view text, Words words) {
  return std::ranges::any_of(words, [&](absl::string_view word) {
    return absl::StartsWith(text, word);
  });
}

bool EndsWithAny(absl::string_view text, Words words) {
  return std::ranges::any_of(words, [&](absl::string_view word) {
    return absl::EndsWith(text, word);
  });
}

bool HasAny(absl::string_view text, Words words) {
  return std::ranges::any_of(words, [&](absl::string_view word) {
    return absl::StrContains(text, word);
  });
}

// Such as php, php8.2, php-fpm8.2 and libphp-8.so, but not phpstan.
bool IsReleaseOf(absl::string_view module, absl::string_view program) {
  absl::ConsumePrefix(&module, "lib");
  return absl::ConsumePrefix(&module, program) &&
         (module.empty() || absl::ascii_isdigit(module[0]) ||
          StartsWithAny(module, {".so", "-fpm", "-cgi"}) ||
          (module.size() > 1 && module[0] == '-' &&
           absl::ascii_isdigit(module[1])));
}

// These are often linked into another program, and keep their own prefix.
Runtime RuntimeOfSymbol(absl::string_view function) {
  if (StartsWithAny(function, {"v8::", "node::"})) return Runtime::kNode;
  if (absl::StartsWith(function, "Perl_")) return Runtime::kPerl;
  if (StartsWithAny(function, {"lua_", "lj_"}) ||
      (function.size() > 4 && absl::StartsWith(function, "lua") &&
       absl::ascii_isupper(function[3]) && function[4] == '_'))
    return Runtime::kLua;
  // GCC gives a C function such suffixes when it clones it.
  const bool is_clone =
      HasAny(function, {".part.", ".isra.", ".constprop.", ".cold"});
  return (absl::StartsWith(function, "runtime.") && !is_clone) ||
                 StartsWithAny(function, {"_cgo_", "x_cgo_"}) ||
                 HasAny(function, {"._Cfunc_", "._cgo_"})
             ? Runtime::kGo
             : Runtime::kNone;
}

// What sys.stdlib_module_names has of modules that are written in Python. A
// bundle such as PyInstaller's keeps no directory by which to know them.
constexpr absl::string_view kPythonLibrary =
    " abc aifc annotationlib argparse ast asynchat asyncio asyncore base64 bdb "
    "bisect bz2 cProfile calendar cgi cgitb chunk cmd code codecs codeop "
    "collections colorsys compileall compression concurrent configparser "
    "contextlib contextvars copy copyreg crypt csv ctypes curses dataclasses "
    "datetime dbm decimal difflib dis distutils doctest email encodings "
    "ensurepip enum filecmp fileinput fnmatch fractions ftplib functools "
    "genericpath getopt getpass gettext glob graphlib gzip hashlib heapq hmac "
    "html http imaplib imghdr imp importlib inspect io ipaddress json keyword "
    "linecache locale logging lzma mailbox mailcap mimetypes modulefinder "
    "multiprocessing netrc nntplib ntpath nturl2path numbers opcode operator "
    "optparse os pathlib pdb pickle pickletools pipes pkgutil platform "
    "plistlib poplib posixpath pprint profile pstats pty py_compile pyclbr "
    "pydoc queue quopri random re reprlib rlcompleter runpy sched secrets "
    "selectors shelve shlex shutil signal site smtpd smtplib sndhdr socket "
    "socketserver sqlite3 sre_compile sre_constants sre_parse ssl stat "
    "statistics string stringprep struct subprocess sunau symtable sysconfig "
    "tarfile telnetlib tempfile textwrap threading timeit tkinter token "
    "tokenize tomllib trace traceback tracemalloc tty turtle types typing "
    "unittest urllib uu uuid venv warnings wave weakref webbrowser wsgiref "
    "xdrlib xml xmlrpc zipapp zipfile zipimport zoneinfo ";

// A file of a bundle has a path that starts with its top-level module.
bool IsBundled(absl::string_view file) {
  return absl::EndsWith(file, ".py") && !StartsWithAny(file, {"/", "."});
}

bool IsPythonLibrary(absl::string_view file) {
  if (!IsBundled(file))
    return HasAny(file, {"/lib/python3", "/lib64/python3"}) ||
           absl::StartsWith(file, "<frozen ");
  const absl::string_view top = file.substr(0, file.find_first_of("/."));
  return absl::StrContains(kPythonLibrary, absl::StrCat(" ", top, " ")) ||
         StartsWithAny(top, {"_", "PyInstaller", "pyimod", "pyi_rth"});
}

// Such as rack-3.0.8 in .../gems/rack-3.0.8/lib/rack.rb, or what Bundler has
// checked out. A project's own folder of gems has no versions in it.
absl::string_view GemOf(absl::string_view file) {
  constexpr absl::string_view kGems = "/gems/";
  const size_t at = file.rfind(kGems);
  if (at == absl::string_view::npos) return "";
  absl::string_view gem = file.substr(at + kGems.size());
  gem = gem.substr(0, gem.find('/'));
  const auto starts_version = [](char dash, char digit) {
    return dash == '-' && absl::ascii_isdigit(digit);
  };
  return absl::EndsWith(file.substr(0, at), "/bundler") ||
                 std::ranges::adjacent_find(gem, starts_version) != gem.end()
             ? gem
             : "";
}

Origin OriginOfRuby(absl::string_view file) {
  if (absl::StartsWith(file, "<internal:") ||
      HasAny(file, {"_ruby/rubygems/", "_ruby/rubygems.rb"}))
    return Origin::kStandardLibrary;
  if (!PackageOf(file).empty()) return Origin::kApplication;
  if (HasAny(file, {"/lib/ruby/3.", "/lib/ruby/4.", "/lib64/ruby/",
                    "/share/ruby/", "/share/rubygems/"}))
    return Origin::kStandardLibrary;
  // As (eval) and (erb) are.
  return file.empty() || file.front() == '(' ? Origin::kGenerated
                                             : Origin::kProgram;
}

Origin OriginOfScript(const Call& call) {
  if (call.language == Language::kRuby) return OriginOfRuby(call.file);
  if (call.language == Language::kJava) {
    return StartsWithAny(call.function, {"java.", "javax.", "jdk.", "sun."})
               ? Origin::kStandardLibrary
               : Origin::kProgram;
  }
  if (!PackageOf(call.file).empty()) return Origin::kApplication;
  if (IsPythonLibrary(call.file) || absl::StartsWith(call.file, "node:"))
    return Origin::kStandardLibrary;
  return call.file.empty() || call.file.front() == '<' ? Origin::kGenerated
                                                       : Origin::kProgram;
}

// Such as alloc::vec::Vec::push and <u64 as core::clone::Clone>::clone, but not
// <app::Row as core::clone::Clone>::clone.
bool IsRustLibrary(absl::string_view function, absl::string_view file) {
  if (const size_t trait = function.find(" as ");
      absl::StartsWith(function, "<") && trait < function.find("::"))
    function.remove_prefix(trait + 4);
  function.remove_prefix(
      std::min(function.find_first_not_of("<&"), function.size()));
  return StartsWithAny(
             function,
             {"alloc::", "core::", "std::", "hashbrown::", "__rust"}) ||
         HasAny(file, {"/library/alloc/src/", "/library/core/src/",
                       "/library/std/src/"});
}

// Its import path names no host, and is where its file lies below src/.
bool IsGoLibrary(absl::string_view function, absl::string_view file) {
  const absl::string_view path = function.substr(0, function.find('.'));
  return path != "main" &&
         absl::StrContains(file, absl::StrCat("/src/", path, "/"));
}

bool IsNativeLibrary(const Call& call) {
  if (IsNativeRuntime(call.runtime) || call.runtime == Runtime::kGo)
    return true;
  if (call.language == Language::kRust)
    return IsRustLibrary(call.function, call.file);
  if (call.language == Language::kGo)
    return IsGoLibrary(call.function, call.file);
  // A class's own operator new is known by the same keyword.
  return absl::StartsWith(call.module, "libglib-2") ||
         call.function == "_start" ||
         StartsWithAny(call.function,
                       {"std::", "_ZNSt", "_ZNKSt", "_ZSt",
                        "__gnu_cxx::", "absl::", "boost::", "operator new",
                        "__rust_", "__rdl_", "__rg_"}) ||
         absl::StrContains(call.function, "::operator new") ||
         HasAny(call.file, {"/include/c++/", "/usr/include/x86_64-",
                            "/usr/include/aarch64-"});
}

Language LanguageOf(NameSource source, RuntimeId runtime, const Call& call) {
  switch (source) {
    case NameSource::kMark:
      return Language::kNone;
    case NameSource::kRustSymbol:
      return Language::kRust;
    case NameSource::kInterpreter:
      // A copy that pprof has made of a profile has lost the ids.
      return absl::EndsWith(call.file, ".rb") ? Language::kRuby
                                              : kLanguagesRead[runtime];
    case NameSource::kPerfMap:
      // perf_map.cc leaves V8's functions with a file, and Java's methods bare.
      if (!call.file.empty()) return Language::kJavaScript;
      return absl::StrContains(call.function, '.') &&
                     call.function.find_first_of(" :") ==
                         absl::string_view::npos
                 ? Language::kJava
                 : Language::kUnknownJit;
    case NameSource::kSymbol:
      break;
  }
  if (absl::EndsWith(call.file, ".rs")) return Language::kRust;
  if (absl::EndsWith(call.file, ".go")) return Language::kGo;
  // As other tools' profiles have them.
  if (absl::EndsWith(call.file, ".py")) return Language::kPython;
  if (absl::EndsWith(call.file, ".rb")) return Language::kRuby;
  if (EndsWithAny(call.file, {".java", ".kt", ".scala"}))
    return Language::kJava;
  return EndsWithAny(call.file, {".js", ".mjs", ".ts"}) ? Language::kJavaScript
                                                        : Language::kNative;
}

}  // namespace

Runtime RuntimeOfModule(absl::string_view module) {
  if (StartsWithAny(module, {"libc.so", "libc-2.", "libpthread", "libdl.so",
                             "libdl-2.", "libnss_", "libresolv", "ld-musl"}))
    return Runtime::kLibc;
  if (StartsWithAny(module, {"ld-linux", "ld-2."})) return Runtime::kLoader;
  if (StartsWithAny(module, {"libstdc++", "libc++", "libgcc_s"}))
    return Runtime::kCxx;
  constexpr std::pair<const char*, Runtime> kInterpreters[] = {
      {"python", Runtime::kPython}, {"jvm", Runtime::kJvm},
      {"node", Runtime::kNode},     {"perl", Runtime::kPerl},
      {"php", Runtime::kPhp},       {"lua", Runtime::kLua},
      {"luajit", Runtime::kLua},    {"ruby", Runtime::kRuby}};
  for (const auto& [program, runtime] : kInterpreters) {
    if (IsReleaseOf(module, program)) return runtime;
  }
  return Runtime::kNone;
}

absl::string_view PackageOf(absl::string_view file) {
  for (const absl::string_view place :
       {"/site-packages/", "/dist-packages/", "/node_modules/", "/vendor_ruby/",
        "/site_ruby/"}) {
    if (const size_t at = file.rfind(place); at != absl::string_view::npos) {
      file.remove_prefix(at + place.size());
      return file.substr(0, file.find('/'));
    }
  }
  if (const absl::string_view gem = GemOf(file);
      !gem.empty() && !EndsWithAny(file, {".py", ".js", ".mjs", ".ts"}))
    return gem;
  const size_t slash = file.find('/');
  return IsBundled(file) && slash != absl::string_view::npos &&
                 !IsPythonLibrary(file)
             ? file.substr(0, slash)
             : "";
}

void Classify(NameSource source, RuntimeId runtime, Call& call) {
  call.language = LanguageOf(source, runtime, call);
  if (call.is_script()) {
    call.origin = OriginOfScript(call);
    return;
  }
  call.runtime = RuntimeOfModule(call.module);
  if (call.runtime == Runtime::kNone)
    call.runtime = RuntimeOfSymbol(call.function);
  call.interrupts_script = call.runtime == Runtime::kRuby &&
                           call.function == "rb_postponed_job_flush";
  call.origin =
      IsNativeLibrary(call) ? Origin::kStandardLibrary : Origin::kProgram;
}

}  // namespace heapsift::cli
