#include "cli/commands/serve/http.h"

#include <sys/socket.h>
#include <sys/time.h>

#include <array>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/status.hpp>
#include <boost/beast/http/string_body.hpp>
#include <cerrno>
#include <chrono>
#include <exception>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/commands/serve/decoding.h"
#include "cli/commands/serve/listener.h"
#include "cli/commands/serve/request.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

namespace http = boost::beast::http;
using ErrorCode = boost::beast::error_code;

constexpr timeval kPatience = {.tv_sec = 5, .tv_usec = 0};
constexpr size_t kMaxTargetBytes = 8 << 10;
// Browsers send every cookie of localhost, whatever the port.
constexpr size_t kMaxHeaderBytes = 64 << 10;
constexpr char kMalformed[] = "the request is malformed or too long";

class Connection {
 public:
  explicit Connection(int socket) : socket_(socket) {
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      setsockopt(socket_, SOL_SOCKET, option, &kPatience, sizeof kPatience);
    }
    parser_.header_limit(kMaxHeaderBytes);
    parser_.body_limit(kMaxBodyBytes);
  }

  void Answer(const HttpHandler& handler) {
    const ErrorCode error = Parse([this] { return parser_.is_header_done(); });
    if (error == http::error::partial_message) return;
    Send(Respond(error, handler));
    if (error || !parser_.is_done()) DiscardRest();
  }

 private:
  std::string Header(http::field name) const {
    return std::string(parser_.get()[name]);
  }

  bool Receive() {
    std::array<char, 16 << 10> buffer;
    ssize_t length = 0;
    do {
      length = recv(socket_, buffer.data(), buffer.size(), 0);
    } while (length < 0 && errno == EINTR);
    if (length > 0) unparsed_.append(buffer.data(), length);
    return length > 0;
  }

  void Write(std::string_view text) const {
    while (!text.empty()) {
      const ssize_t sent =
          send(socket_, text.data(), text.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) return;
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
      // The parser sets no limit on the line that starts a chunk.
      if (unparsed_.size() > kMaxHeaderBytes) return http::error::header_limit;
      if (!Receive()) return http::error::partial_message;
    }
    return {};
  }

  absl::StatusOr<std::string> ReadBody() {
    if (boost::beast::iequals(Header(http::field::expect), "100-continue")) {
      Write("HTTP/1.1 100 Continue\r\n\r\n");
    }
    const ErrorCode error = Parse([this] { return parser_.is_done(); });
    if (error == http::error::body_limit) return BodyTooLarge();
    if (error) return absl::InvalidArgumentError("the body is incomplete");
    return DecodeBody(std::move(parser_.get().body()),
                      Header(http::field::content_encoding));
  }

  HttpResponse Respond(const ErrorCode& error, const HttpHandler& handler) {
    if (error == http::error::body_limit) {
      return HttpError(kContentTooLarge, std::string(BodyTooLarge().message()));
    }
    if (error) return HttpError(kBadRequest, kMalformed);
    const std::string target(parser_.get().target());
    if (target.size() > kMaxTargetBytes)
      return HttpError(kUriTooLong, kMalformed);
    Target decoded = DecodeTarget(target);
    try {
      return handler({.method = std::string(parser_.get().method_string()),
                      .path = std::move(decoded.path),
                      .parameters = std::move(decoded.parameters),
                      .host = parser_.get().count(http::field::host) != 0
                                  ? Header(http::field::host)
                                  : LocalAddress(socket_).ToString(),
                      .content_type = Header(http::field::content_type),
                      .read_body = [this] { return ReadBody(); }});
    } catch (const std::exception&) {
      return HttpError(kInternalError, "internal error");
    }
  }

  void Send(const HttpResponse& response) const {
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
    text += "\r\n";
    if (parser_.get().method() != http::verb::head) text += response.body;
    Write(text);
  }

  // To close with data unread would reset the connection, and the client would
  // lose the answer.
  void DiscardRest() {
    shutdown(socket_, SHUT_WR);
    const auto end = std::chrono::steady_clock::now() +
                     std::chrono::seconds(kPatience.tv_sec);
    while (std::chrono::steady_clock::now() < end && Receive())
      unparsed_.clear();
  }

  int socket_;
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

void AnswerConnection(int socket, const HttpHandler& handler) {
  Connection(socket).Answer(handler);
}

}  // namespace heapsift::cli
