// One HTTP request and its answer, on a connection that then ends. Boost.Beast
// does the parsing. It is slow to compile, so only http.cc includes it.

#ifndef HEAPSIFT_CLI_SERVE_HTTP_H_
#define HEAPSIFT_CLI_SERVE_HTTP_H_

#include <atomic>
#include <cstdint>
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
  kRequestTimeout = 408,
  kConflict = 409,
  kContentTooLarge = 413,
  kUriTooLong = 414,
  kHeadersTooLarge = 431,
  kInternalError = 500,
  kUnavailable = 503,
};

struct HttpRequest {
  std::string method;
  std::string path;
  std::multimap<std::string, std::string> parameters;
  // That of a target in absolute form, or else the Host header, or else the
  // address that was reached.
  std::string host;
  std::string content_type;
  // Reads the body, and undoes gzip. Fails with OutOfRange beyond
  // kMaxBodyBytes, Unavailable if too many are on their way, and otherwise with
  // InvalidArgument.
  std::function<absl::StatusOr<std::string>()> read_body;
};

struct HttpResponse {
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  HttpStatus status = kHttpOk;
  std::map<std::string, std::string> headers = {};
  // It is sent however much other clients have left unread, so it must be
  // small.
  bool is_urgent = false;
};

// A response whose message pprof will print.
HttpResponse HttpError(HttpStatus status, const std::string& message);

using HttpHandler = std::function<HttpResponse(const HttpRequest&)>;

struct Client {
  enum State : uint8_t {
    kServed,
    kSlow,     // We have been waiting for it, and for nothing else.
    kDropped,  // Its request will not be started.
  };

  bool TryChange(State from, State to) {
    return state.compare_exchange_strong(from, to);
  }

  const int socket;
  std::atomic<State> state = kServed;
};

// Keeps to the times in limits.h. Both leave the socket open.
void AnswerConnection(Client& client, const HttpHandler& handler);
// Answers with 503, and never waits.
void Refuse(int socket, const std::string& message);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SERVE_HTTP_H_
