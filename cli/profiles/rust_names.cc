#include "cli/profiles/rust_names.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <vector>

#include "cli/profiles/profile_reader.h"
#include "cli/text.h"
#include "profiler/encoders/gzip_writer.h"

namespace heapsift::cli {
namespace {

constexpr int kFunction = 5;
constexpr int kString = 6;
constexpr int kFunctionName = 2;

// `profile` must have been parsed once, which checks it.
std::string Rewrite(const std::string& profile) {
  std::vector<std::string> strings;
  for (protozero::pbf_reader root(profile); root.next(kString);)
    strings.push_back(root.get_string());
  size_t string_count = strings.size();
  std::string rewritten;
  std::string new_strings;
  for (protozero::pbf_reader root(profile); root;) {
    const char* const start = root.data().data();
    root.next();
    if (root.tag() != kFunction) {
      root.skip();
      rewritten.append(start, root.data().data());
      continue;
    }
    std::string function = root.get_string();
    uint64_t name = 0;
    for (protozero::pbf_reader fields(function); fields.next(kFunctionName);)
      name = fields.get_uint64();
    // Of a field that is given twice, the last counts.
    if (const std::string readable = RustName(strings.at(name));
        !readable.empty()) {
      protozero::pbf_writer(function).add_uint64(kFunctionName, string_count++);
      protozero::pbf_writer(new_strings).add_string(kString, readable);
    }
    protozero::pbf_writer(rewritten).add_message(kFunction, function);
  }
  return rewritten + new_strings;
}

}  // namespace

absl::StatusOr<std::string> ReadWithRustNames(const std::string& path) {
  const absl::StatusOr<std::string> profile = ReadDecompressed(path);
  const absl::Status status =
      profile.ok() ? ParseProfile(*profile).status() : profile.status();
  if (!status.ok())
    return absl::Status(status.code(), "cannot read " + path + ": " +
                                           std::string(status.message()));
  ScratchVector<char> compressed;
  GzipWriter gzip(compressed);
  gzip.Write(Rewrite(*profile));
  if (!gzip.Finish())
    return absl::ResourceExhaustedError("out of memory while encoding");
  return std::string(View(compressed));
}

}  // namespace heapsift::cli
