#include "base/method.h"

#include "base/parse.h"

namespace heapsift {
namespace {

struct NamedMethod {
  std::string_view name;
  Method method;
};

// A method's own name comes first.
constexpr NamedMethod kNames[] = {
    {"cfi", Method::kCfi},
    {"fp", Method::kFp},
    {"libunwind", Method::kLibunwind},
    {"libgcc", Method::kLibgcc},
    {"none", Method::kNone},
    {"generic_fp", Method::kFp},
    {"generic_fp_unsafe", Method::kFp},
    {"x86", Method::kFp},
    // glibc's backtrace() is libgcc's unwinder.
    {"generic", Method::kLibgcc},
    {"null", Method::kNone},
    // gperftools' shadow stack gives complete stacks, and so does cfi.
    {"instrument", Method::kCfi},
};

}  // namespace

std::string_view MethodName(Method method) {
  for (const NamedMethod& named : kNames) {
    if (named.method == method) return named.name;
  }
  return "unknown";
}

std::optional<Method> ParseMethod(std::string_view text) {
  text = TrimValue(text);
  for (const NamedMethod& named : kNames) {
    if (EqualsIgnoringCase(text, named.name)) return named.method;
  }
  return std::nullopt;
}

}  // namespace heapsift
