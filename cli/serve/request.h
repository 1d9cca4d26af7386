// Checks what users and clients send. Every error is InvalidArgument, and says
// what would be accepted.

#ifndef HEAPSIFT_CLI_SERVE_REQUEST_H_
#define HEAPSIFT_CLI_SERVE_REQUEST_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace heapsift::cli {

inline constexpr uint64_t kMaxSeconds = 900;
// Room for half a million addresses.
inline constexpr size_t kMaxBodyBytes = 8 << 20;

struct ListenAddress {
  // "HOST:PORT", with brackets around an IPv6 host.
  std::string ToString() const;

  std::string host;
  int port = 0;
};

// "HOST:PORT", "[::1]:PORT", "PORT" (loopback) or ":PORT" (every interface).
absl::StatusOr<ListenAddress> ParseListenAddress(const std::string& text);

// The numeric address of our end of a socket; empty if unknown.
ListenAddress LocalAddress(int socket);

// Whether a Host header is localhost or an IP address, with or without a port.
// A web page can point any other name at loopback, and then read the answers.
bool IsSafeFromRebinding(const std::string& host_header);

// A number is 0 if it was not given.
struct Parameters {
  uint64_t pid = 0;
  uint64_t seconds = 0;
  uint64_t debug = 0;
  std::optional<uint64_t> older_than = {};  // In nanoseconds.
};

// Ignores unknown parameters, as Go does.
absl::StatusOr<Parameters> ParseParameters(
    const std::multimap<std::string, std::string>& parameters);

// "0xA+0xB+...".
absl::StatusOr<std::vector<uint64_t>> ParseAddresses(const std::string& body);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SERVE_REQUEST_H_
