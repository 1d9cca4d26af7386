#include "cli/symbols/demangle.h"

// Or libiberty would declare it again, differently.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <cstddef>
#include <stdexcept>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

namespace heapsift::cli {
namespace {

// The length of the operator name that starts `text`, or 0. Its brackets and
// spaces are part of the name, not punctuation.
size_t OperatorLength(absl::string_view text) {
  absl::string_view rest = text;
  if (!absl::ConsumePrefix(&rest, "operator") || rest.empty()) return 0;
  const size_t keyword = text.size() - rest.size();
  if (absl::StartsWith(rest, "()")) return keyword + 2;
  const size_t name = rest.front() == ' '
                          ? rest.find_first_of("(<")
                          : rest.find_first_not_of("+-*/%^&|~!=<>,[]");
  if (name == 0 || name == absl::string_view::npos) return 0;
  // "operator<< <char>" has a space before its template arguments.
  return keyword + name + (rest[name] == ' ' ? 1 : 0);
}

std::string StripSignature(const std::string& signature) {
  absl::string_view rest = signature;
  rest = rest.substr(0, rest.find(" [clone "));
  std::string name;
  int depth = 0;
  while (!rest.empty()) {
    if (const size_t length = OperatorLength(rest); length > 0) {
      if (depth == 0) {
        absl::StrAppend(&name, absl::StripSuffix(rest.substr(0, length), " "));
      }
      rest.remove_prefix(length);
      continue;
    }
    const char next = rest.front();
    rest.remove_prefix(1);
    if (next == '<' || next == '(') {
      ++depth;
    } else if (next == '>' || next == ')') {
      --depth;
      for (const char* qualifier : {" const", " volatile", " &&", " &"}) {
        absl::ConsumePrefix(&rest, qualifier);
      }
    } else if (depth == 0 && next == ' ') {
      name.clear();  // That was the return type.
    } else if (depth == 0) {
      name += next;
    }
  }
  return depth == 0 && !name.empty() ? name : signature;
}

using Demangler = int (*)(const char*, int, demangle_callbackref, void*);

// Empty if it fails. Back references let a short symbol stand for gigabytes,
// and these demanglers own no memory, so an exception can end them.
std::string DemangleWith(Demangler demangler, const std::string& symbol,
                         int options) {
  // Each level of nested containers doubles a real name.
  constexpr size_t kMostExpansion = 512;
  struct Output {
    std::string text;
    size_t most;
  } output = {"", kMostExpansion * symbol.size()};
  const auto append = [](const char* text, size_t size, void* opaque) {
    Output& out = *static_cast<Output*>(opaque);
    if (out.text.append(text, size).size() > out.most)
      throw std::length_error("symbol");
  };
  try {
    return demangler(symbol.c_str(), options, append, &output) != 0
               ? output.text
               : "";
  } catch (const std::length_error&) {
    return "";
  }
}

std::string Tidy(const std::string& name) {
  return absl::StrReplaceAll(
      name, {{"(anonymous namespace)::", ""}, {"[abi:cxx11]", ""}});
}

}  // namespace

std::string DemangleType(const std::string& name) {
  return Tidy(DemangleWith(cplus_demangle_v3_callback, name, DMGL_TYPES));
}

std::string RustName(const std::string& symbol) {
  return DemangleWith(rust_demangle_callback, symbol, 0);
}

Demangled Demangle(const std::string& symbol) {
  if (const std::string name = RustName(symbol); !name.empty())
    return {name, name, name, "", true};
  const auto demangle = [&](int options) {
    return DemangleWith(cplus_demangle_v3_callback, symbol, options);
  };
  const std::string name =
      symbol.starts_with("_Z") ? demangle(DMGL_NO_OPTS) : "";
  if (name.empty()) return {symbol, symbol, symbol};
  std::string signature = demangle(DMGL_PARAMS);
  if (signature.empty()) signature = name;
  const size_t clone = std::min(signature.find(" [clone "), signature.size());
  return {StripSignature(Tidy(signature)), Tidy(name),
          signature.substr(0, clone), signature.substr(clone)};
}

}  // namespace heapsift::cli
