#include "profiler/tables/module_table.h"

#include <algorithm>
#include <bit>
#include <climits>

#include "base/align.h"
#include "base/atomic_words.h"
#include "base/hash.h"
#include "profiler/tables/stored_text.h"

namespace heapsift {
namespace {

constexpr size_t kShortestPath = 64;

size_t SizeClassFor(size_t path_size) {
  return std::bit_width((std::max<size_t>(path_size, 1) - 1) / kShortestPath);
}

}  // namespace

v2::ModuleRecord ToRecord(const Module& module) {
  v2::ModuleRecord record{};
  record.id = module.id;
  record.path_size = module.path.size();
  record.is_executable = module.is_executable ? 1 : 0;
  record.bias = module.bias;
  record.file_identity = module.file_identity;
  static_assert(sizeof record.build_id == kMaxBuildIdSize);
  record.build_id_size = module.build_id().size();
  std::copy_n(module.build_id_bytes, record.build_id_size, record.build_id);
  for (const ModuleImage::Segment& segment : module.image.loaded()) {
    if ((segment.flags & PF_X) != 0 &&
        record.segment_count < std::size(record.segments)) {
      record.segments[record.segment_count++] = {
          RoundDown(segment.range.begin, RealPageSize()),
          RoundUp(segment.range.end, RealPageSize()),
          RoundDown(segment.file_offset, RealPageSize())};
    }
  }
  return record;
}

void ModuleTable::Initialize(Records& records, MemoryBudget& budget) {
  records_ = &records;
  budget_ = &budget;
  const size_t share = budget.remaining() / 16;
  if (budget.Spend(share)) reserve_.Add(share);
}

uint64_t ModuleTable::Intern(const Module& module) {
  Ref ref = by_id_[module.id].load();
  if (ref == 0) {
    const Ref added = Add(module);
    if (by_id_[module.id].compare_exchange_strong(ref, added)) {
      ref = added;
    } else if (added != 0) {
      GiveBack(added);
    }
  }
  return ref != 0 ? StampAt(ref) : 0;
}

std::optional<uint64_t> ModuleTable::Intern(absl::Span<const Frame> frames) {
  uint64_t sum = 0;
  ModuleId previous = kNoModule;
  uint64_t stamp = 0;
  for (const Frame frame : frames) {
    const ModuleId id = FrameModule(frame);
    if (!IsLoadedModule(id)) continue;
    if (id != previous) {
      const Ref ref = by_id_[id].load();
      stamp = ref != 0 ? StampAt(ref) : Intern(ModuleById(id));
      if (stamp == 0) return std::nullopt;
      previous = id;
    }
    sum += stamp;
  }
  return sum;
}

// Whichever thread needs the record first publishes it.
uint64_t ModuleTable::StampAt(Ref ref) {
  auto& module = records_->At<v2::ModuleRecord>(ref);
  if (Load(module.record.header.type) == v2::RecordType::kVacant) {
    records_->Publish(module.record, v2::RecordType::kModule);
  }
  records_->FinishCopy(module.record);
  records_->FindPlaceInLedger(module.record);
  return Load(module.stamp);
}

void ModuleTable::Forget(ModuleId id) {
  const Ref ref = by_id_[id].exchange(0);
  if (ref == 0) return;
  records_->Withdraw(records_->At<v2::Record>(ref));
  GiveBack(ref);
}

Ref ModuleTable::TakeRecord(size_t path_size) {
  static_assert(kShortestPath << (kSizeClasses - 1) >= PATH_MAX);
  const auto link_of = [this](Handle vacant) -> uint64_t& {
    return records_->At<v2::ModuleRecord>(vacant).stamp;
  };
  for (size_t at = SizeClassFor(path_size); at < kSizeClasses; ++at) {
    if (const Handle vacant = vacant_[at].Pop(link_of)) return vacant;
  }
  const size_t size =
      sizeof(v2::ModuleRecord) + (kShortestPath << SizeClassFor(path_size));
  const size_t cost = records_->CostOf(size);
  if (!budget_->Spend(cost) && !reserve_.Spend(cost)) return 0;
  const Ref ref = records_->Reserve(size);
  if (ref == 0) reserve_.Add(cost);
  return ref;
}

void ModuleTable::GiveBack(Ref ref) {
  auto& module = records_->At<v2::ModuleRecord>(ref);
  vacant_[SizeClassFor(Load(module.record.header.size) - sizeof module)].Push(
      ref, module.stamp);
}

Ref ModuleTable::Add(const Module& module) {
  const std::string_view path = module.path;
  const Ref ref = TakeRecord(path.size());
  if (ref == 0) return 0;
  v2::ModuleRecord filled = ToRecord(module);
  // Mixed, so that sums of different stamps differ.
  filled.stamp = Mix(++last_stamp_);
  auto& record = records_->At<v2::ModuleRecord>(ref);
  StoreWords(&record.record + 1, &filled.record + 1,
             sizeof filled - sizeof filled.record);
  StoreText(&record + 1, path);
  return ref;
}

}  // namespace heapsift
