#include "cli/serve/http.h"

#include <poll.h>
#include <sys/socket.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/status.hpp>
#include <boost/beast/http/string_body.hpp>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <exception>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "cli/render/answer.h"
#include "cli/serve/limits.h"
#include "cli/serve/request.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

namespace http = boost::beast::http;
using Clock = std::chrono::steady_clock;
using ErrorCode = boost::beast::error_code;

constexpr size_t kMaxTargetBytes = 8 << 10;
// Browsers send every cookie of localhost, whatever the port.
constexpr size_t kMaxHeaderBytes = 64 << 10;
constexpr char kMalformed[] = "the request is malformed or too long";

std::atomic<size_t> bytes_in_transit = 0;

std::string HeadOf(const HttpResponse& response) {
  const int status = response.status;
  std::string text = absl::StrCat(
      "HTTP/1.1 ", status, " ",
      std::string(http::obsolete_reason(http::int_to_status(status))),
      "\r\nContent-Type: ", response.content_type,
      "\r\nContent-Length: ", response.body.size(),
      // An idle connection would hold a thread.
      "\r\nConnection: close\r\nCache-Control: no-store"
      "\r\nX-Content-Type-Options: nosniff\r\n");
  for (const auto& [name, value] : response.headers) {
    absl::StrAppend(&text, name, ": ", value, "\r\n");
  }
  return text + "\r\n";
}

struct Target {
  std::optional<std::string> authority;  // Only in absolute form.
  std::string path;
  std::multimap<std::string, std::string> parameters;
};

// The error for a body beyond kMaxBodyBytes, before or after decoding.
absl::Status BodyTooLarge() {
  return absl::OutOfRangeError(
      absl::StrCat("the body may hold ", kMaxBodyBytes >> 20, " MiB at most"));
}

HttpResponse FieldsTooLarge(const char* fields) {
  return HttpError(kHeadersTooLarge,
                   absl::StrCat("the ", fields, " are over ",
                                kMaxHeaderBytes >> 10, " KiB"));
}

using Pair = std::pair<absl::string_view, absl::string_view>;

std::string Unescape(absl::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const char* digits = text.data() + i + 1;
    unsigned char byte = 0;
    const bool escaped =
        text[i] == '%' && i + 2 < text.size() &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    plain += escaped ? static_cast<char>(byte) : text[i];
    if (escaped) i += 2;
  }
  return plain;
}

std::string UnescapeParameter(absl::string_view text) {
  return Unescape(absl::StrReplaceAll(text, {{"+", " "}}));
}

absl::StatusOr<std::string> Inflate(std::string& packed) {
  constexpr int kGzipOrZlib = MAX_WBITS + 32;
  std::string plain(kMaxBodyBytes + 1, '\0');
  z_stream stream{};
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = packed.size();
  stream.next_out = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_out = plain.size();
  const bool complete = inflateInit2(&stream, kGzipOrZlib) == Z_OK &&
                        inflate(&stream, Z_FINISH) == Z_STREAM_END;
  plain.resize(stream.total_out);
  inflateEnd(&stream);
  if (plain.size() > kMaxBodyBytes) return BodyTooLarge();
  if (!complete) return absl::InvalidArgumentError("the body is incomplete");
  return plain;
}

// Takes "[SCHEME://AUTHORITY]PATH?NAME=VALUE&...". A % that starts no escape
// stands for itself.
Target DecodeTarget(absl::string_view target) {
  Target decoded;
  if (absl::StartsWithIgnoreCase(target, "http://") ||
      absl::StartsWithIgnoreCase(target, "https://")) {
    target.remove_prefix(target.find('/') + 2);
    decoded.authority.emplace(target.substr(0, target.find_first_of("/?")));
    target.remove_prefix(decoded.authority->size());
  }
  const Pair halves = absl::StrSplit(target, absl::MaxSplits('?', 1));
  decoded.path =
      decoded.authority && halves.first.empty() ? "/" : Unescape(halves.first);
  // A scraper may repeat a parameter, which is no conflict if it is the same.
  const std::set<absl::string_view> parameters =
      absl::StrSplit(halves.second, '&', absl::SkipEmpty());
  for (const absl::string_view parameter : parameters) {
    const Pair pair = absl::StrSplit(parameter, absl::MaxSplits('=', 1));
    decoded.parameters.emplace(UnescapeParameter(pair.first),
                               UnescapeParameter(pair.second));
  }
  return decoded;
}

