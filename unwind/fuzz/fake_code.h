#ifndef HEAPSIFT_UNWIND_FUZZ_FAKE_CODE_H_
#define HEAPSIFT_UNWIND_FUZZ_FAKE_CODE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "unwind/walk/walker.h"

namespace heapsift::fuzz {

// Adjacent modules from kCode up, which share the tables at kTables.
struct FakeModules {
  static constexpr size_t kCount = 4;
  static constexpr uint64_t kSize = 1 << 24;

  enum Flag : uint8_t {
    kNoTables = 1,
    kUnloadable = 2,
    kHidden = 4,
    kReplacement = 8,  // It has another id.
  };

  ModuleId IdAt(uint64_t address) const;
  bool HasFlag(uint64_t address, Flag flag) const;
  // With different code in the place of each unloadable module.
  FakeModules Reloaded() const;

  std::array<uint8_t, kCount> flags;
};

class FakeCode final : public CodeMap {
 public:
  enum Policy : uint8_t {
    kCompactRules,
    kFramePointers,  // Has the cache's second set.
    kWholeRows,      // No row is made compact.
  };

  // Remembers nothing if `cache` is null.
  FakeCode(Memory& tables, FakeModules modules, Policy policy,
           RuleCache* cache);

  Rule RuleAt(uint64_t address) override;
  Rule Interpret(ModuleId module, uint64_t address) override;
  const Row& row() override { return interpreter_.row(); }
  Memory& tables() override { return tables_; }

  const FakeModules& modules() const { return modules_; }
  // Calls of RuleAt.
  size_t lookups() const { return lookups_; }

 private:
  Memory& tables_;
  FakeModules modules_;
  Policy policy_;
  RuleCache* writable_cache_;
  CfiInterpreter interpreter_;
  size_t lookups_ = 0;
};

}  // namespace heapsift::fuzz

#endif  // HEAPSIFT_UNWIND_FUZZ_FAKE_CODE_H_
