#include "cli/serve/request.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>

#include <charconv>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/parse.h"

namespace heapsift::cli {
namespace {

// Digits alone: programs write these, so a sign or a unit is a mistake.
std::optional<uint64_t> ParseDigits(std::string_view text, int base = 10) {
  uint64_t value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kLongest = 40;
  return absl::StrCat("'", std::string(text.substr(0, kLongest)),
                      text.size() > kLongest ? "...'" : "'");
}

}  // namespace

std::string ListenAddress::ToString() const {
  return host.find(':') == std::string::npos
             ? absl::StrCat(host, ":", port)
             : absl::StrCat("[", host, "]:", port);
}

absl::StatusOr<ListenAddress> ParseListenAddress(const std::string& text) {
  const std::string_view trimmed = TrimValue(text);
  const size_t colon = trimmed.rfind(':');
  const bool has_host = colon != std::string_view::npos;
  std::string_view host = has_host ? trimmed.substr(0, colon) : "127.0.0.1";
  const std::optional<uint64_t> port =
      ParseDigits(has_host ? trimmed.substr(colon + 1) : trimmed);
  const bool bracketed =
      host.size() > 2 && host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (!port || *port > UINT16_MAX ||
      host.find_first_of(bracketed ? "[]/" : "[]/:") !=
          std::string_view::npos) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--listen takes HOST:PORT, such as 127.0.0.1:6060 or [::1]:6060, not ",
        Excerpt(text)));
  }
  return ListenAddress{std::string(host.empty() ? "0.0.0.0" : host),
                       static_cast<int>(*port)};
}

ListenAddress LocalAddress(int socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  char host[NI_MAXHOST] = "";
  char service[NI_MAXSERV] = "";
  int port = 0;
  if (getsockname(socket, address, &size) != 0 ||
      getnameinfo(address, size, host, sizeof host, service, sizeof service,
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0 ||
      !absl::SimpleAtoi(service, &port)) {
    return {};
  }
  return {host, port};
}

bool IsSafeFromRebinding(const std::string& host_header) {
  const bool has_port =
      host_header.find(':') != std::string::npos && !host_header.ends_with(']');
  const absl::StatusOr<ListenAddress> address =
      ParseListenAddress(has_port ? host_header : host_header + ":80");
  if (!address.ok()) return false;
  in6_addr unused{};
  return EqualsIgnoringCase(address->host, "localhost") ||
         inet_pton(AF_INET, address->host.c_str(), &unused) == 1 ||
         inet_pton(AF_INET6, address->host.c_str(), &unused) == 1;
}

absl::StatusOr<Parameters> ParseParameters(
    const std::multimap<std::string, std::string>& parameters) {
  Parameters asked;
  uint64_t unused_gc = 0;  // Asks Go for a collection.
  const struct {
    const char* name;
    uint64_t least;
    uint64_t most;
    uint64_t& value;
  } rules[] = {{"pid", 1, INT32_MAX, asked.pid},
               {"seconds", 1, kMaxSeconds, asked.seconds},
               {"debug", 0, 2, asked.debug},
               {"gc", 0, 1, unused_gc}};
  for (const auto& rule : rules) {
    const auto found = parameters.find(rule.name);
    if (found == parameters.end()) continue;
    if (parameters.count(rule.name) > 1) {
      return absl::InvalidArgumentError(
          absl::StrCat(rule.name, " is given more than once"));
    }
    const std::optional<uint64_t> value = ParseDigits(found->second);
    if (!value || *value < rule.least || *value > rule.most) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s must be a whole number from %d to %d, not %s", rule.name,
          rule.least, rule.most, Excerpt(found->second)));
    }
    rule.value = *value;
  }
  if (const auto age = parameters.find("older_than"); age != parameters.end()) {
    asked.older_than = ParseDuration(age->second);
    if (!asked.older_than || parameters.count("older_than") > 1) {
      return absl::InvalidArgumentError(
          "older_than must be one time, such as 30s, 10m or 2h, not " +
          Excerpt(age->second));
    }
    if (asked.seconds != 0)
      return absl::InvalidArgumentError(
          "seconds cannot be combined with older_than");
  }
  if (asked.seconds != 0 && asked.debug != 0) {
    return absl::InvalidArgumentError("seconds cannot be combined with debug");
  }
  return asked;
}

absl::StatusOr<std::vector<uint64_t>> ParseAddresses(const std::string& body) {
  std::vector<uint64_t> addresses;
  for (std::string_view rest = body; !rest.empty();) {
    const std::string_view word = TrimValue(TakeUntil(rest, '+'));
    if (word.empty()) continue;
    const std::optional<uint64_t> address =
        EqualsIgnoringCase(word.substr(0, 2), "0x")
            ? ParseDigits(word.substr(2), 16)
            : std::nullopt;
    if (!address) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the body must be addresses such as 0x4011a0+0x4011f4, not ",
          Excerpt(word)));
    }
    addresses.push_back(*address);
  }
  return addresses;
}

}  // namespace heapsift::cli
