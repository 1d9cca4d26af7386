#include "unwind/loaded_code.h"

#include <algorithm>

#include "base/system.h"
#include "unwind/probed_memory.h"

namespace heapsift {
namespace {

constinit RuleCache rule_cache;

}  // namespace

bool LoadedCode::ModuleMemory::MoveWindow(uint64_t address, size_t size) {
  const ModuleImage::Segment* segment = module_->image.SegmentAt(address, size);
  if (segment == nullptr || (segment->flags & PF_R) == 0) return false;
  const AddressRange pages = {RoundDown(address, kPageSize),
                              RoundUp(address + size, kPageSize)};
  if (probe_ && !IsReadable(pages)) {
    probe_failed_ = true;
    return false;
  }
  window_ = segment->range;
  if (probe_) {
    window_ = {std::max(window_.begin, pages.begin),
               std::min(window_.end, pages.end)};
  }
  return true;
}

LoadedCode::LoadedCode(Policy policy, CfiInterpreter& interpreter)
    : CodeMap(rule_cache, policy == kTables ? 0 : RuleCache::kSecondSet),
      policy_(policy),
      interpreter_(interpreter) {}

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
  rule_cache.Insert(key, rule);
  return rule;
}

Rule LoadedCode::ComputeRule(const Module& module, uint64_t address) {
  if (policy_ == kFramePointers && !module.hidden && !module.is_c_runtime) {
    return Rule::FramePointerGuess();
  }
  tables_.Select(module, /*probe=*/true);
  const Rule rule =
      RuleFromTables(tables_, module.eh_frame_hdr, address, interpreter_);
  // A look-alike could take this module's place, so its tables are read on
  // every visit.
  const bool reread = !module.recognisable && !tables_.probe_failed();
  return reread ? Rule::OfKind(Rule::kInterpret) : rule;
}

Rule LoadedCode::Interpret(ModuleId module, uint64_t address) {
  // ComputeRule has probed the pages that this address needs.
  tables_.Select(ModuleById(module), /*probe=*/false);
  return RuleFromTables(tables_, ModuleById(module).eh_frame_hdr, address,
                        interpreter_);
}

bool LoadedCode::IsStillLoaded(ModuleId module, uint64_t address) {
  for (uint64_t rest = checked_modules_; rest != 0; rest >>= 16) {
    if (static_cast<ModuleId>(rest) == module) return true;
  }
  if (!IsLoadedAt(ModuleById(module), address)) return false;
  checked_modules_ = checked_modules_ << 16 | module;
  return true;
}

}  // namespace heapsift
