// pprof names a mapping's addresses again unless its flags say that all is
// known, and its own names would be mangled. So each mapping with Rust in it
// gets its lines, its inlined frames and those flags. All else is copied as it
// is.

#include "cli/profiles/rust_names.h"

#include <algorithm>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <set>
#include <utility>

#include "cli/profiles/profile_fields.h"
#include "cli/profiles/profile_reader.h"
#include "cli/text.h"
#include "profiler/encoders/gzip_writer.h"

namespace heapsift::cli {
namespace {

using protozero::pbf_reader;
using protozero::pbf_writer;

uint64_t IntegerField(pbf_reader message, int field) {
  uint64_t value = 0;
  while (message.next(field)) value = message.get_uint64();
  return value;
}

class Rewriter {
 public:
  // Parsing `encoded` into `profile` has checked it.
  Rewriter(const std::string& encoded, const ParsedProfile& profile)
      : root_(encoded), profile_(profile) {}

  std::string Rewrite() && {
    Survey();
    std::string out;
    for (pbf_reader root = root_; root;) {
      const char* const start = root.data().data();
      root.next();
      if (root.tag() == kMapping) {
        pbf_writer(out).add_message(kMapping, Mapping(root.get_string()));
      } else if (root.tag() == kLocation) {
        pbf_writer(out).add_message(kLocation, Location(root.get_string()));
      } else {
        root.skip();
        out.append(start, root.data().data());
      }
    }
    return out + additions_;
  }

 private:
  absl::Span<const FrameNames::Line> LinesOf(const pbf_reader& location) const {
    return profile_.names.Lines(profile_.names.PositionOf(
        profile_.frames_by_location.at(IntegerField(location, kId))));
  }
  std::string Text(FrameNames::StringId id) const {
    return std::string(profile_.names.String(id));
  }

  void Survey() {
    for (pbf_reader root = root_; root.next(kStringTable); root.skip())
      ++string_count_;
    for (pbf_reader root = root_; root.next(kFunction);) {
      last_function_ =
          std::max(last_function_, IntegerField(root.get_message(), kId));
    }
    for (pbf_reader root = root_; root.next(kLocation);) {
      const pbf_reader location = root.get_message();
      for (const FrameNames::Line& line : LinesOf(location)) {
        if (!RustName(Text(line.function)).empty())
          rust_mappings_.insert(IntegerField(location, kMappingId));
      }
    }
  }

  std::string Mapping(std::string mapping) const {
    if (!rust_mappings_.contains(IntegerField(pbf_reader(mapping), kId)))
      return mapping;
    for (int flag = kHasFunctions; flag <= kHasInlineFrames; ++flag)
      pbf_writer(mapping).add_bool(flag, true);
    return mapping;
  }

  std::string Location(const std::string& encoded) {
    const pbf_reader original(encoded);
    if (!rust_mappings_.contains(IntegerField(original, kMappingId)))
      return encoded;
    std::string location;
    for (const int field : {kId, int{kMappingId}, int{kAddress}}) {
      pbf_writer(location).add_uint64(field, IntegerField(original, field));
    }
    for (const FrameNames::Line& known : LinesOf(original)) {
      std::string line;
      pbf_writer(line).add_uint64(kFunctionId, FunctionId(known));
      pbf_writer(line).add_uint64(kLineNumber, known.number);
      pbf_writer(location).add_message(kLine, line);
    }
    return location;
  }

  uint64_t FunctionId(const FrameNames::Line& line) {
    uint64_t& id = functions_[{line.function, line.file}];
    if (id != 0) return id;
    id = ++last_function_;
    const std::string symbol = Text(line.function);
    const std::string readable = RustName(symbol);
    std::string function;
    pbf_writer fields(function);
    fields.add_uint64(kId, id);
    fields.add_uint64(kName, AddString(readable.empty() ? symbol : readable));
    fields.add_uint64(kSystemName, AddString(symbol));
    fields.add_uint64(kSourceFile, AddString(Text(line.file)));
    pbf_writer(additions_).add_message(kFunction, function);
    return id;
  }

  uint64_t AddString(const std::string& text) {
    pbf_writer(additions_).add_string(kStringTable, text);
    return string_count_++;
  }

  const pbf_reader root_;
  const ParsedProfile& profile_;
  std::set<uint64_t> rust_mappings_;
  std::map<std::pair<FrameNames::StringId, FrameNames::StringId>, uint64_t>
      functions_;
  uint64_t last_function_ = 0;
  uint64_t string_count_ = 0;
  std::string additions_;
};

}  // namespace

absl::StatusOr<std::string> ReadWithRustNames(const std::string& path,
                                              Symbolizer& symbolizer) {
  const absl::StatusOr<std::string> encoded = ReadDecompressed(path);
  absl::StatusOr<ParsedProfile> profile =
      encoded.ok() ? ParseProfile(*encoded) : encoded.status();
  if (!profile.ok()) {
    return absl::Status(
        profile.status().code(),
        "cannot read " + path + ": " + std::string(profile.status().message()));
  }
  symbolizer.AddLines(profile->snapshot, profile->names);
  ScratchVector<char> compressed;
  GzipWriter gzip(compressed);
  gzip.Write(Rewriter(*encoded, *profile).Rewrite());
  if (!gzip.Finish())
    return absl::ResourceExhaustedError("out of memory while encoding");
  return std::string(View(compressed));
}

}  // namespace heapsift::cli
