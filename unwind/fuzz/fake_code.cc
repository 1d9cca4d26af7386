#include "unwind/fuzz/fake_code.h"

#include "tests/fuzz/fuzz_target.h"
#include "unwind/fuzz/fake_process.h"

namespace heapsift::fuzz {
namespace {

constinit RuleCache empty_cache;

uint64_t IndexAt(uint64_t address) {
  return (address - kCode) / FakeModules::kSize;
}

}  // namespace

ModuleId FakeModules::IdAt(uint64_t address) const {
  if (IndexAt(address) >= kCount) return kNoModule;
  return 1 + IndexAt(address) + (HasFlag(address, kReplacement) ? kCount : 0);
}

bool FakeModules::HasFlag(uint64_t address, Flag flag) const {
  return IndexAt(address) < kCount && (flags[IndexAt(address)] & flag) != 0;
}

FakeModules FakeModules::Reloaded() const {
  FakeModules reloaded = *this;
  for (uint8_t& module : reloaded.flags) {
    if ((module & kUnloadable) != 0) module ^= kReplacement | kNoTables;
  }
  return reloaded;
}

FakeCode::FakeCode(Memory& tables, FakeModules modules, Policy policy,
                   RuleCache* cache)
    : CodeMap(cache != nullptr ? *cache : empty_cache,
              policy == kFramePointers ? RuleCache::kSecondSet : 0),
      tables_(tables),
      modules_(modules),
      policy_(policy),
      writable_cache_(cache) {}

Rule FakeCode::RuleAt(uint64_t address) {
  ++lookups_;
  const ModuleId module = modules_.IdAt(address);
  if (module == kNoModule) return Rule::FramePointerGuess();
  const uint64_t key = (address + 1) ^ key_salt();
  Rule rule(0);
  if (cache().Find(key, rule) && rule.module() == module) return rule;
  rule = policy_ == kWholeRows ? Rule::OfKind(Rule::kInterpret)
                               : Interpret(module, address);
  rule =
      rule.InModule(module, modules_.HasFlag(address, FakeModules::kUnloadable),
                    modules_.HasFlag(address, FakeModules::kHidden));
  if (writable_cache_ != nullptr) writable_cache_->Insert(key, rule);
  return rule;
}

Rule FakeCode::Interpret(ModuleId module, uint64_t address) {
  Require(module != kNoModule && module == modules_.IdAt(address),
          "an address is interpreted in its own module");
  const bool no_tables = policy_ == kFramePointers ||
                         modules_.HasFlag(address, FakeModules::kNoTables);
  return RuleFromTables(tables_, no_tables ? 0 : kTables, address,
                        interpreter_);
}

}  // namespace heapsift::fuzz
