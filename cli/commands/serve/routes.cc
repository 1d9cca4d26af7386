#include "cli/commands/serve/routes.h"

#include <httplib.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "cli/commands/serve/listings.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

using httplib::Request;
using httplib::Response;
using Routing = httplib::Server::HandlerResponse;

constexpr const char* kText = "text/plain; charset=utf-8";
constexpr const char* kSymbolPaths[] = {"/debug/pprof/symbol", "/pprof/symbol"};

enum HttpStatus {
  kBadRequest = 400,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kConflict = 409,
  kContentTooLarge = 413,
  kInternalError = 500,
  kUnavailable = 503,
};

HttpStatus HttpStatusOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
      return kBadRequest;
    case absl::StatusCode::kPermissionDenied:
      return kForbidden;
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kFailedPrecondition:
      return kNotFound;
    case absl::StatusCode::kAborted:
      return kConflict;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kResourceExhausted:
      return kUnavailable;
    default:
      return kInternalError;
  }
}

// pprof prints the message only with this type and this header.
void Fail(Response& response, int status, const std::string& message) {
  response.status = status;
  response.set_header("X-Go-Pprof", "1");
  response.set_content(PlainText(message) + "\n", kText);
}

void Fail(Response& response, const absl::Status& status) {
  Fail(response, HttpStatusOf(status), std::string(status.message()));
}

bool IsSymbolPath(const std::string& path) {
  return std::count(std::begin(kSymbolPaths), std::end(kSymbolPaths), path) !=
         0;
}

std::string AddressAsReached(const Request& request) {
  return request.has_header("Host")
             ? request.get_header_value("Host")
             : ListenAddress{request.local_addr, request.local_port}.ToString();
}

class Routes {
 public:
  Routes(Processes& processes, Profiles& profiles, bool on_loopback)
      : processes_(processes), profiles_(profiles), on_loopback_(on_loopback) {}

  // Answers everything but a POST of addresses, so that no other request's body
  // is ever read.
  Routing Route(const Request& request, Response& response) const;

  void PostSymbols(const Request& request, Response& response,
                   const httplib::ContentReader& read) const;

 private:
  void Get(const Request& request, Response& response) const;
  void GetProfile(ProfileKind kind, const Query& query,
                  Response& response) const;
  void GetProgram(const Query& query, Response& response) const;

  Processes& processes_;
  Profiles& profiles_;
  bool on_loopback_;
};

Routing Routes::Route(const Request& request, Response& response) const {
  // httplib has no switch for these: it would compress text, slowly, and cut
  // ranges from a body that differs at each request.
  auto& plain = const_cast<Request&>(request);
  plain.headers.erase("Accept-Encoding");
  plain.ranges.clear();

  if (on_loopback_ && !IsSafeFromRebinding(AddressAsReached(request))) {
    Fail(response, kForbidden,
         "on loopback, the Host header must be localhost or an IP address");
    return Routing::Handled;
  }
  const bool takes_post = IsSymbolPath(request.path);
  if (request.method == "POST" && takes_post) return Routing::Unhandled;
  if (request.method == "GET" || request.method == "HEAD") {
    Get(request, response);
  } else {
    response.set_header("Allow", takes_post ? "GET, HEAD, POST" : "GET, HEAD");
    Fail(response, kMethodNotAllowed, request.method + " is not allowed here");
  }
  return Routing::Handled;
}

void Routes::Get(const Request& request, Response& response) const {
  const absl::StatusOr<Query> query = ParseQuery(request.params);
  const std::string& path = request.path;
  if (!query.ok()) {
    Fail(response, query.status());
  } else if (path == "/debug/pprof/heap") {
    GetProfile(ProfileKind::kHeap, *query, response);
  } else if (path == "/debug/pprof/allocs") {
    GetProfile(ProfileKind::kAllocs, *query, response);
  } else if (path == "/debug/pprof/peak") {
    GetProfile(ProfileKind::kPeak, *query, response);
  } else if (path == "/pprof/heap") {
    // gperftools' Perl pprof reads only text, and no differences.
    GetProfile(ProfileKind::kHeap,
               {.pid = query->pid,
                .seconds = query->seconds,
                .debug = query->seconds == 0},
               response);
  } else if (path == "/pprof/cmdline") {
    GetProgram(*query, response);
  } else if (IsSymbolPath(path)) {
    // Clients ask only whether the number is zero.
    response.set_content("num_symbols: 1\n", kText);
  } else if (path == "/targets") {
    response.set_content(
        DiscoveryTargets(processes_.List(), AddressAsReached(request)),
        "application/json");
  } else if (path == "/" || path == "/debug/pprof" || path == "/debug/pprof/") {
    response.set_content(IndexPage(processes_.List()),
                         "text/html; charset=utf-8");
  } else {
    Fail(response, kNotFound,
         "unknown profile; heapsift serves /debug/pprof/heap, "
         "/debug/pprof/allocs and /debug/pprof/peak");
  }
}

void Routes::GetProfile(ProfileKind kind, const Query& query,
                        Response& response) const {
  const absl::StatusOr<std::string> profile = profiles_.Fetch(kind, query);
  if (!profile.ok()) return Fail(response, profile.status());
  response.set_content(*profile,
                       query.debug != 0 ? kText : "application/octet-stream");
}

// Only the name: arguments can hold secrets.
void Routes::GetProgram(const Query& query, Response& response) const {
  const absl::StatusOr<SharedLedger> ledger = processes_.Find(query.pid);
  if (!ledger.ok()) return Fail(response, ledger.status());
  response.set_content((*ledger)->program() + "\n", kText);
}

void Routes::PostSymbols(const Request& request, Response& response,
                         const httplib::ContentReader& read) const {
  if (request.is_multipart_form_data()) {
    return Fail(response, kBadRequest, "the body must not be a multipart form");
  }
  // httplib's own limit misses chunked and compressed bodies.
  std::string body;
  const bool complete = read([&body](const char* data, size_t size) {
    body.append(data, size);
    return body.size() <= kMaxBodyBytes;
  });
  if (body.size() > kMaxBodyBytes || response.status == kContentTooLarge) {
    return Fail(response, kContentTooLarge,
                absl::StrCat("the body may hold ", kMaxBodyBytes >> 20,
                             " MiB at most"));
  }
  if (!complete) return Fail(response, kBadRequest, "the body is incomplete");
  const absl::StatusOr<Query> query = ParseQuery(request.params);
  if (!query.ok()) return Fail(response, query.status());
  const auto addresses = ParseAddresses(body);
  if (!addresses.ok()) return Fail(response, addresses.status());
  response.set_content(profiles_.Symbols(query->pid, *addresses), kText);
}

// For the errors that httplib raises itself.
Routing ExplainError(const Request& /*request*/, Response& response) {
  if (response.body.empty()) {
    Fail(response, response.status,
         response.status == kInternalError
             ? "internal error"
             : "the request is malformed or too long");
  }
  return Routing::Handled;
}

}  // namespace

void AddRoutes(httplib::Server& server, Processes& processes,
               Profiles& profiles, bool on_loopback) {
  const Routes routes(processes, profiles, on_loopback);
  server.set_pre_routing_handler(std::bind_front(&Routes::Route, routes));
  for (const char* path : kSymbolPaths) {
    server.Post(path, httplib::Server::HandlerWithContentReader(
                          std::bind_front(&Routes::PostSymbols, routes)));
  }
  server.set_error_handler(httplib::Server::HandlerWithResponse(ExplainError));
  server.set_payload_max_length(kMaxBodyBytes);
  server.set_default_headers(
      {{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}});
}

}  // namespace heapsift::cli
