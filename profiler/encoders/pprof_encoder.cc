#include "profiler/encoders/pprof_encoder.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "base/word_map.h"
#include "profiler/encoders/gzip_writer.h"
#include "profiler/encoders/pprof_fields.h"
#include "profiler/encoders/proto_writer.h"

namespace heapsift {
namespace {

// Repeated fields may be interleaved, so strings, functions and root locations
// are written as they come up, between other messages.
class Encoder {
 public:
  Encoder(const Snapshot& snapshot, const FrameNames& names,
          const ProfileView& view, ByteSink out)
      : snapshot_(snapshot), names_(names), view_(view), out_(out) {}

  bool Encode() {
    // The strings of `names_` come first, and so keep their numbers.
    for (size_t id = 0; id <= names_.string_count(); ++id) {
      AddString(names_.String(id));
    }
    bytes_ = AddString("bytes");
    WriteHeader();
    if (!mapping_of_.Resize(names_.frames().size())) return false;
    for (const Snapshot::Module& module : snapshot_.modules) {
      WriteMappings(module);
    }
    for (size_t i = 0; i < names_.frames().size(); ++i) {
      is_synthetic_ = FrameModule(names_.frames()[i]) == kSyntheticModule;
      WriteLocation(mapping_of_[i], FrameAddress(names_.frames()[i]),
                    names_.Lines(i));
    }
    is_synthetic_ = false;
    WriteLabelStrings();
    for (const Snapshot::Site& site : view_.sites) {
      if (view_.Shows(site)) WriteSample(site);
    }
    out_(proto_.view());
    return !proto_.failed() && !functions_.failed() && !labels_by_set_.failed();
  }

 private:
  template <typename Body>
  void Message(int field, Body write_body) {
    proto_.Nested(field, write_body);
    FlushIfLarge();
  }

  void FlushIfLarge() {
    if (proto_.view().size() < 3072) return;
    out_(proto_.view());
    proto_.Clear();
  }

  uint32_t AddString(std::string_view text) {
    proto_.Bytes(ProfileField::kString, text);
    FlushIfLarge();
    return string_count_++;
  }

  uint32_t WriteValueType(int field, std::string_view type, uint32_t unit) {
    const uint32_t name = AddString(type);
    Message(field, [&] {
      proto_.Integer(ValueTypeField::kType, name);
      proto_.Integer(ValueTypeField::kUnit, unit);
    });
    return name;
  }

  void WriteHeapTypes();
  void WriteRegionTypes();
  void WriteHeader();
  void WriteLabelStrings();
  void WriteLabels(uint32_t set);
  void WriteSizeLabel(uint32_t key, uint64_t bytes);
  void WriteOwnFields(const Snapshot::Site& site);
  void WriteMappings(const Snapshot::Module& module);
  uint32_t FunctionId(const FrameNames::Line& line);
  uint32_t WriteLocation(uint32_t mapping, uint64_t address,
                         absl::Span<const FrameNames::Line> lines);
  uint32_t RootLocation(StackEnd end);
  void WriteSample(const Snapshot::Site& site);

