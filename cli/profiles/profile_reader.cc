#include "cli/profiles/profile_reader.h"

#include <zlib.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "cli/profiles/profile_fields.h"

namespace heapsift::cli {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr size_t kMaxProfileBytes = size_t{1} << 30;

// Fails as protozero does, so that ParseProfile catches all damage alike.
void Require(bool condition) {
  if (!condition) throw protozero::exception();
}

// These take the current field. protozero only asserts its wire type.
uint64_t TakeInteger(pbf_reader& message) {
  Require(message.has_wire_type(pbf_wire_type::varint));
  return message.get_uint64();
}

protozero::data_view TakeBytes(pbf_reader& message) {
  Require(message.has_wire_type(pbf_wire_type::length_delimited));
  return message.get_view();
}

// A singular field; 0 if absent.
uint64_t Integer(pbf_reader message, int field) {
  uint64_t value = 0;
  while (message.next(field)) value = TakeInteger(message);
  return value;
}

// A repeated field, packed or not.
std::vector<uint64_t> Integers(pbf_reader message, int field) {
  std::vector<uint64_t> values;
  while (message.next(field)) {
    if (message.has_wire_type(pbf_wire_type::length_delimited)) {
      for (uint64_t value : message.get_packed_uint64())
        values.push_back(value);
    } else {
      values.push_back(TakeInteger(message));
    }
  }
  return values;
}

std::vector<pbf_reader> Messages(pbf_reader message, int field) {
  std::vector<pbf_reader> messages;
  while (message.next(field)) messages.emplace_back(TakeBytes(message));
  return messages;
}

absl::Status OutOfMemory() {
  return absl::ResourceExhaustedError("out of memory");
}

void SetBuildId(std::string_view hex, Snapshot::Module& module) {
  if (hex.size() > 2 * sizeof module.build_id_bytes) return;
  // Debian 12 and 13 share no form of Abseil's decoder that both accept.
  for (size_t i = 0; i < hex.size() / 2; ++i) {
    uint8_t byte = 0;
    std::from_chars(hex.data() + 2 * i, hex.data() + 2 * i + 2, byte, 16);
    module.build_id_bytes[i] = static_cast<char>(byte);
  }
  module.build_id_size = hex.size() / 2;
}

// Throws protozero::exception at any damage.
class ProfileParser {
 public:
  explicit ProfileParser(absl::string_view encoded)
      : root_(encoded.data(), encoded.size()) {}

  // Call it first.
  void ParseStringsAndColumns() {
    for (pbf_reader root = root_; root.next(kStringTable);) {
      const protozero::data_view string = TakeBytes(root);
      strings_.emplace_back(string.data(), string.size());
    }
    allocated_ = {FindColumn("alloc_objects"), FindColumn("alloc_space")};
    live_ = {FindColumn("inuse_objects"), FindColumn("inuse_space")};
    Require(allocated_.bytes && live_.bytes);
  }

  absl::StatusOr<ParsedProfile> ParseRest() && {
    ParseMappings();
    if (snapshot_.failed()) return OutOfMemory();
    ParseFunctions();
    ParseLocations();
    ParseSamples();
    std::vector<std::string> comments;
    for (const uint64_t index : Integers(root_, kComment)) {
      comments.emplace_back(String(index));
    }
    snapshot_.header.settings.interval = Integer(root_, kPeriod);
    FrameNames names = NameFrames();
    if (snapshot_.failed() || names.failed()) return OutOfMemory();
    std::unordered_map<uint64_t, Frame> frames;
    for (const auto& [id, location] : locations_) frames[id] = location.frame;
    return ParsedProfile{std::move(snapshot_), std::move(names),
                         std::move(comments), std::move(frames)};
  }

 private:
  struct Columns {
    std::optional<size_t> objects;
    std::optional<size_t> bytes;
  };
  struct Function {
    std::string_view name;
    std::string_view file;
    uint32_t line = 0;
  };
  struct Location {
    Frame frame = 0;
    std::vector<Function> functions;  // Inlined ones first.
  };
  template <typename Value>
  using ById = std::unordered_map<uint64_t, Value>;

  template <typename Value>
  static const Value& Lookup(const ById<Value>& table, uint64_t id) {
    const auto entry = table.find(id);
    Require(entry != table.end());
    return entry->second;
  }

  static Amount AmountIn(const Columns& columns,
                         const std::vector<uint64_t>& values) {
    const auto value = [&](std::optional<size_t> column) -> int64_t {
      if (!column) return 0;
      Require(*column < values.size());
      return static_cast<int64_t>(values[*column]);
    };
    return {value(columns.objects), value(columns.bytes)};
  }

  std::string_view String(uint64_t index) const {
    Require(index < strings_.size());
    return strings_[index];
  }

  std::optional<size_t> FindColumn(std::string_view name) const {
    const std::vector<pbf_reader> types = Messages(root_, kSampleType);
    for (size_t column = 0; column < types.size(); ++column) {
      if (String(Integer(types[column], kTypeName)) == name) return column;
    }
    return std::nullopt;
  }

