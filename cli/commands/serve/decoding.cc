#include "cli/commands/serve/decoding.h"

#include <zlib.h>

#include <charconv>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/commands/serve/request.h"

namespace heapsift::cli {
namespace {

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

}  // namespace

Target DecodeTarget(const std::string& target) {
  const Pair halves = absl::StrSplit(target, absl::MaxSplits('?', 1));
  Target decoded = {Unescape(halves.first), {}};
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

absl::Status BodyTooLarge() {
  return absl::OutOfRangeError(
      absl::StrCat("the body may hold ", kMaxBodyBytes >> 20, " MiB at most"));
}

absl::StatusOr<std::string> DecodeBody(std::string body,
                                       const std::string& encoding) {
  if (encoding.empty() || encoding == "identity") return body;
  if (encoding == "gzip" || encoding == "deflate") return Inflate(body);
  return absl::InvalidArgumentError("the body must be plain, gzip or deflate");
}

}  // namespace heapsift::cli
