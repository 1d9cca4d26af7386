// Readable names for the symbols of C++ and Rust.

#ifndef HEAPSIFT_CLI_SYMBOLS_DEMANGLE_H_
#define HEAPSIFT_CLI_SYMBOLS_DEMANGLE_H_

#include <string>

namespace heapsift::cli {

// Without its hash. Empty unless `symbol` is in one of Rust's two manglings.
std::string RustName(const std::string& symbol);

// One function, in ever more detail. A name of Rust has all of it in each, and
// what is not a symbol of either language stays as it is.
struct Demangled {
  std::string brief;           // Pool::Grow
  std::string with_arguments;  // Pool<Session>::Grow
  std::string signature;       // Pool<Session>::Grow(int) const
  std::string clone = {};      // " [clone .isra.0]", which would follow that.
  bool is_rust = false;
};

Demangled Demangle(const std::string& symbol);

// From the name in a type_info, such as "N4shop7SessionE". Empty if it is none.
std::string DemangleType(const std::string& name);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYMBOLS_DEMANGLE_H_
