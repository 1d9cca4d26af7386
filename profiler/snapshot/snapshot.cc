#include "profiler/snapshot/snapshot.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "base/hash.h"
#include "base/options.h"

namespace heapsift {
namespace {

// No real total comes near, and a sum of a few cannot overflow.
constexpr double kLargestValue = 0x1p62;

// Rounds at a threshold that is random across sites, so that fractions do not
// add up to a bias, but fixed for each, so that a growing total never falls.
int64_t Round(double value, Ref site) {
  const auto whole = static_cast<int64_t>(std::min(value, kLargestValue));
  const double threshold = static_cast<double>(Mix(site) >> 11) * 0x1p-53;
  return whole + (value - static_cast<double>(whole) > threshold ? 1 : 0);
}

Amount ToAmount(Weight weight, Ref site) {
  return {Round(static_cast<double>(weight.objects) / Weight::kOne, site),
          Round(static_cast<double>(weight.bytes) / Weight::kOne, site)};
}

// The index of the element with `ref`, or the size if there is none.
template <typename T>
size_t IndexOf(const ScratchVector<T>& elements, Ref ref) {
  // A site usually follows its stack directly.
  if (!elements.empty() && elements[elements.size() - 1].ref == ref) {
    return elements.size() - 1;
  }
  const T* found = std::lower_bound(
      elements.begin(), elements.end(), ref,
      [](const T& element, Ref wanted) { return element.ref < wanted; });
  return found != elements.end() && found->ref == ref ? found - elements.begin()
                                                      : elements.size();
}

// Copies the start of `bytes`, and leaves the rest.
template <typename Record>
bool TakeRecord(std::string_view& bytes, Record& record) {
  if (bytes.size() < sizeof record) return false;
  memcpy(&record, bytes.data(), sizeof record);
  bytes.remove_prefix(sizeof record);
  return true;
}

class SnapshotReader {
 public:
  SnapshotReader(const ByteSource& source, Snapshot& snapshot,
                 BirthRange births)
      : source_(source), snapshot_(snapshot), births_(births) {}

  SnapshotStatus ReadRecords();

 private:
  // Each returns false for a corrupt record.
  bool Parse(RecordType type, Ref ref, std::string_view bytes);
  bool ParseModule(std::string_view bytes);
  bool ParseStack(Ref ref, std::string_view bytes);
  bool ParseSite(Ref ref, std::string_view bytes);
  bool ParseSampleBlock(std::string_view bytes);

  void AddMissingSitesToOverflow();
  bool CountOnlyChosenSamples();

  bool out_of_memory() const {
    return snapshot_.modules.failed() || snapshot_.stacks.failed() ||
           snapshot_.sites.failed() || snapshot_.frames.failed() ||
           snapshot_.paths.failed() || chosen_.failed();
  }

