#include "cli/sources/profile_reader.h"

#include <fcntl.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/algorithm/hex.hpp>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "cli/text.h"
#include "profiler/encoders/pprof_fields.h"
#include "profiler/encoders/profile_view.h"

namespace heapsift::cli {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// A location takes about two bytes of a stack, and stands for a few calls.
constexpr size_t kMostCallsPerByte = 4;
constexpr size_t kMostCallsInSmallProfile = 1 << 19;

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

template <typename Visit>
void ForEachMessage(pbf_reader message, int field, Visit visit) {
  while (message.next(field)) visit(pbf_reader(TakeBytes(message)));
}

// For a profile that is whole, but that we cannot use.
void RefuseUnless(bool condition, const std::string& reason) {
  if (!condition) throw std::length_error(reason);
}

void SetBuildId(std::string_view hex, Snapshot::Module& module) {
  if (hex.size() > 2 * sizeof module.build_id_bytes) return;
  try {
    module.build_id_size =
        boost::algorithm::unhex(hex, &module.build_id_bytes[0]) -
        module.build_id_bytes;
  } catch (const boost::algorithm::hex_decode_error&) {
    // Go's own build ids are not hexadecimal, and no file is known by them.
  }
}

void ParseOwnFields(const pbf_reader& sample, Site& site) {
  const std::vector<uint64_t> counts =
      Integers(sample, SampleField::kLifetimes);
  for (size_t i = 0; i < std::min<size_t>(counts.size(), Lifetimes::kCounts);
       ++i)
    site.lifetimes.counts[i] = static_cast<float>(counts[i]);
  site.variance_per_byte =
      static_cast<float>(Integer(sample, SampleField::kVariancePerByte)) - 1;
}

// Throws protozero::exception at any damage, and std::length_error to refuse.
class ProfileParser {
 public:
  explicit ProfileParser(absl::string_view encoded)
      : root_(encoded.data(), encoded.size()),
        calls_left_(kMostCallsInSmallProfile +
                    kMostCallsPerByte * encoded.size()) {}

  // Call it first.
  void ParseStringsAndColumns();
  ParsedProfile ParseRest() &&;

 private:
  struct Columns {
    std::optional<size_t> objects;
    std::optional<size_t> bytes;
  };
  // Positions in the string table.
  struct Function {
    uint64_t name = 0;
    uint64_t system_name = 0;
    uint64_t file = 0;
    RuntimeId runtime = {};
    uint32_t line = 0;
  };
  struct Location {
    Frame frame = 0;
    std::vector<Function> functions;     // Inlined ones first.
    StackEnd end = StackEnd::kComplete;  // Unless it is a mark.
  };
  template <typename Value>
  using ById = std::unordered_map<uint64_t, Value>;

  template <typename Value>
  static const Value& Lookup(const ById<Value>& table, uint64_t id) {
    const auto entry = table.find(id);
    Require(entry != table.end());
    return entry->second;
  }

  std::string_view String(uint64_t index) const {
    Require(index < strings_.size());
    return strings_[index];
  }

  void ChooseColumn(size_t column, const pbf_reader& type);
  void ParseComments();
  void ParseMappings();
  StackEnd EndMarkedBy(const Location& location, uint64_t address) const;
  void ParseLocations();
  void ParseLabels(const pbf_reader& sample, Site& site);
  void ParseSample(const pbf_reader& sample);
  FrameNames NameFrames() const;