  const Snapshot& snapshot_;
  const FrameNames& names_;
  const ProfileView& view_;
  const ByteSink out_;
  ProtoWriter proto_;
  WordMap functions_;
  // The position of a set's first label, from 1. Its others follow it.
  WordMap labels_by_set_;
  uint32_t first_label_string_ = 0;     // Each label has two.
  bool is_synthetic_ = false;           // The location that is being written.
  ScratchVector<uint32_t> mapping_of_;  // By position in names_.frames().
  uint32_t root_locations_[kStackEndCount] = {};
  uint32_t string_count_ = 0;
  uint32_t mapping_count_ = 0;
  uint32_t location_count_ = 0;
  uint32_t bytes_ = 0;
  uint32_t kind_key_ = 0;  // The names of the kinds of region follow it.
};

void Encoder::WriteHeapTypes() {
  const uint32_t count = AddString("count");
  WriteValueType(ProfileField::kSampleType, "alloc_objects", count);
  const uint32_t alloc_space =
      WriteValueType(ProfileField::kSampleType, "alloc_space", bytes_);
  WriteValueType(ProfileField::kSampleType, "inuse_objects", count);
  WriteValueType(ProfileField::kSampleType, "inuse_space", bytes_);
  WriteValueType(ProfileField::kPeriodType, "space", bytes_);
  proto_.Integer(ProfileField::kPeriod, view_.header->settings.interval);
  // In a C program, the plugins' calls come to malloc through this.
  proto_.Integer(ProfileField::kDropFrames,
                 AddString(R"(operator new(\[\])?|_Zn[aw]m.*)"));
  if (view_.prefer_allocated) {
    proto_.Integer(ProfileField::kDefaultSampleType, alloc_space);
  }
}

void Encoder::WriteRegionTypes() {
  WriteValueType(ProfileField::kSampleType, "mappings", AddString("count"));
  WriteValueType(ProfileField::kSampleType, "mapped_space", bytes_);
  if (view_.knows_residence) {
    WriteValueType(ProfileField::kSampleType, "resident_space", bytes_);
  }
  WriteValueType(ProfileField::kPeriodType, "space", bytes_);
  proto_.Integer(ProfileField::kPeriod, 1);
  kind_key_ = AddString("kind");
  AddString("mmap");
  AddString("thread");
}

void Encoder::WriteHeader() {
  if (view_.of_regions) {
    WriteRegionTypes();
  } else {
    WriteHeapTypes();
  }
  proto_.Integer(ProfileField::kTimeNanos, view_.time_nanos);
  proto_.Integer(ProfileField::kDurationNanos, view_.duration_nanos);

  ForEachComment(snapshot_, names_, view_, [&](std::string_view comment) {
    proto_.Integer(ProfileField::kComment, AddString(comment));
  });
}

void Encoder::WriteLabelStrings() {
  first_label_string_ = string_count_;
  for (size_t i = 0; i < snapshot_.labels.size(); ++i) {
    const Snapshot::Label& label = snapshot_.labels[i];
    if (label.label_set != 0 && labels_by_set_.Find(label.label_set) == 0)
      labels_by_set_.Set(label.label_set, i + 1);
    for (const Snapshot::String text : {label.key, label.value})
      AddString(TextBuffer<256>(Plain{snapshot_.Text(text)}).view());
  }
}

void Encoder::WriteSizeLabel(uint32_t key, uint64_t bytes) {
  if (bytes == 0) return;
  proto_.Nested(SampleField::kLabel, [&] {
    proto_.Integer(LabelField::kKey, key);
    proto_.Integer(LabelField::kNumber, bytes);
    proto_.Integer(LabelField::kUnit, bytes_);
  });
}

void Encoder::WriteLabels(uint32_t set) {
  const size_t first = set != 0 ? labels_by_set_.Find(set) : 0;
  for (size_t i = first - 1;
       i < snapshot_.labels.size() && snapshot_.labels[i].label_set == set;
       ++i) {
    // A full ledger may lack its text.
    if (snapshot_.labels[i].key.size == 0 ||
        snapshot_.labels[i].value.size == 0)
      continue;
    proto_.Nested(SampleField::kLabel, [&] {
      proto_.Integer(LabelField::kKey, first_label_string_ + 2 * i);
      proto_.Integer(LabelField::kText, first_label_string_ + 2 * i + 1);
    });
  }
}

void Encoder::WriteOwnFields(const Snapshot::Site& site) {
  const auto rounded = [](double value) {
    return static_cast<uint64_t>(std::min(value + 0.5, 0x1p62));
  };
  absl::Span<const float> counts = site.lifetimes.counts;
  while (!counts.empty() && counts.back() == 0) counts.remove_suffix(1);
  if (!counts.empty())
    proto_.Nested(SampleField::kLifetimes,
                  [&] { proto_.Varints(counts, rounded); });
  if (site.variance_per_byte >= 0)
    proto_.Integer(SampleField::kVariancePerByte,
                   rounded(site.variance_per_byte) + 1);
}

void Encoder::WriteMappings(const Snapshot::Module& module) {
  const uint32_t file = AddString(Path(Plain{snapshot_.Path(module)}).view());
  const uint32_t build_id =
      AddString(TextBuffer<256>(HexBytes{module.build_id()}).view());
  const FrameNames::Run run = names_.FramesOf(module.id);
  for (const CodeSegment& segment : module.segments()) {
    const uint32_t id = ++mapping_count_;
    bool is_complete = false;
    for (size_t i = run.begin; i < run.end; ++i) {
      const uint64_t address = FrameAddress(names_.frames()[i]);
      if (address < segment.start || address >= segment.limit) continue;
      mapping_of_[i] = id;
      if (names_.Lines(i).empty()) continue;
      const FrameNames::Line& line = names_.Lines(i)[0];
      // pprof would replace a readable name by the mangled one.
      is_complete |=
          line.number != 0 || (line.readable != 0 && !view_.for_scrapers);
    }
    Message(ProfileField::kMapping, [&] {
      proto_.Integer(MappingField::kId, id);
      proto_.Integer(MappingField::kStart, segment.start);
      proto_.Integer(MappingField::kLimit, segment.limit);
      proto_.Integer(MappingField::kOffset, segment.file_offset);
      proto_.Integer(MappingField::kFile, file);
      proto_.Integer(MappingField::kBuildId, build_id);
      // Any of these stops pprof from adding what it knows, so they are set
      // only when there is nothing left to add.
      for (int flag = MappingField::kHasFunctions;
           is_complete && flag <= MappingField::kHasInlineFrames; ++flag) {
        proto_.Integer(flag, 1);
      }
    });
  }
}

uint32_t Encoder::FunctionId(const FrameNames::Line& line) {
  const uint64_t key =
      uint64_t{line.function != 0 ? line.function : line.readable} << 32 |
      line.file;
  if (const uint32_t known = functions_.Find(key)) return known;
  const uint32_t id = functions_.size() + 1;
  functions_.Set(key, id);
  if (functions_.failed()) return 0;
  Message(ProfileField::kFunction, [&] {
    proto_.Integer(FunctionField::kId, id);
    // Equal names ask pprof to demangle, which would make <module> empty.
    proto_.Integer(FunctionField::kName,
                   line.readable != 0 ? line.readable : line.function);
    proto_.Integer(FunctionField::kSystemName,
                   is_synthetic_ ? 0 : line.function);
    proto_.Integer(FunctionField::kFile, line.file);
    proto_.Integer(FunctionField::kRuntime, line.runtime);
  });
  return id;
}

uint32_t Encoder::WriteLocation(uint32_t mapping, uint64_t address,
                                absl::Span<const FrameNames::Line> lines) {
  for (const FrameNames::Line& line : lines) FunctionId(line);
  Message(ProfileField::kLocation, [&] {
    proto_.Integer(LocationField::kId, ++location_count_);
    proto_.Integer(LocationField::kMapping, mapping);
    proto_.Integer(LocationField::kAddress, address);
    for (const FrameNames::Line& line : lines) {
      proto_.Nested(LocationField::kLine, [&] {
        proto_.Integer(LineField::kFunction, FunctionId(line));
        proto_.Integer(LineField::kNumber, line.number);
      });
    }
  });
  return location_count_;
}

// 0 for a complete stack.
uint32_t Encoder::RootLocation(StackEnd end) {
  uint32_t& location = root_locations_[static_cast<size_t>(end)];
  if (location == 0 && end != StackEnd::kComplete) {
    const FrameNames::Line line = {.function = AddString(RootFrameName(end))};
    // The address gives the cause, and is all that Alloy tells frames apart by.
    location = WriteLocation(0, static_cast<uint64_t>(end), {&line, 1});
  }
  return location;
}

void Encoder::WriteSample(const Snapshot::Site& site) {
  const Snapshot::Stack& stack = snapshot_.stacks[site.stack];
  const uint32_t root = view_.stored_comments ? 0 : RootLocation(stack.end);
  Message(ProfileField::kSample, [&] {
    proto_.Nested(SampleField::kLocations, [&] {
      proto_.Varints(snapshot_.Frames(stack),
                     [&](Frame frame) { return names_.PositionOf(frame) + 1; });
      if (root != 0) proto_.Varint(root);
    });
    proto_.Nested(SampleField::kValues, [&] {
      proto_.Varint(site.allocated.objects);
      proto_.Varint(site.allocated.bytes);
      if (!view_.of_regions) proto_.Varint(view_.InUse(site).objects);
      if (!view_.of_regions || view_.knows_residence)
        proto_.Varint(view_.InUse(site).bytes);
    });
    if (view_.of_regions) {
      proto_.Nested(SampleField::kLabel, [&] {
        proto_.Integer(LabelField::kKey, kind_key_);
        proto_.Integer(LabelField::kText,
                       kind_key_ + static_cast<uint32_t>(site.kind));
      });
    }
    WriteLabels(site.label_set);
    WriteSizeLabel(bytes_, site.size_label());
    if (!view_.for_scrapers) WriteOwnFields(site);
  });
}

}  // namespace

bool WritePprof(const Snapshot& snapshot, const FrameNames& names,
                const ProfileView& view, ByteSink out) {
  return !names.failed() && Encoder(snapshot, names, view, out).Encode();
}

bool EncodePprof(const Snapshot& snapshot, const FrameNames& names,
                 const ProfileView& view, ScratchVector<char>& out) {
  GzipWriter gzip(out);
  return WritePprof(snapshot, names, view,
                    [&](std::string_view bytes) { gzip.Write(bytes); }) &&
         gzip.Finish();
}

}  // namespace heapsift
