#include "cli/profiles/profile_reader.h"

#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>

#include "cli/profiles/proto_message.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMaxProfileBytes = size_t{1} << 30;

// Field numbers of profile.proto.
enum ProfileField {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kStringTable = 6,
  kComment = 13,
};
enum ValueTypeField { kTypeName = 1 };
enum SampleField { kLocationIds = 1, kValues = 2 };
enum MappingField { kMemoryStart = 2, kFileOffset = 4, kFileName = 5 };
enum LocationField { kMappingId = 2, kAddress = 3, kLine = 4 };
enum LineField { kFunctionId = 1 };
enum FunctionField { kName = 2 };
constexpr int kId = 1;  // In mappings, locations and functions alike.

class ProfileParser {
 public:
  explicit ProfileParser(absl::string_view encoded)
      : root_(encoded, &malformed_), strings_(root_.Strings(kStringTable)) {}

  absl::StatusOr<Profile> Parse() && {
    const std::optional<size_t> allocated = FindColumn("alloc_space");
    const std::optional<size_t> in_use = FindColumn("inuse_space");
    if (!allocated || !in_use) {
      return absl::DataLossError("damaged, or not a heap profile");
    }
    ParseMappings();
    ParseFunctions();
    ParseLocations();
    ParseSamples(*allocated, *in_use);
    for (const uint64_t index : root_.Integers(kComment)) {
      profile_.comments.emplace_back(String(index));
    }
    if (malformed_) return absl::DataLossError("the profile is damaged");
    return std::move(profile_);
  }

 private:
  struct Mapping {
    absl::string_view path;
    uint64_t load_base = 0;  // The address of file offset 0.
  };
  template <typename Value>
  using ById = std::unordered_map<uint64_t, Value>;

  absl::string_view String(uint64_t index) {
    if (index < strings_.size()) return strings_[index];
    malformed_ = true;
    return {};
  }

  template <typename Value>
  Value Lookup(const ById<Value>& table, uint64_t id) {
    const auto entry = table.find(id);
    if (entry != table.end()) return entry->second;
    malformed_ = true;
    return {};
  }

  std::optional<size_t> FindColumn(absl::string_view name) {
    const std::vector<absl::string_view> types = root_.Strings(kSampleType);
    for (size_t column = 0; column < types.size(); ++column) {
      const ProtoMessage type(types[column], &malformed_);
      if (String(type.Integer(kTypeName)) == name) return column;
    }
    return std::nullopt;
  }

  void ParseMappings() {
    mappings_[0] = {};  // Id 0 means none.
    for (const absl::string_view encoded : root_.Strings(kMapping)) {
      const ProtoMessage mapping(encoded, &malformed_);
      mappings_[mapping.Integer(kId)] = {
          String(mapping.Integer(kFileName)),
          mapping.Integer(kMemoryStart) - mapping.Integer(kFileOffset)};
    }
  }

  void ParseFunctions() {
    function_names_[0] = {};
    for (const absl::string_view encoded : root_.Strings(kFunction)) {
      const ProtoMessage function(encoded, &malformed_);
      function_names_[function.Integer(kId)] = String(function.Integer(kName));
    }
  }

  // A location is one frame for each of its lines, inlined ones first.
  void ParseLocations() {
    for (const absl::string_view encoded : root_.Strings(kLocation)) {
      const ProtoMessage location(encoded, &malformed_);
      const Mapping mapping = Lookup(mappings_, location.Integer(kMappingId));
      std::vector<absl::string_view> lines = location.Strings(kLine);
      if (lines.empty()) lines.emplace_back();
      const size_t first = profile_.frames.size();
      for (const absl::string_view line : lines) {
        const uint64_t id =
            ProtoMessage(line, &malformed_).Integer(kFunctionId);
        profile_.frames.push_back(
            {.function = std::string(Lookup(function_names_, id)),
             .module = std::string(mapping.path),
             .offset = location.Integer(kAddress) - mapping.load_base});
      }
      frame_ranges_[location.Integer(kId)] = {first, profile_.frames.size()};
    }
  }

  void ParseSamples(size_t allocated_column, size_t in_use_column) {
    for (const absl::string_view encoded : root_.Strings(kSample)) {
      const ProtoMessage message(encoded, &malformed_);
      const std::vector<uint64_t> values = message.Integers(kValues);
      if (allocated_column >= values.size() || in_use_column >= values.size()) {
        malformed_ = true;
        return;
      }
      Profile::Sample& sample = profile_.samples.emplace_back();
      sample.allocated_bytes = static_cast<int64_t>(values[allocated_column]);
      sample.in_use_bytes = static_cast<int64_t>(values[in_use_column]);
      for (const uint64_t id : message.Integers(kLocationIds)) {
        const auto [first, end] = Lookup(frame_ranges_, id);
        for (size_t i = first; i < end; ++i) sample.stack.push_back(i);
      }
    }
  }

  bool malformed_ = false;
  ProtoMessage root_;
  std::vector<absl::string_view> strings_;
  ById<Mapping> mappings_;
  ById<absl::string_view> function_names_;
  ById<std::pair<size_t, size_t>> frame_ranges_;
  Profile profile_;
};

absl::StatusOr<std::string> ReadDecompressed(const std::string& path) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(
      gzopen(path.c_str(), "rbe"), &gzclose);
  if (file == nullptr) return absl::UnavailableError(std::strerror(errno));
  std::string content;
  std::array<char, 65536> chunk;
  int length = 0;
  while ((length = gzread(file.get(), chunk.data(), chunk.size())) > 0) {
    content.append(chunk.data(), length);
    if (content.size() > kMaxProfileBytes) {
      return absl::ResourceExhaustedError("the profile is over 1 GiB");
    }
  }
  // A file that ends early reads without an error, but leaves one here.
  int error = Z_OK;
  gzerror(file.get(), &error);
  if (error == Z_ERRNO) return absl::UnavailableError(std::strerror(errno));
  if (error != Z_OK) return absl::DataLossError("the gzip data is damaged");
  return content;
}

}  // namespace

absl::StatusOr<Profile> ParseProfile(absl::string_view encoded) {
  return ProfileParser(encoded).Parse();
}

absl::StatusOr<Profile> ReadProfile(const std::string& path) {
  const absl::StatusOr<std::string> content = ReadDecompressed(path);
  if (!content.ok()) return content.status();
  return ParseProfile(*content);
}

}  // namespace heapsift::cli
