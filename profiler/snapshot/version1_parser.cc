#include "profiler/snapshot/version1_parser.h"

#include "base/options.h"

namespace heapsift {

bool Version1Parser::Parse(Ref ref, std::string_view bytes) {
  RecordHeader header{};
  memcpy(&header, bytes.data(), sizeof header);
  switch (header.type) {
    case v1::RecordType::kModule: {
      v1::ModuleRecord record{};
      return TakeRecord(bytes, record) &&
             AddModuleRecord(record, bytes, snapshot_);
    }
    case v1::RecordType::kStack:
      return ParseStack(ref, bytes);
    case v1::RecordType::kSite:
      return ParseSite(ref, bytes);
    case v1::RecordType::kSampleBlock:
      return ParseSampleBlock(bytes);
    case v1::RecordType::kPadding:
      return true;
  }
  return false;
}

bool Version1Parser::ParseStack(Ref ref, std::string_view bytes) {
  v1::StackRecord record{};
  if (!TakeRecord(bytes, record) || record.depth > kMaxDepthLimit ||
      record.depth * sizeof(Frame) != bytes.size() ||
      record.end >= v1::kStackEndCount) {
    return false;
  }
  const StackTrace trace = {
      {reinterpret_cast<const Frame*>(bytes.data()), record.depth},
      static_cast<StackEnd>(record.end)};
  stacks_.Set(ref, snapshot_.AddStack(trace) + 1);
  return true;
}

bool Version1Parser::ParseSite(Ref ref, std::string_view bytes) {
  v1::SiteRecord record{};
  if (!TakeRecord(bytes, record) || stacks_.Find(record.stack) == 0) {
    return false;
  }
  Snapshot::Site site = {.id = ref,
                         .stack = stacks_.Find(record.stack) - 1,
                         .size_class = record.size_class};
  const bool changed_since_peak =
      record.counters.peak_epoch >= snapshot_.header.totals.peak_mark;
  if (!SetAmounts(record.counters, changed_since_peak, site)) return false;
  if (snapshot_.sites.push_back(site) && scope_.samples) {
    sites_.Set(ref, snapshot_.sites.size());
  }
  return true;
}

bool Version1Parser::ParseSampleBlock(std::string_view bytes) {
  if (bytes.size() != sizeof(v1::SampleBlockRecord)) return false;
  bytes.remove_prefix(sizeof(RecordHeader));
  for (v1::SampleSlot slot{}; scope_.samples && TakeRecord(bytes, slot);) {
    if (slot.site == 0 || slot.weight.objects == 0) continue;
    snapshot_.samples.push_back(
        {.site = slot.site,
         .size = (slot.weight.bytes + slot.weight.objects / 2) /
                 slot.weight.objects,
         .birth_monotonic_nanos = slot.birth_tick * kNanosPerTick,
         .weight = slot.weight});
  }
  return true;
}

}  // namespace heapsift
