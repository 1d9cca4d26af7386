// Reads values as people type them: in any letter case, and with the spaces,
// quotes and carriage returns that env files leave around them.

#ifndef HEAPSIFT_BASE_PARSE_H_
#define HEAPSIFT_BASE_PARSE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace heapsift {

// Removes and returns the text before the first `separator`, which is dropped.
std::string_view TakeUntil(std::string_view& text, char separator);

// Strips surrounding white space and matching quotes.
std::string_view TrimValue(std::string_view text);

bool EqualsIgnoringCase(std::string_view a, std::string_view b);

// "128", "100_000", "100,000", "+5".
std::optional<uint64_t> ParseCount(std::string_view text);

// "4096", "512k", "512 KiB", "1.5M". Suffixes are powers of 1024.
std::optional<uint64_t> ParseSize(std::string_view text);

// "1", "on", "true", "yes" and their opposites.
std::optional<bool> ParseBool(std::string_view text);

// In nanoseconds: "30" (seconds), "30s", "500ms", "10 min", "1.5h", "1h30m".
std::optional<uint64_t> ParseDuration(std::string_view text);

// "USR2", "SIGUSR2", "12", "RTMIN+3". Only signals that can be caught, and that
// no fault raises.
std::optional<int> ParseSignal(std::string_view text);

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_PARSE_H_
