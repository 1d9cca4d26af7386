#include "unwind/process/loaded_code.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "base/align.h"
#include "base/arch.h"
#include "base/dynamic_symbols.h"
#include "base/libc.h"
#include "base/private_stack.h"
#include "base/sparse.h"
#include "unwind/process/probed_memory.h"
#include "unwind/walk/code_scan.h"

namespace heapsift {
namespace {

HEAPSIFT_SPARSE constinit RuleCache rule_cache;
// Changes before a module's id is reused.
constinit std::atomic<uint64_t> module_epoch = 0;

AddressRange MadeHeaderOf(const Module& module) {
  const auto begin = reinterpret_cast<uint64_t>(&module.made_header);
  return {begin, begin + sizeof module.made_header};
}

}  // namespace

void ReclaimModuleIds(absl::FunctionRef<void(ModuleId)> forget) {
  constexpr size_t kBatch = 64;
  static constinit std::atomic<size_t> batches = 0;
  const size_t first = batches++ % (HighestModuleId() / kBatch + 1) * kBatch;
  uint64_t claimed = 0;
  for (size_t i = 0; i < kBatch; ++i) {
    if (ClaimModuleId(first + i)) claimed |= uint64_t{1} << i;
  }
  if (claimed == 0) return;
  rule_cache.EraseIf([&](Rule rule) {
    const size_t i = rule.module() - first;
    return i < kBatch && (claimed >> i & 1) != 0;
  });
  ++module_epoch;
  for (; claimed != 0; claimed &= claimed - 1) {
    const ModuleId id = first + std::countr_zero(claimed);
    forget(id);
    FreeModuleId(id);
  }
}

bool LoadedCode::ModuleMemory::Probe(AddressRange pages) {
  for (uint64_t page = pages.begin; page < pages.end; page += kPageSize) {
    uint64_t* const end =
        probed_pages_ + std::min(probe_count_, kRememberedPages);
    if (std::find(probed_pages_, end, page) != end) continue;
    // The loader mapped it readable, which must do if we may not ask.
    if (heapsift::Probe({page, page + 1}) == Readable::kNo) return false;
    probed_pages_[probe_count_++ % kRememberedPages] = page;
  }
  return true;
}

bool LoadedCode::ModuleMemory::MoveWindow(uint64_t address, size_t size) {
  if (module_ == nullptr) return false;
  if (MadeHeaderOf(*module_).Contains(address, size)) {
    window_ = MadeHeaderOf(*module_);
    return true;
  }
  const ModuleImage::Segment* segment = module_->image.SegmentAt(address, size);
  if (segment == nullptr || (segment->flags & PF_R) == 0) return false;
  const AddressRange pages = {RoundDown(address, kPageSize),
                              RoundUp(address + size, kPageSize)};
  if (!Probe(pages)) {
    probe_failed_ = true;
    return false;
  }
  window_ = {std::max(segment->range.begin, pages.begin),
             std::min(segment->range.end, pages.end)};
  return true;
}

LoadedCode::LoadedCode(Policy policy, Workspace& workspace)
    : CodeMap(rule_cache, policy == kTables ? 0 : RuleCache::kSecondSet),
      policy_(policy),
      workspace_(workspace) {}

Rule LoadedCode::RuleAt(uint64_t address) {
  const uint64_t key = (address + 1) ^ key_salt();
  Rule rule(0);
  if (rule_cache.Find(key, rule) &&
      (!rule.unloadable() || IsStillLoaded(rule.module(), address))) {
    return rule;
  }
  // Not cached: a module may be loaded there later.
  const Module* module = ModuleAt(address);
  if (module == nullptr) return Rule::FramePointerGuess();
  rule = ComputeRule(*module, address)
             .InModule(module->id, module->unloadable, module->hidden);
  if (module->has_go && rule.is_guess()) rule = rule.InGo();
  // The failure may pass, or be this thread's alone.
  if (!tables_.probe_failed()) rule_cache.Insert(key, rule);
  return rule;
}

Rule LoadedCode::ComputeRule(const Module& module, uint64_t address) {
  tables_.Select(nullptr);
  if (policy_ == kFramePointers && !module.hidden && !module.is_c_runtime) {
    return Rule::FramePointerGuess();
  }
  // A look-alike could take this module's place, so its tables are read on
  // every visit.
  if (!module.recognisable) return Rule::OfKind(Rule::kInterpret);
  return ReadTables(module, address);
}

Rule LoadedCode::ReadTables(const Module& module, uint64_t address) {
  tables_.Select(&module);
  const Rule rule = RuleFromTables(tables_,
                                   module.made_header.eh_frame != 0
                                       ? MadeHeaderOf(module).begin
                                       : module.eh_frame_hdr,
                                   address, workspace_.interpreter);
  scanned_ = kScansCode && module.is_musl && rule.is_guess();
  return scanned_ ? ScanCode(address) : rule;
}

// To guess at a frame pointer here would silently skip a caller.
[[gnu::noinline]] Rule LoadedCode::ScanCode(uint64_t address) {
  bool found = false;
  if constexpr (kScansCode) {
    RunOnPrivateStack([&] {
      const DynamicSymbols libc(LibcObject());
      const uint64_t exits[] = {
          reinterpret_cast<uint64_t>(libc.Find("exit")),
          reinterpret_cast<uint64_t>(libc.Find("pthread_exit"))};
      found = RowFromCode(tables_, address, exits, workspace_.scanned_row);
    });
  }
  return found ? Rule::FromRow(workspace_.scanned_row) : Rule::NoTable();
}

Rule LoadedCode::Interpret(ModuleId module, uint64_t address) {
  const Frame frame = MakeFrame(module, address);
  workspace_.rows.KeepOnlyFrom(module_epoch.load());
  cached_ = workspace_.rows.Find(frame);
  if (cached_ != nullptr) {
    tables_.Select(nullptr, cached_->expressions());
    return Rule::OfKind(Rule::kInterpret);
  }
  const Rule rule = ReadTables(ModuleById(module), address);
  if (rule.kind() == Rule::kInterpret && ModuleById(module).recognisable) {
    workspace_.rows.Insert(frame, row(), tables_);
  }
  return rule;
}

bool LoadedCode::IsStillLoaded(ModuleId module, uint64_t address) {
  for (uint64_t rest = checked_modules_; rest != 0; rest >>= 16) {
    if (static_cast<ModuleId>(rest) == module) return true;
  }
  if (!IsLoadedAt(module, address)) return false;
  checked_modules_ = checked_modules_ << 16 | module;
  return true;
}

}  // namespace heapsift
