#ifndef HEAPSIFT_CLI_ANALYSIS_PLUMBING_H_
#define HEAPSIFT_CLI_ANALYSIS_PLUMBING_H_

#include <cstdint>
#include <string>

namespace heapsift::cli {

// These take the name of a module's file, without its directory.
bool IsLibc(const std::string& module);
bool IsLoader(const std::string& module);
bool IsCxxRuntime(const std::string& module);
// Python, the JVM or node.
bool IsInterpreter(const std::string& module);

bool IsPythonFile(const std::string& file);

// A stack is led by its first call of the highest standing.
enum class Standing : uint8_t {
  kPlumbing,
  kNative,
  // The rest are of Python, Java and JavaScript.
  kRuntimeLibrary,
  kPackage,
  kOwnScript,
};

// `module` is empty for code that is in none.
Standing StandingOf(const std::string& function, const std::string& file,
                    const std::string& module);

// Whether a frame says nothing of why memory was wanted: it is in a standard
// library, or wraps malloc. Any of the three may be empty.
bool IsPlumbing(const std::string& function, const std::string& file,
                const std::string& module);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_PLUMBING_H_