  const pbf_reader root_;
  size_t calls_left_;
  std::vector<std::string_view> strings_;
  Columns allocated_;
  Columns live_;
  ById<ModuleId> module_ids_;  // By the id of a mapping.
  ById<Function> functions_;
  ById<Location> locations_;
  ById<Snapshot::String> label_texts_;
  std::map<std::vector<std::pair<uint64_t, uint64_t>>, uint32_t> label_sets_;
  Snapshot snapshot_;
  ProfileFile file_;
};

// Go has alloc_ and inuse_ for each of objects and space. tcmalloc and
// gperftools have the last two alone, for what is in use. Datadog writes
// dashes, and heap for inuse.
void ProfileParser::ChooseColumn(size_t column, const pbf_reader& type) {
  const absl::string_view name =
      AbslView(String(Integer(type, ValueTypeField::kType)));
  const size_t separator = name.substr(0, sizeof "inuse").find_first_of("_-");
  const absl::string_view when =
      separator < name.size() ? name.substr(0, separator) : "";
  const absl::string_view what = name.substr(separator + 1);
  Columns* columns = when == "alloc" ? &allocated_
                     : when.empty() || when == "inuse" || when == "heap"
                         ? &live_
                         : nullptr;
  if (columns == nullptr) return;
  if ((what == "space" || what == "size") && !columns->bytes)
    columns->bytes = column;
  if (what == "objects" && !columns->objects) columns->objects = column;
}

void ProfileParser::ParseStringsAndColumns() {
  for (pbf_reader root = root_; root.next(ProfileField::kString);) {
    const protozero::data_view string = TakeBytes(root);
    strings_.emplace_back(string.data(), string.size());
  }
  size_t count = 0;
  ForEachMessage(root_, ProfileField::kSampleType,
                 [&](const pbf_reader& type) { ChooseColumn(count++, type); });
  Require(count != 0);
  RefuseUnless(
      allocated_.bytes || live_.bytes,
      "not a heap profile: it has none of the sample types inuse_space, "
      "alloc_space and space (one of mappings is for pprof only)");
  file_.has_in_use = live_.bytes.has_value();
  file_.has_counts =
      (file_.has_in_use ? live_ : allocated_).objects.has_value();
}

void ProfileParser::ParseComments() {
  std::unordered_set<uint64_t> seen;
  for (const uint64_t index : Integers(root_, ProfileField::kComment)) {
    if (seen.insert(index).second) file_.comments.emplace_back(String(index));
  }
  // Every release has written the second.
  file_.is_ours =
      std::ranges::any_of(file_.comments, [](const std::string& comment) {
        return comment.starts_with(kFactsComment) ||
               comment.starts_with("sample interval: ");
      });
}

// A mapping is one segment. Those of one module are adjacent, and share an
// entry of the string table.
void ProfileParser::ParseMappings() {
  module_ids_[0] = kNoModule;  // Id 0 means none.
  Snapshot::Module* module = nullptr;
  uint64_t module_file = 0;
  ForEachMessage(root_, ProfileField::kMapping, [&](const pbf_reader& mapping) {
    const uint64_t file = Integer(mapping, MappingField::kFile);
    if (module == nullptr || file != module_file ||
        module->segment_count == Snapshot::Module::kMaxSegments) {
      const size_t count = snapshot_.modules.size();
      RefuseUnless(count < kMaxModules, absl::StrCat("the profile has over ",
                                                     kMaxModules, " modules"));
      snapshot_.AddModule({.id = static_cast<ModuleId>(count + 1)},
                          String(file).substr(0, PATH_MAX));
      RefuseUnless(!snapshot_.failed(), "out of memory");
      module = &snapshot_.modules[count];
      module_file = file;
      SetBuildId(String(Integer(mapping, MappingField::kBuildId)), *module);
    }
    module->code_segments[module->segment_count++] = {
        Integer(mapping, MappingField::kStart),
        Integer(mapping, MappingField::kLimit),
        Integer(mapping, MappingField::kOffset)};
    module_ids_[Integer(mapping, MappingField::kId)] = module->id;
  });
}

// Several ends share the name [unwind failed], and its address tells them
// apart. Releases up to 0.2 gave it none.
StackEnd ProfileParser::EndMarkedBy(const Location& location,
                                    uint64_t address) const {
  if (!file_.is_ours || location.functions.size() != 1)
    return StackEnd::kComplete;
  const std::string_view name = String(location.functions[0].name);
  for (size_t end = address; end < kStackEndCount; ++end) {
    if (RootFrameName(static_cast<StackEnd>(end)) == name)
      return static_cast<StackEnd>(end);
  }
  return StackEnd::kComplete;
}

void ProfileParser::ParseLocations() {
  functions_[0] = {};
  ForEachMessage(
      root_, ProfileField::kFunction, [&](const pbf_reader& function) {
        functions_[Integer(function, FunctionField::kId)] = {
            Integer(function, FunctionField::kName),
            Integer(function, FunctionField::kSystemName),
            Integer(function, FunctionField::kFile),
            StoredRuntimeId(Integer(function, FunctionField::kRuntime))};
      });
  std::unordered_set<Frame> taken;
  uint64_t spare = kFrameAddressMask;
  ForEachMessage(
      root_, ProfileField::kLocation, [&](const pbf_reader& message) {
        Location location;
        ForEachMessage(
            message, LocationField::kLine, [&](const pbf_reader& line) {
              location.functions.push_back(
                  Lookup(functions_, Integer(line, LineField::kFunction)));
              location.functions.back().line =
                  Integer(line, LineField::kNumber);
            });
        const uint64_t address = Integer(message, LocationField::kAddress);
        location.end = EndMarkedBy(location, address);
        ModuleId module =
            Lookup(module_ids_, Integer(message, LocationField::kMapping));
        // Only the frames of scripts have a name but no symbol.
        if (file_.is_ours && module == kNoModule &&
            !location.functions.empty() &&
            String(location.functions[0].system_name).empty() &&
            !String(location.functions[0].name).starts_with("0x"))
          module = kSyntheticModule;
        location.frame = MakeFrame(module, address & kFrameAddressMask);
        // Many locations may lack an address, but a frame can have only one
        // name.
        while (!taken.insert(location.frame).second &&
               !location.functions.empty())
          location.frame = MakeFrame(module, spare--);
        locations_[Integer(message, LocationField::kId)] = std::move(location);
      });
}

void ProfileParser::ParseLabels(const pbf_reader& sample, Site& site) {
  std::vector<std::pair<uint64_t, uint64_t>> labels;
  ForEachMessage(sample, SampleField::kLabel, [&](const pbf_reader& label) {
    const uint64_t key = Integer(label, LabelField::kKey);
    const uint64_t number = Integer(label, LabelField::kNumber) & INT64_MAX;
    if (const uint64_t text = Integer(label, LabelField::kText)) {
      // pprof marks the samples of a base, which belong with the others.
      if (String(key) != "pprof::base") labels.emplace_back(key, text);
    } else if (String(key) == "bytes" && number != 0) {
      site.size_class = std::bit_width(number - 1);
    }
  });
  if (labels.empty()) return;
  const auto text_of = [&](uint64_t index) {
    constexpr size_t kLongest = 256;
    const auto [text, is_new] = label_texts_.try_emplace(index);
    if (is_new)
      text->second = snapshot_.AddText(String(index).substr(0, kLongest));
    return text->second;
  };
  const auto [set, is_new] =
      label_sets_.emplace(labels, label_sets_.size() + 1);
  for (size_t i = 0; is_new && i < labels.size(); ++i)
    snapshot_.labels.push_back(
        {set->second, text_of(labels[i].first), text_of(labels[i].second)});
  site.label_set = set->second;
}

void ProfileParser::ParseSample(const pbf_reader& sample) {
  std::vector<Frame> frames;
  size_t calls = 0;
  StackEnd end = StackEnd::kComplete;
  for (const uint64_t id : Integers(sample, SampleField::kLocations)) {
    const Location& location = Lookup(locations_, id);
    frames.push_back(location.frame);
    end = location.end;
    calls += std::max<size_t>(location.functions.size(), 1);
    if (calls > kMostCallsInStack) {
      throw std::length_error(
          absl::StrCat("a stack is over ", kMostCallsInStack, " frames deep"));
    }
  }
  if (calls > calls_left_) {
    throw std::length_error(
        absl::StrCat("its stacks have over ", kMostCallsPerByte,
                     " inlined frames for each byte of the profile"));
  }
  calls_left_ -= calls;

  const std::vector<uint64_t> values = Integers(sample, SampleField::kValues);
  const auto value = [&](std::optional<size_t> column) -> int64_t {
    if (!column) return 0;
    Require(*column < values.size());
    // No real figure comes near, and a difference of two cannot overflow.
    constexpr int64_t kLargest = int64_t{1} << 61;
    const auto number = static_cast<int64_t>(values[*column]);
    file_.is_difference |= number < 0;
    return std::clamp(number, -kLargest, kLargest);
  };
  Site site = {
      .id = snapshot_.sites.size() + 1,
      .stack = snapshot_.AddStack({frames, end}),
      .allocated = {value(allocated_.objects), value(allocated_.bytes)},
      .live = {value(live_.objects), value(live_.bytes)}};
  ParseLabels(sample, site);
  if (file_.is_ours) ParseOwnFields(sample, site);
  snapshot_.sites.push_back(site);
}

FrameNames ProfileParser::NameFrames() const {
  std::vector<Frame> frames;
  frames.reserve(locations_.size());
  for (const auto& [id, location] : locations_)
    frames.push_back(location.frame);
  FrameNames names(frames);
  RefuseUnless(!names.failed(), "out of memory");
  std::vector<FrameNames::StringId> ids(strings_.size());
  const auto intern = [&](uint64_t index) {
    const std::string_view text = String(index);
    return ids[index] != 0 ? ids[index] : ids[index] = names.Intern(text);
  };
  for (const auto& [id, location] : locations_) {
    std::vector<FrameNames::Line> lines;
    for (const Function& function : location.functions) {
      // A mangled name shows the language, and tells overloads apart.
      const std::string_view symbol = String(function.system_name);
      const bool is_mangled = symbol.starts_with("_Z") ||
                              symbol.starts_with("_R") ||
                              String(function.name).empty();
      FrameNames::Line line = {
          intern(is_mangled ? function.system_name : function.name),
          intern(function.file), function.line};
      if (intern(function.name) != line.function)
        line.readable = intern(function.name);
      line.runtime = function.runtime;
      lines.push_back(line);
    }
    if (!lines.empty()) names.SetLines(names.PositionOf(location.frame), lines);
  }
  return names;
}

ParsedProfile ProfileParser::ParseRest() && {
  ParseComments();
  ParseMappings();
  ParseLocations();
  ForEachMessage(root_, ProfileField::kSample,
                 [&](const pbf_reader& sample) { ParseSample(sample); });
  RefuseUnless(!snapshot_.failed(), "out of memory");
  snapshot_.header.settings.interval = Integer(root_, ProfileField::kPeriod);
  file_.time_nanos =
      static_cast<int64_t>(Integer(root_, ProfileField::kTimeNanos));
  file_.duration_nanos =
      static_cast<int64_t>(Integer(root_, ProfileField::kDurationNanos));
  // Other tools give any profile a duration.
  file_.is_difference |= file_.is_ours && file_.duration_nanos != 0;
  FrameNames names = NameFrames();
  return {std::move(snapshot_), std::move(names), std::move(file_)};
}

// What the file's size or its gzip trailer says, which is never too much for a
// whole file. 0 for a pipe.
uint64_t LeastUnpackedSize(const std::string& path, bool is_packed) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  if (error) return 0;
  uint32_t trailer = 0;
  File::OpenForReading(path.c_str())
      .Read(size - sizeof trailer, &trailer, sizeof trailer);
  // Deflate packs 1,032 to 1 at best, so more than that is damage.
  return !is_packed ? size : trailer / 1032 <= size ? trailer : 0;
}

}  // namespace

