#include "profiler/tables/site_table.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/align.h"
#include "base/system.h"

namespace heapsift {
namespace {

std::string_view AsBytes(absl::Span<const Frame> frames) {
  return {reinterpret_cast<const char*>(frames.data()),
          frames.size() * sizeof(Frame)};
}

bool Holds(const StackRecord& record, const StackTrace& trace) {
  return record.shape.end == trace.end &&
         AsBytes({reinterpret_cast<const Frame*>(&record + 1),
                  record.shape.depth}) == AsBytes(trace.frames);
}

}  // namespace

ModuleRecord ToRecord(const Module& module) {
  ModuleRecord record{};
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
        record.segment_count < ModuleRecord::kMaxSegments) {
      record.segments[record.segment_count++] = {
          RoundDown(segment.range.begin, kPageSize),
          RoundUp(segment.range.end, kPageSize),
          RoundDown(segment.file_offset, kPageSize)};
    }
  }
  return record;
}

void SiteTable::Initialize(RecordLog& log, MemoryBudget budget, size_t copies) {
  log_ = &log;
  budget_ = budget;
  copies_ = copies;
  overflow_site_ =
      AddSite(AppendStack({{}, StackEnd::kOverflow}), SiteRecord::kAnySize);
}

Ref SiteTable::Intern(const HashedStack& stack, size_t size) {
  Ref found = FindStack(stack);
  if (found == 0) found = AddStack(stack);
  if (found == 0) return overflow_site_;

  const uint32_t size_class = size <= 1 ? 0 : std::bit_width(size - 1);
  Ref site = log_->At<StackRecord>(found).shape.newest_site;
  while (site != 0) {
    const auto& record = log_->At<SiteRecord>(site);
    if (record.size_class == size_class) return site;
    site = record.older_site;
  }
  site = AddSite(found, size_class);
  return site != 0 ? site : overflow_site_;
}

Ref SiteTable::FindStack(const HashedStack& stack) const {
  const Table table = table_.load();
  for (size_t at = stack.hash; table.length() != 0; ++at) {
    const Entry entry = table[at].load(std::memory_order_relaxed);
    if (entry.stack == 0) break;
    if (entry.hash == stack.hash &&
        Holds(log_->At<StackRecord>(entry.stack), stack.trace)) {
      return entry.stack;
    }
  }
  return 0;
}

Ref SiteTable::AddStack(const HashedStack& stack) {
  if (stack.trace.end == StackEnd::kOverflow || !Reserve()) return 0;
  bool is_generated = false;
  for (const Frame frame : stack.trace.frames) {
    const ModuleId id = FrameModule(frame);
    is_generated |= id == kNoModule;
    if (id != kNoModule && !HasModule(id) && !InternModule(ModuleById(id))) {
      return 0;
    }
  }
  const Ref added = AppendStack(stack.trace);
  if (added == 0) return 0;
  ++stack_count_;
  Place(table_.load(), {stack.hash, added});
  if (is_generated) {
    generated_bytes_ += copies_ * (log_->At<StackRecord>(added).header.size +
                                   sizeof(SiteRecord));
  }
  return added;
}

Ref SiteTable::AppendStack(const StackTrace& trace) {
  StackRecord record{};
  record.shape.depth = trace.frames.size();
  record.shape.end = trace.end;
  const std::string_view frames = AsBytes(trace.frames);
  if (!Spend(sizeof record + frames.size())) return 0;
  return log_->Append(RecordType::kStack, record, frames);
}

Ref SiteTable::AddSite(Ref stack, uint32_t size_class) {
  const auto& owner = log_->At<StackRecord>(stack);
  SiteRecord record{};
  record.stack = stack;
  record.older_site = owner.shape.newest_site;
  record.size_class = size_class;
  if (!Spend(sizeof record)) return 0;
  StackRecord::Shape shape = owner.shape;
  shape.newest_site = log_->Append(RecordType::kSite, record);
  if (shape.newest_site != 0) log_->Update(stack, owner, owner.shape, shape);
  return shape.newest_site;
}

bool SiteTable::InternModule(const Module& module) {
  if (HasModule(module.id)) return true;
  if (!Spend(sizeof(ModuleRecord) + module.path.size()) ||
      log_->Append(RecordType::kModule, ToRecord(module), module.path) == 0) {
    return false;
  }
  recorded_modules_[module.id / 64] |= uint64_t{1} << module.id % 64;
  return true;
}

bool SiteTable::Reserve() {
  const Table old = table_.load();
  if (2 * stack_count_ < old.length()) return true;
  const Table grown = old.MapLarger(budget_);
  if (grown.length() == 0) return false;
  for (size_t at = 0; at < old.length(); ++at) {
    const Entry entry = old[at].load(std::memory_order_relaxed);
    if (entry.stack != 0) Place(grown, entry);
  }
  table_.store(grown, std::memory_order_release);
  if (old.length() != 0) UnmapMemory(old.entries(), old.bytes());
  budget_.Refund(old.bytes());
  return true;
}

void SiteTable::Place(Table table, Entry entry) {
  size_t at = entry.hash;
  while (table[at].load(std::memory_order_relaxed).stack != 0) ++at;
  table[at].store(entry, std::memory_order_release);
}

}  // namespace heapsift
