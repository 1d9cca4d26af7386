// Undoes the encodings of a request's target and body.

#ifndef HEAPSIFT_CLI_COMMANDS_SERVE_DECODING_H_
#define HEAPSIFT_CLI_COMMANDS_SERVE_DECODING_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace heapsift::cli {

struct Target {
  std::string path;
  std::multimap<std::string, std::string> parameters;
};

// Takes "PATH?NAME=VALUE&...". A % that starts no escape stands for itself.
Target DecodeTarget(const std::string& target);

// The error for a body beyond kMaxBodyBytes, before or after decoding.
absl::Status BodyTooLarge();

// `encoding` is the Content-Encoding header: empty, identity, gzip or deflate.
absl::StatusOr<std::string> DecodeBody(std::string body,
                                       const std::string& encoding);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_SERVE_DECODING_H_