absl::StatusOr<std::string> DecodeBody(std::string body,
                                       const std::string& encoding) {
  if (encoding.empty() || encoding == "identity") return body;
  if (encoding == "gzip" || encoding == "deflate") return Inflate(body);
  return absl::InvalidArgumentError("the body must be plain, gzip or deflate");
}

std::string TooMuchInTransit() {
  return absl::StrCat("the server holds ", kMostBytesInTransit >> 20,
                      " MiB for other clients; try again later");
}

class Connection {
 public:
  explicit Connection(Client& client) : client_(client) {
    parser_.header_limit(kMaxHeaderBytes);
    parser_.body_limit(kMaxBodyBytes);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { bytes_in_transit -= held_bytes_; }

  void Answer(const HttpHandler& handler) {
    const ErrorCode error = Parse([this] { return parser_.is_header_done(); });
    if (error == http::error::partial_message) {
      if (Clock::now() < deadline_) return;
      return Send(HttpError(kRequestTimeout,
                            absl::StrCat("a request must arrive within ",
                                         kRequestTime.count(), " s")));
    }
    Send(Respond(error, handler));
    if (error || !parser_.is_done()) {
      DiscardRest(error == http::error::header_limit ? 16 * kMaxHeaderBytes
                                                     : 4 * kMaxBodyBytes);
    }
  }

 private:
  std::string Header(http::field name) const {
    return std::string(parser_.get()[name]);
  }

  std::string HostOfHeader() const {
    return parser_.get().count(http::field::host) != 0
               ? Header(http::field::host)
               : LocalAddress(client_.socket).ToString();
  }

  // One answer of any size may be on its way, and small ones always.
  bool Hold(size_t bytes) {
    held_bytes_ += bytes;
    const size_t before = bytes_in_transit.fetch_add(bytes);
    if (before + bytes <= kMostBytesInTransit ||
        before + bytes == held_bytes_ || bytes <= kMaxHeaderBytes)
      return true;
    held_bytes_ -= bytes;
    bytes_in_transit -= bytes;
    return false;
  }

  // False at the deadline. A client counts as slow from its first pause.
  bool Await(int16_t event) {
    pollfd wanted = {client_.socket, event, 0};
    while (Clock::now() < deadline_) {
      if (poll(&wanted, 1, kPause.count()) > 0) return true;
      client_.TryChange(Client::kServed, Client::kSlow);
      if (client_.state == Client::kDropped) break;
    }
    return false;
  }

  bool Receive() {
    std::array<char, 16 << 10> buffer;
    // The parser sets no limit on a trailer or on the line that starts a chunk,
    // so it is never given more than a header may hold.
    const size_t room =
        std::min(buffer.size(), kMaxHeaderBytes - unparsed_.size());
    const ssize_t length =
        Await(POLLIN) ? recv(client_.socket, buffer.data(), room, MSG_DONTWAIT)
                      : 0;
    if (length > 0) unparsed_.append(buffer.data(), length);
    return length > 0;
  }

  void Write(std::string_view text) {
    while (!text.empty() && Await(POLLOUT)) {
      const ssize_t sent = send(client_.socket, text.data(), text.size(),
                                MSG_NOSIGNAL | MSG_DONTWAIT);
      if (sent < 0 && errno != EAGAIN) return;
      if (sent > 0) text.remove_prefix(sent);
    }
  }

  template <typename Condition>
  ErrorCode Parse(Condition done) {
    while (!done()) {
      ErrorCode error = http::error::need_more;
      if (!unparsed_.empty()) {
        unparsed_.erase(0, parser_.put(boost::asio::buffer(unparsed_), error));
      }
      if (!error) continue;
      if (error != http::error::need_more) return error;
      if (unparsed_.size() == kMaxHeaderBytes) return http::error::header_limit;
      if (!Receive()) return http::error::partial_message;
    }
    client_.TryChange(Client::kSlow, Client::kServed);
    return client_.state == Client::kDropped ? http::error::partial_message
                                             : ErrorCode();
  }

  absl::StatusOr<std::string> ReadBody() {
    const bool is_plain = parser_.content_length() &&
                          Header(http::field::content_encoding).empty();
    if (!Hold(is_plain ? *parser_.content_length() : kMaxBodyBytes))
      return absl::UnavailableError(TooMuchInTransit());
    if (boost::beast::iequals(Header(http::field::expect), "100-continue")) {
      Write("HTTP/1.1 100 Continue\r\n\r\n");
    }
    const ErrorCode error = Parse([this] { return parser_.is_done(); });
    if (error == http::error::body_limit) return BodyTooLarge();
    has_long_trailer_ = error == http::error::header_limit;
    if (error) return absl::InvalidArgumentError("the body is incomplete");
    return DecodeBody(std::move(parser_.get().body()),
                      Header(http::field::content_encoding));
  }

  HttpResponse Respond(const ErrorCode& error, const HttpHandler& handler) {
    if (error == http::error::body_limit) {
      return HttpError(kContentTooLarge, std::string(BodyTooLarge().message()));
    }
    if (error == http::error::header_limit) return FieldsTooLarge("headers");
    if (error) return HttpError(kBadRequest, kMalformed);
    const std::string target(parser_.get().target());
    if (target.size() > kMaxTargetBytes)
      return HttpError(kUriTooLong, kMalformed);
    Target decoded = DecodeTarget(target);
    if (decoded.authority && (decoded.authority->empty() ||
                              absl::StrContains(*decoded.authority, '@')))
      return HttpError(kBadRequest, "the target must have a host, and no user");
    try {
      HttpResponse response =
          handler({.method = std::string(parser_.get().method_string()),
                   .path = std::move(decoded.path),
                   .parameters = std::move(decoded.parameters),
                   .host = decoded.authority.value_or(HostOfHeader()),
                   .content_type = Header(http::field::content_type),
                   .read_body = [this] { return ReadBody(); }});
      if (has_long_trailer_) return FieldsTooLarge("trailers");
      return response;
    } catch (const std::exception&) {
      return HttpError(kInternalError, "internal error");
    }
  }

  void Send(HttpResponse response) {
    if (!response.is_urgent && !Hold(response.body.size()))
      response = HttpError(kUnavailable, TooMuchInTransit());
    deadline_ = Clock::now() + kAnswerTime;
    Write(HeadOf(response));
    if (parser_.get().method() != http::verb::head) Write(response.body);
  }

  // To close with data unread would reset the connection, and the client would
  // lose the answer.
  void DiscardRest(size_t most) {
    shutdown(client_.socket, SHUT_WR);
    deadline_ = Clock::now() + kRequestTime;
    unparsed_.clear();
    for (size_t total = 0; total < most && Receive(); unparsed_.clear())
      total += unparsed_.size();
  }

  Client& client_;
  Clock::time_point deadline_ = Clock::now() + kRequestTime;
  size_t held_bytes_ = 0;
  bool has_long_trailer_ = false;
  std::string unparsed_;
  http::request_parser<http::string_body> parser_;
};

}  // namespace

// pprof prints the message only as plain text with this header.
HttpResponse HttpError(HttpStatus status, const std::string& message) {
  return {.body = PlainText(message) + "\n",
          .status = status,
          .headers = {{"X-Go-Pprof", "1"}}};
}

void AnswerConnection(Client& client, const HttpHandler& handler) {
  Connection(client).Answer(handler);
}

void Refuse(int socket, const std::string& message) {
  const HttpResponse response = HttpError(kUnavailable, message);
  const std::string text = HeadOf(response) + response.body;
  std::array<char, 16 << 10> request;
  recv(socket, request.data(), request.size(), MSG_DONTWAIT);
  send(socket, text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace heapsift::cli
