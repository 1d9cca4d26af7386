#include "profiler/snapshot/version2_parser.h"

#include <algorithm>

#include "base/hash.h"
#include "base/options.h"

namespace heapsift {
namespace {

// Holds a string's id until Finish has seen every string.
Snapshot::String Unlinked(uint32_t id) { return {id, 0}; }

// Visits the slots that are in use, if they are `wanted`. False if the block is
// corrupt. What lies past the end of a slot reads as zeroes.
template <typename Slot, typename Visit>
bool ParseSlots(std::string_view bytes, bool wanted, Visit visit) {
  constexpr size_t kShortest = offsetof(Slot, state) + sizeof Slot::state;
  v2::SlotBlockRecord block{};
  if (!TakeRecord(bytes, block) || block.stride < kShortest ||
      uint64_t{block.slot_count} * block.stride > bytes.size()) {
    return false;
  }
  for (size_t i = 0; wanted && i < block.slot_count; ++i) {
    Slot slot{};
    memcpy(&slot, bytes.data() + i * block.stride,
           std::min<size_t>(block.stride, sizeof slot));
    if (slot.state.site != 0) visit(slot);
  }
  return true;
}

}  // namespace

bool Version2Parser::Parse(Ref /*ref*/, std::string_view bytes) {
  RecordHeader header{};
  memcpy(&header, bytes.data(), sizeof header);
  switch (header.type) {
    case v2::RecordType::kVacant:
      return true;
    case v2::RecordType::kModule:
      return ParseModule(bytes);
    case v2::RecordType::kSite:
      return ParseSite(bytes);
    case v2::RecordType::kSampleBlock:
      return ParseSampleBlock(bytes);
    case v2::RecordType::kRegionBlock:
      return ParseRegionBlock(bytes);
    case v2::RecordType::kString:
      return ParseString(bytes);
    case v2::RecordType::kSyntheticFrame:
      return ParseSyntheticFrame(bytes);
    case v2::RecordType::kLabelSet:
      return ParseLabelSet(bytes);
    case v2::RecordType::kHistory:
      return ParseHistory(bytes);
    case v2::RecordType::kCgroup:
      return ParseCgroup(bytes);
  }
  return (static_cast<uint32_t>(header.type) & v2::kSkippable) != 0;
}

bool Version2Parser::ParseModule(std::string_view bytes) {
  v2::ModuleRecord record{};
  if (!TakeRecord(bytes, record) || record.id >= kMaxModules ||
      record.stamp == 0) {
    return false;
  }
  if (record.id >= stamps_by_module_.size() &&
      !stamps_by_module_.Resize(record.id + 1)) {
    return true;
  }
  // The id changed hands while we read.
  if (stamps_by_module_[record.id] != 0) return true;
  stamps_by_module_[record.id] = record.stamp;
  return AddModuleRecord(record, bytes, snapshot_);
}

// Sites of different sizes share a stack.
uint32_t Version2Parser::InternStack(const StackTrace& trace) {
  const uint64_t hash =
      HashWords(trace.frames, static_cast<uint64_t>(trace.end));
  if (const uint32_t position = stacks_by_hash_.Find(hash)) {
    const Snapshot::Stack& known = snapshot_.stacks[position - 1];
    if (known.end == trace.end && snapshot_.Frames(known) == trace.frames) {
      return position - 1;
    }
  }
  const uint32_t index = snapshot_.AddStack(trace);
  stacks_by_hash_.Set(hash, index + 1);
  return index;
}

bool Version2Parser::ParseSite(std::string_view bytes) {
  v2::SiteRecord record{};
  if (!TakeRecord(bytes, record)) return false;
  const v2::SiteRecord::Shape shape = record.shape;
  if (shape.depth > kMaxDepthLimit ||
      shape.depth * sizeof(Frame) > bytes.size() ||
      shape.end >= kStackEndCount) {
    return false;
  }
  Snapshot::Site site = {.id = record.id,
                         .size_class = shape.size_class,
                         .label_set = shape.labels,
                         .kind = static_cast<SiteKind>(shape.kind)};
  const bool changed_since_peak =
      record.counters.peak_mark >= snapshot_.header.totals.peak_mark;
  if (!SetAmounts(record.counters, changed_since_peak, site)) return false;
  const StackTrace stack = {
      {reinterpret_cast<const Frame*>(bytes.data()), shape.depth},
      static_cast<StackEnd>(shape.end)};
  bytes.remove_prefix(shape.depth * sizeof(Frame));
  if (v2::SiteLifetimes stored{};
      shape.has_lifetimes && TakeRecord(bytes, stored)) {
    std::ranges::transform(stored.counts, site.lifetimes.counts,
                           [](uint64_t count) {
                             return static_cast<float>(count) / Weight::kOne;
                           });
  }
  if (scope_.regions && site.kind == SiteKind::kFailure &&
      site.id == snapshot_.header.notices.last_failure_site) {
    snapshot_.failure_stack = InternStack(stack);
  }
  if (site.kind > (scope_.regions ? SiteKind::kThread : SiteKind::kMalloc)) {
    return true;
  }
  site.stack = InternStack(stack);
  snapshot_.sites.push_back(site);
  site_links_.push_back({record.module_stamps, record.place.number});
  return true;
}

void Version2Parser::AddNoise(const v2::SampleSlot& slot) {
  uint32_t position = noise_by_number_.Find(slot.state.site);
  if (position == 0) {
    if (!noise_.push_back({})) return;
    noise_by_number_.Set(slot.state.site, position = noise_.size());
  }
  const Weight weight =
      v2::SlotWeight(slot.size, slot.objects, slot.state.doublings);
  const double blocks = static_cast<double>(weight.objects) / Weight::kOne;
  const auto size = static_cast<double>(slot.size);
  noise_[position - 1].bytes += blocks * size;
  noise_[position - 1].variance +=
      blocks * std::max(blocks - 1, 0.0) * size * size;
}

bool Version2Parser::ParseSampleBlock(std::string_view bytes) {
  return ParseSlots<v2::SampleSlot>(
      bytes, /*wanted=*/true, [&](const auto& slot) {
        AddNoise(slot);
        if (!scope_.samples) return;
        snapshot_.samples.push_back(
            {.site = slot.state.site,
             .generation = slot.birth.generation,
             .address = slot.address,
             .size = slot.size,
             .birth_monotonic_nanos = slot.birth.tick * kNanosPerTick,
             .weight =
                 v2::SlotWeight(slot.size, slot.objects, slot.state.doublings),
             .age_at_birth_nanos = static_cast<int64_t>(std::min<uint64_t>(
                                       slot.age_at_birth, slot.birth.tick)) *
                                   kNanosPerTick,
             .home = slot.home});
      });
}

bool Version2Parser::ParseRegionBlock(std::string_view bytes) {
  return ParseSlots<v2::RegionSlot>(
      bytes, scope_.regions, [&](const auto& slot) {
        snapshot_.regions.push_back(
            {.site = slot.state.site,
             .generation = slot.birth.generation,
             .address = slot.address,
             .size = slot.size,
             .birth_monotonic_nanos = slot.birth.tick * kNanosPerTick,
             .order = slot.detail.order,
             .flags = static_cast<uint16_t>(slot.detail.flags)});
      });
}

bool Version2Parser::ParseString(std::string_view bytes) {
  v2::StringRecord record{};
  if (!TakeRecord(bytes, record) || record.size > bytes.size()) return false;
  if (strings_.push_back(snapshot_.AddText({bytes.data(), record.size}))) {
    strings_by_id_.Set(record.id, strings_.size());
  }
  return true;
}

bool Version2Parser::ParseSyntheticFrame(std::string_view bytes) {
  v2::SyntheticFrameRecord record{};
  if (!TakeRecord(bytes, record)) return false;
  snapshot_.synthetic_frames.push_back({record.frame, Unlinked(record.function),
                                        Unlinked(record.file), record.line,
                                        StoredRuntimeId(record.runtime)});
  return true;
}

bool Version2Parser::ParseLabelSet(std::string_view bytes) {
  v2::LabelSetRecord record{};
  if (!TakeRecord(bytes, record)) return false;
  for (uint32_t i = 0; i < record.count; ++i) {
    v2::LabelSetRecord::Label label{};
    if (!TakeRecord(bytes, label)) return false;
    snapshot_.labels.push_back(
        {record.id, Unlinked(label.key), Unlinked(label.value)});
  }
  return true;
}

bool Version2Parser::ParseHistory(std::string_view bytes) {
  v2::HistoryRecord record{};
  if (!TakeRecord(bytes, record)) return false;
  for (uint64_t i = 0; i < record.extent.count; ++i) {
    v2::HistoryRecord::Point point{};
    if (!TakeRecord(bytes, point)) return false;
    if (!scope_.samples || point.tick == 0 ||
        point.tick < record.extent.first_tick)
      continue;
    const float bytes =
        point.live_bytes > 0 ? std::min(point.live_bytes, 0x1p60F) : 0;
    snapshot_.history.push_back({record.site, point.tick * kNanosPerTick,
                                 static_cast<uint64_t>(bytes)});
  }
  return true;
}

bool Version2Parser::ParseCgroup(std::string_view bytes) {
  v2::CgroupRecord record{};
  if (!TakeRecord(bytes, record) || record.size > bytes.size()) return false;
  snapshot_.cgroup = snapshot_.AddText({bytes.data(), record.size});
  return true;
}

uint64_t Version2Parser::SumOfStamps(const Snapshot::Stack& stack) const {
  uint64_t sum = 0;
  for (const Frame frame : snapshot_.Frames(stack)) {
    const ModuleId module = FrameModule(frame);
    if (module < stamps_by_module_.size()) sum += stamps_by_module_[module];
  }
  return sum;
}

// One that the ledger lacks is empty.
void Version2Parser::LinkString(Snapshot::String& string) const {
  const uint32_t position = strings_by_id_.Find(string.offset);
  string = position != 0 ? strings_[position - 1] : Snapshot::String{};
}

void Version2Parser::Finish() {
  for (size_t i = 0; i < site_links_.size(); ++i) {
    Snapshot::Site& site = snapshot_.sites[i];
    // Better no stack than one with another module's names.
    if (SumOfStamps(snapshot_.stacks[site.stack]) !=
        site_links_[i].module_stamps) {
      site.stack = InternStack(
          {{},
           site.live.objects != 0 ? StackEnd::kOverflow : StackEnd::kRetired});
      if (snapshot_.failed()) return;
    }
    if (const uint32_t position =
            noise_by_number_.Find(site_links_[i].number)) {
      const Noise& noise = noise_[position - 1];
      site.variance_per_byte = static_cast<float>(
          std::min(noise.variance / std::max(noise.bytes, 1.0), 0x1p60));
    }
    if (scope_.samples || scope_.regions) {
      sites_by_number_.Set(site_links_[i].number, i + 1);
    }
  }
  // It has the totals of the sites for which the ledger had no room.
  const Snapshot::Site* overflow =
      scope_.samples && snapshot_.header.missing_bytes != 0
          ? snapshot_.CatchAllSite(StackEnd::kOverflow)
          : nullptr;
  LinkToSites(sites_by_number_, snapshot_.samples,
              overflow != nullptr ? overflow - snapshot_.sites.data() + 1 : 0);
  LinkToSites(sites_by_number_, snapshot_.regions);
  for (Snapshot::SyntheticFrame& frame : snapshot_.synthetic_frames) {
    LinkString(frame.function);
    LinkString(frame.file);
  }
  for (Snapshot::Label& label : snapshot_.labels) {
    LinkString(label.key);
    LinkString(label.value);
  }
}

bool Version2Parser::failed() const {
  return noise_.failed() || noise_by_number_.failed() || site_links_.failed() ||
         stamps_by_module_.failed() || strings_.failed() ||
         strings_by_id_.failed() || stacks_by_hash_.failed() ||
         sites_by_number_.failed();
}

}  // namespace heapsift