  // A mapping is one segment. Those of one module are adjacent, and share an
  // entry of the string table.
  void ParseMappings() {
    module_ids_[0] = kNoModule;  // Id 0 means none.
    Snapshot::Module* module = nullptr;
    uint64_t module_file = 0;
    for (const pbf_reader& mapping : Messages(root_, kMapping)) {
      const uint64_t file = Integer(mapping, kFileName);
      if (module == nullptr || file != module_file ||
          module->segment_count == Snapshot::Module::kMaxSegments) {
        const size_t count = snapshot_.modules.size();
        Require(count < kMaxModules);
        snapshot_.AddModule({.id = static_cast<ModuleId>(count + 1)},
                            String(file));
        if (snapshot_.failed()) return;
        module = &snapshot_.modules[count];
        module_file = file;
        SetBuildId(String(Integer(mapping, kBuildId)), *module);
      }
      module->code_segments[module->segment_count++] = {
          Integer(mapping, kMemoryStart), Integer(mapping, kMemoryLimit),
          Integer(mapping, kFileOffset)};
      module_ids_[Integer(mapping, kId)] = module->id;
    }
  }

  void ParseFunctions() {
    function_names_[0] = {};
    for (const pbf_reader& function : Messages(root_, kFunction)) {
      function_names_[Integer(function, kId)] = {
          String(Integer(function, kName)),
          String(Integer(function, kSourceFile))};
    }
  }

  void ParseLocations() {
    std::unordered_set<Frame> taken;
    Frame spare = MakeFrame(kNoModule, kFrameAddressMask);
    for (const pbf_reader& message : Messages(root_, kLocation)) {
      const uint64_t address = Integer(message, kAddress);
      Require(address <= kFrameAddressMask);
      Location location;
      location.frame =
          MakeFrame(Lookup(module_ids_, Integer(message, kMappingId)), address);
      for (const pbf_reader& line : Messages(message, kLine)) {
        location.functions.push_back(
            Lookup(function_names_, Integer(line, kFunctionId)));
        location.functions.back().line = Integer(line, kLineNumber);
      }
      // Marks such as [truncated] all lie at address 0, but a frame can have
      // only one name.
      while (!taken.insert(location.frame).second &&
             !location.functions.empty()) {
        location.frame = spare--;
      }
      locations_[Integer(message, kId)] = std::move(location);
    }
  }

  // Those with a text. Returns their set.
  uint32_t ParseLabels(const pbf_reader& sample) {
    std::vector<std::pair<uint64_t, uint64_t>> labels;
    for (const pbf_reader& label : Messages(sample, kLabel)) {
      if (const uint64_t text = Integer(label, kText))
        labels.emplace_back(Integer(label, kKey), text);
    }
    if (labels.empty()) return 0;
    const auto [set, is_new] =
        label_sets_.emplace(labels, label_sets_.size() + 1);
    for (size_t i = 0; is_new && i < labels.size(); ++i) {
      snapshot_.labels.push_back({set->second, LabelText(labels[i].first),
                                  LabelText(labels[i].second)});
    }
    return set->second;
  }

  int64_t InheritedBytes(const pbf_reader& sample) const {
    for (const pbf_reader& label : Messages(sample, kLabel)) {
      if (String(Integer(label, kKey)) == "inherited")
        return static_cast<int64_t>(Integer(label, kNumber) & INT64_MAX);
    }
    return 0;
  }

  Snapshot::String LabelText(uint64_t index) {
    constexpr size_t kLongest = 256;
    return snapshot_.AddText(String(index).substr(0, kLongest));
  }

  void ParseSamples() {
    for (const pbf_reader& sample : Messages(root_, kSample)) {
      std::vector<Frame> frames;
      for (const uint64_t id : Integers(sample, kLocationIds)) {
        frames.push_back(Lookup(locations_, id).frame);
      }
      Require(frames.size() <= UINT16_MAX);  // What a stack's depth can hold.
      const std::vector<uint64_t> values = Integers(sample, kValues);
      snapshot_.sites.push_back(
          {.id = snapshot_.sites.size() + 1,
           .stack = snapshot_.AddStack({frames, StackEnd::kComplete}),
           .label_set = ParseLabels(sample),
           .allocated = AmountIn(allocated_, values),
           .live = AmountIn(live_, values),
           .inherited_bytes = InheritedBytes(sample)});
    }
  }

  FrameNames NameFrames() const {
    std::vector<Frame> frames;
    for (const auto& [id, location] : locations_) {
      frames.push_back(location.frame);
    }
    FrameNames names(frames);
    if (names.failed()) return names;
    for (const auto& [id, location] : locations_) {
      std::vector<FrameNames::Line> lines;
      for (const Function& function : location.functions) {
        lines.push_back({names.Intern(function.name),
                         names.Intern(function.file), function.line});
      }
      if (!lines.empty()) {
        names.SetLines(names.PositionOf(location.frame), lines);
      }
    }
    return names;
  }

  const pbf_reader root_;
  std::vector<std::string_view> strings_;
  Columns allocated_;
  Columns live_;
  ById<ModuleId> module_ids_;  // By the id of a mapping.
  ById<Function> function_names_;
  ById<Location> locations_;
  std::map<std::vector<std::pair<uint64_t, uint64_t>>, uint32_t> label_sets_;
  Snapshot snapshot_;
};

}  // namespace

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

absl::StatusOr<ParsedProfile> ParseProfile(absl::string_view encoded) {
  ProfileParser parser(encoded);
  bool is_heap_profile = false;
  try {
    parser.ParseStringsAndColumns();
    is_heap_profile = true;
    return std::move(parser).ParseRest();
  } catch (const protozero::exception&) {
    return absl::DataLossError(is_heap_profile
                                   ? "the profile is damaged"
                                   : "damaged, or not a heap profile (one of "
                                     "mappings is for pprof only)");
  }
}

absl::StatusOr<ParsedProfile> ReadProfile(const std::string& path) {
  const absl::StatusOr<std::string> content = ReadDecompressed(path);
  if (!content.ok()) return content.status();
  return ParseProfile(*content);
}

}  // namespace heapsift::cli