  const ByteSource& source_;
  Snapshot& snapshot_;
  BirthRange births_;
  ScratchVector<SampleSlot> chosen_;
};

SnapshotStatus SnapshotReader::ReadRecords() {
  ScratchVector<char> buffer;
  if (!buffer.Resize(kMaxRecordSize)) return SnapshotStatus::kNoMemory;
  const uint64_t end = snapshot_.header.end;
  for (uint64_t offset = snapshot_.header.size; offset < end;) {
    std::string_view window(buffer.data(),
                            std::min<uint64_t>(buffer.size(), end - offset));
    if (!source_.Read(offset, buffer.data(), window.size())) {
      return SnapshotStatus::kTruncated;
    }
    const uint64_t window_offset = offset;
    while (!window.empty()) {
      RecordHeader record{};
      memcpy(&record, window.data(), sizeof record);
      if (record.size > window.size() && offset != window_offset) break;
      const bool valid =
          record.size != 0 && record.size % kWordSize == 0 &&
          record.size <= window.size() &&
          Parse(record.type, offset / kWordSize, {window.data(), record.size});
      if (out_of_memory()) return SnapshotStatus::kNoMemory;
      if (!valid) return SnapshotStatus::kCorrupt;
      window.remove_prefix(record.size);
      offset += record.size;
    }
  }
  if (snapshot_.header.missing_bytes != 0) AddMissingSitesToOverflow();
  return births_ == BirthRange{} || CountOnlyChosenSamples()
             ? SnapshotStatus::kOk
             : SnapshotStatus::kNoMemory;
}

// A ledger that could not grow lacks its newest sites, but has the right
// totals. The allocated total is left short, since a remainder could fall
// between dumps.
void SnapshotReader::AddMissingSitesToOverflow() {
  if (snapshot_.sites.empty()) return;
  const HeapTotals& totals = snapshot_.header.totals;
  const auto add_rest = [&](Amount Snapshot::Site::*amount, uint64_t total) {
    uint64_t rest = std::min(total, static_cast<uint64_t>(kLargestValue) - 1);
    for (const Snapshot::Site& site : snapshot_.sites) {
      rest -= std::min<uint64_t>(rest, (site.*amount).bytes);
    }
    (snapshot_.sites[0].*amount).bytes += static_cast<int64_t>(rest);
  };
  add_rest(&Snapshot::Site::live, totals.live_bytes / Weight::kOne);
  add_rest(&Snapshot::Site::at_peak, totals.peak_bytes / Weight::kOne);
}

bool SnapshotReader::ParseSampleBlock(std::string_view bytes) {
  if (bytes.size() != sizeof(SampleBlockRecord)) return false;
  if (births_ == BirthRange{}) return true;
  bytes.remove_prefix(sizeof(RecordHeader));
  for (SampleSlot slot{}; TakeRecord(bytes, slot);) {
    const uint32_t birth = slot.tag.birth_or_next_free;
    if (slot.tag.site != 0 && birth >= births_.first && birth <= births_.last) {
      chosen_.push_back(slot);
    }
  }
  return true;
}

bool SnapshotReader::CountOnlyChosenSamples() {
  // With one more, for samples of sites that are newer than the snapshot.
  ScratchVector<Weight> sums;
  if (!sums.Resize(snapshot_.sites.size() + 1)) return false;
  for (const SampleSlot& slot : chosen_) {
    Weight& sum = sums[IndexOf(snapshot_.sites, slot.tag.site)];
    sum = {sum.objects + slot.weight.objects, sum.bytes + slot.weight.bytes};
  }
  for (size_t i = 0; i < snapshot_.sites.size(); ++i) {
    // A slot may have been reused while we read it.
    Amount& live = snapshot_.sites[i].live;
    const Amount chosen = ToAmount(sums[i], snapshot_.sites[i].ref);
    live = {std::min(live.objects, chosen.objects),
            std::min(live.bytes, chosen.bytes)};
  }
  return true;
}

bool SnapshotReader::Parse(RecordType type, Ref ref, std::string_view bytes) {
  switch (type) {
    case RecordType::kModule:
      return ParseModule(bytes);
    case RecordType::kStack:
      return ParseStack(ref, bytes);
    case RecordType::kSite:
      return ParseSite(ref, bytes);
    case RecordType::kSampleBlock:
      return ParseSampleBlock(bytes);
    case RecordType::kPadding:
      return true;
  }
  return false;
}

bool SnapshotReader::ParseModule(std::string_view bytes) {
  Snapshot::Module module = {{}, snapshot_.paths.size()};
  const ModuleRecord& record = module.record;
  if (!TakeRecord(bytes, module.record) || record.id == kNoModule ||
      record.path_size > bytes.size() ||
      record.build_id_size > sizeof record.build_id ||
      record.segment_count > ModuleRecord::kMaxSegments ||
      snapshot_.modules.size() >= kMaxModules) {
    return false;
  }
  snapshot_.paths.Append({bytes.data(), record.path_size});
  if (snapshot_.modules.push_back(module) && record.is_executable != 0) {
    std::swap(snapshot_.modules[0], *(snapshot_.modules.end() - 1));
  }
  return true;
}

bool SnapshotReader::ParseStack(Ref ref, std::string_view bytes) {
  StackRecord record{};
  if (!TakeRecord(bytes, record) || record.shape.depth > kMaxDepthLimit ||
      record.shape.depth * sizeof(Frame) != bytes.size() ||
      static_cast<size_t>(record.shape.end) >= kStackEndCount) {
    return false;
  }
  snapshot_.stacks.push_back(
      {ref, record.shape.end, record.shape.depth, snapshot_.frames.size()});
  snapshot_.frames.Append(
      {reinterpret_cast<const Frame*>(bytes.data()), record.shape.depth});
  return true;
}

bool SnapshotReader::ParseSite(Ref ref, std::string_view bytes) {
  SiteRecord record{};
  if (!TakeRecord(bytes, record)) return false;
  SiteCounters& counters = record.counters;
  // A mismatch that lasts means that the writer stopped or died in mid-update.
  // Each word is whole then, and they differ by one sample at most.
  constexpr int kMostRereads = 64;
  for (int i = 0; i < kMostRereads && counters.checksum != counters.Checksum();
       ++i) {
    const SiteCounters previous = counters;
    if (!source_.ReadObject(ref * kWordSize + offsetof(SiteRecord, counters),
                            counters)) {
      return false;
    }
    if (previous.Checksum() == counters.Checksum()) break;
  }
  const size_t stack = IndexOf(snapshot_.stacks, record.stack);
  // Written so that NaN fails.
  if (stack == snapshot_.stacks.size() ||
      record.size_class > SiteRecord::kAnySize ||
      !(counters.allocated_objects >= 0 && counters.allocated_bytes >= 0)) {
    return false;
  }
  const bool changed_since_peak =
      counters.peak_epoch >= snapshot_.header.totals.peak_epoch;
  snapshot_.sites.push_back(
      {.ref = ref,
       .stack = static_cast<uint32_t>(stack),
       .size_class = record.size_class,
       .allocated = {Round(counters.allocated_objects, ref),
                     Round(counters.allocated_bytes, ref)},
       .live = ToAmount(counters.live, ref),
       .at_peak = ToAmount(
           changed_since_peak ? counters.at_peak : counters.live, ref)});
  return true;
}

}  // namespace

SnapshotStatus ReadRecordsHeader(const ByteSource& source,
                                 RecordsHeader& header) {
  // Every version begins with the magic number, the version and a size.
  header = {};
  if (!source.ReadObject(0, header.magic)) return SnapshotStatus::kTruncated;
  if (header.magic != kRecordsMagic) return SnapshotStatus::kNotRecords;
  if (!source.Read(0, &header, offsetof(RecordsHeader, end))) {
    return SnapshotStatus::kTruncated;
  }
  if (header.version > kRecordsVersion) return SnapshotStatus::kNewerFormat;
  if (!source.ReadObject(0, header)) return SnapshotStatus::kTruncated;
  constexpr uint64_t kLargestEnd = uint64_t{UINT32_MAX} * kWordSize;
  const bool valid = header.version == kRecordsVersion &&
                     header.size >= sizeof header &&
                     header.size <= header.end && header.end <= kLargestEnd &&
                     (header.size | header.end) % kWordSize == 0;
  header.process.program[sizeof header.process.program - 1] = '\0';
  return valid ? SnapshotStatus::kOk : SnapshotStatus::kCorrupt;
}

SnapshotStatus TakeSnapshot(const ByteSource& source, Snapshot& snapshot,
                            BirthRange births) {
  snapshot = {};
  const SnapshotStatus status = ReadRecordsHeader(source, snapshot.header);
  if (status != SnapshotStatus::kOk) return status;
  return SnapshotReader(source, snapshot, births).ReadRecords();
}

}  // namespace heapsift
