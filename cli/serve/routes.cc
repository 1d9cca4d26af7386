#include "cli/serve/routes.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/render/listings.h"
#include "cli/serve/metrics.h"
#include "cli/serve/request.h"
#include "cli/sources/listing.h"

namespace heapsift::cli {
namespace {

constexpr const char* kSymbolPaths[] = {"/debug/pprof/symbol", "/pprof/symbol"};

HttpStatus HttpStatusOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
      return kBadRequest;
    case absl::StatusCode::kPermissionDenied:
      return kForbidden;
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kFailedPrecondition:
      return kNotFound;
    case absl::StatusCode::kOutOfRange:
      return kContentTooLarge;
    case absl::StatusCode::kAborted:
      return kConflict;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kResourceExhausted:
      return kUnavailable;
    default:
      return kInternalError;
  }
}

HttpResponse ErrorResponse(const absl::Status& status) {
  return HttpError(HttpStatusOf(status), std::string(status.message()));
}

HttpResponse ProfileResponse(const absl::StatusOr<std::string>& profile,
                             const Parameters& asked) {
  if (!profile.ok()) return ErrorResponse(profile.status());
  if (asked.debug != 0) return {*profile};
  return {*profile, "application/octet-stream"};
}

bool IsSymbolPath(const std::string& path) {
  return std::count(std::begin(kSymbolPaths), std::end(kSymbolPaths), path) !=
         0;
}

class Routes {
 public:
  Routes(Processes& processes, Profiles& profiles, bool on_loopback)
      : processes_(processes),
        profiles_(profiles),
        metrics_(std::make_shared<Metrics>(processes, profiles.page_turns())),
        on_loopback_(on_loopback) {}

  HttpResponse Route(const HttpRequest& request) const;

 private:
  HttpResponse Get(const HttpRequest& request, const Parameters& asked) const;
  HttpResponse GetProfile(ProfileKind kind, const Parameters& asked) const;
  HttpResponse GetProgram(const Parameters& asked) const;
  HttpResponse PostSymbols(const HttpRequest& request,
                           const Parameters& asked) const;

  Processes& processes_;
  Profiles& profiles_;
  std::shared_ptr<Metrics> metrics_;
  bool on_loopback_;
};

HttpResponse Routes::Route(const HttpRequest& request) const {
  if (on_loopback_ && !IsSafeFromRebinding(request.host)) {
    return HttpError(
        kForbidden,
        "on loopback, the Host header must be localhost or an IP address");
  }
  const bool takes_post = IsSymbolPath(request.path);
  const bool posts = request.method == "POST" && takes_post;
  if (!posts && request.method != "GET" && request.method != "HEAD") {
    HttpResponse refusal =
        HttpError(kMethodNotAllowed, request.method + " is not allowed here");
    refusal.headers["Allow"] = takes_post ? "GET, HEAD, POST" : "GET, HEAD";
    return refusal;
  }
  const absl::StatusOr<Parameters> asked = ParseParameters(request.parameters);
  if (!asked.ok()) return ErrorResponse(asked.status());
  return posts ? PostSymbols(request, *asked) : Get(request, *asked);
}

HttpResponse Routes::Get(const HttpRequest& request,
                         const Parameters& asked) const {
  const std::string& path = request.path;
  if (path == "/debug/pprof/heap") return GetProfile(ProfileKind::kHeap, asked);
  if (path == "/debug/pprof/allocs") {
    return GetProfile(ProfileKind::kAllocs, asked);
  }
  if (path == "/debug/pprof/peak") return GetProfile(ProfileKind::kPeak, asked);
  if (path == "/debug/pprof/mappings") {
    return ProfileResponse(profiles_.FetchMappings(asked), asked);
  }
  if (path == "/pprof/heap") {
    // gperftools' Perl pprof reads only text, and no differences.
    return GetProfile(ProfileKind::kHeap, {.pid = asked.pid,
                                           .seconds = asked.seconds,
                                           .debug = asked.seconds == 0,
                                           .older_than = asked.older_than});
  }
  if (path == "/pprof/cmdline") return GetProgram(asked);
  // Clients ask only whether the number is zero.
  if (IsSymbolPath(path)) return {"num_symbols: 1\n"};
  if (path == "/metrics") {
    const absl::StatusOr<std::string> text = metrics_->Fetch(asked.pid);
    if (!text.ok()) return ErrorResponse(text.status());
    return {.body = *text,
            .content_type = "text/plain; version=0.0.4; charset=utf-8",
            .is_urgent = true};
  }
  if (path == "/targets" || path == "/" || path == "/debug/pprof" ||
      path == "/debug/pprof/") {
    const absl::StatusOr<std::vector<ListedProcess>> listed = processes_.List();
    if (!listed.ok()) return ErrorResponse(listed.status());
    if (path != "/targets")
      return {IndexPage(*listed, kMaxSeconds), "text/html; charset=utf-8"};
    return {DiscoveryTargets(*listed, request.host), "application/json"};
  }
  return HttpError(
      kNotFound,
      "unknown profile; heapsift serves /debug/pprof/heap, "
      "/debug/pprof/allocs, /debug/pprof/peak and /debug/pprof/mappings");
}

HttpResponse Routes::GetProfile(ProfileKind kind,
                                const Parameters& asked) const {
  return ProfileResponse(profiles_.Fetch(kind, asked), asked);
}

// Only the name: arguments can hold secrets.
HttpResponse Routes::GetProgram(const Parameters& asked) const {
  const absl::StatusOr<SharedLedger> ledger = processes_.Find(asked.pid);
  if (!ledger.ok()) return ErrorResponse(ledger.status());
  return {(*ledger)->program() + "\n"};
}

HttpResponse Routes::PostSymbols(const HttpRequest& request,
                                 const Parameters& asked) const {
  if (request.content_type.starts_with("multipart/form-data")) {
    return HttpError(kBadRequest, "the body must not be a multipart form");
  }
  const absl::StatusOr<std::string> body = request.read_body();
  if (!body.ok()) {
    return ErrorResponse(body.status());
  }
  const auto addresses = ParseAddresses(*body);
  if (!addresses.ok()) return ErrorResponse(addresses.status());
  return {profiles_.Symbols(asked.pid, *addresses)};
}

}  // namespace

HttpHandler MakeRoutes(Processes& processes, Profiles& profiles,
                       bool on_loopback) {
  return std::bind_front(&Routes::Route,
                         Routes(processes, profiles, on_loopback));
}

}  // namespace heapsift::cli
