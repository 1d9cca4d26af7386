// One HTTP request and its answer, on a connection that then ends. Boost.Beast
// does the parsing. It is slow to compile, so only http.cc includes it.

#ifndef HEAPSIFT_CLI_COMMANDS_SERVE_HTTP_H_
#define HEAPSIFT_CLI_COMMANDS_SERVE_HTTP_H_

#include <functional>
#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace heapsift::cli {

enum HttpStatus {
  kHttpOk = 200,
  kBadRequest = 400,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kConflict = 409,
  kContentTooLarge = 413,
  kUriTooLong = 414,
  kInternalError = 500,
  kUnavailable = 503,
};

struct HttpRequest {
  std::string method;
  std::string path;
  std::multimap<std::string, std::string> parameters;
  // The Host header, or else the address that was reached.
  std::string host;
  std::string content_type;
  // Reads the body, and undoes gzip. Fails with OutOfRange beyond
  // kMaxBodyBytes, and otherwise with InvalidArgument.
  std::function<absl::StatusOr<std::string>()> read_body;
};

struct HttpResponse {
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  HttpStatus status = kHttpOk;
  std::map<std::string, std::string> headers = {};
};

// A response whose message pprof will print.
HttpResponse HttpError(HttpStatus status, const std::string& message);

using HttpHandler = std::function<HttpResponse(const HttpRequest&)>;

// Gives up on a client that is silent for a few seconds. Leaves `socket` open.
void AnswerConnection(int socket, const HttpHandler& handler);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_SERVE_HTTP_H_