absl::StatusOr<std::string> ReadUnpacked(const std::string& path) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(
      gzopen(path.c_str(), "rbe"), &gzclose);
  if (file == nullptr) return absl::UnavailableError(std::strerror(errno));
  const auto too_large = [] {
    return absl::ResourceExhaustedError("the profile is over 1 GiB unpacked");
  };
  if (LeastUnpackedSize(path, gzdirect(file.get()) == 0) > kMostProfileBytes)
    return too_large();
  std::string content;
  std::array<char, 65536> chunk;
  int length = 0;
  while ((length = gzread(file.get(), chunk.data(), chunk.size())) > 0) {
    if (content.size() + length > kMostProfileBytes) return too_large();
    content.append(chunk.data(), length);
  }
  // A file that ends early reads without an error, but leaves one here.
  int error = Z_OK;
  gzerror(file.get(), &error);
  if (error == Z_ERRNO) return absl::UnavailableError(std::strerror(errno));
  if (error != Z_OK) return absl::DataLossError("the gzip data is damaged");
  return content;
}

absl::StatusOr<ParsedProfile> ParseProfile(absl::string_view encoded) {
  if (absl::StartsWith(encoded, kTextProfileStart)) {
    return absl::InvalidArgumentError(
        "it is a profile in text form, which `pprof -proto` converts");
  }
  ProfileParser parser(encoded);
  bool is_heap_profile = false;
  try {
    parser.ParseStringsAndColumns();
    is_heap_profile = true;
    return std::move(parser).ParseRest();
  } catch (const protozero::exception&) {
    return absl::DataLossError(is_heap_profile
                                   ? "the profile is damaged"
                                   : "damaged, or not a heap profile");
  } catch (const std::length_error& refusal) {
    return absl::OutOfRangeError(refusal.what());
  }
}

}  // namespace heapsift::cli
