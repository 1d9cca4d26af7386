// The names of the stack unwinding methods.

#ifndef HEAPSIFT_BASE_METHOD_H_
#define HEAPSIFT_BASE_METHOD_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace heapsift {

// Stored in ledgers: append only.
enum class Method : uint8_t { kCfi, kFp, kLibunwind, kLibgcc, kNone };

std::string_view MethodName(Method method);

// Accepts our names and gperftools'.
std::optional<Method> ParseMethod(std::string_view text);

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_METHOD_H_
