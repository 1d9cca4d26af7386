#ifndef HEAPSIFT_UNWIND_PROCESS_LOADED_CODE_H_
#define HEAPSIFT_UNWIND_PROCESS_LOADED_CODE_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "unwind/memory.h"
#include "unwind/process/modules.h"
#include "unwind/process/workspace.h"
#include "unwind/walk/row_cache.h"
#include "unwind/walk/walker.h"

namespace heapsift {

// Looks at a few module ids, and frees those that nothing needs any more.
// `forget` is told of each one first.
void ReclaimModuleIds(absl::FunctionRef<void(ModuleId)> forget);

// The code of this process, for the length of one walk.
class LoadedCode final : public CodeMap {
 public:
  enum Policy : uint8_t {
    kTables,
    // Tables only for libc and the profiler, which nobody can be expected to
    // rebuild with frame pointers.
    kFramePointers,
  };

  LoadedCode(Policy policy, Workspace& workspace);

  Rule RuleAt(uint64_t address) override;
  Rule Interpret(ModuleId module, uint64_t address) override;
  const Row& row() override {
    if (cached_ != nullptr) return cached_->row;
    return scanned_ ? workspace_.scanned_row : workspace_.interpreter.row();
  }
  Memory& tables() override { return tables_; }

 private:
  // The readable segments of one module, probed, or the expressions of a cached
  // row.
  class ModuleMemory final : public Memory {
   public:
    void Select(const Module* module, AddressRange trusted = {}) {
      module_ = module;
      probe_failed_ = false;
      window_ = trusted;
    }
    bool probe_failed() const { return probe_failed_; }

   private:
    bool MoveWindow(uint64_t address, size_t size) override;

    bool Probe(AddressRange pages);

    // A lookup returns to the same few pages, as do the next ones in this walk.
    static constexpr size_t kRememberedPages = 16;
    uint64_t probed_pages_[kRememberedPages];
    size_t probe_count_ = 0;
    const Module* module_ = nullptr;
    bool probe_failed_ = false;
  };

  bool IsStillLoaded(ModuleId module, uint64_t address);
  Rule ReadTables(const Module& module, uint64_t address);
  Rule ScanCode(uint64_t address);
  Rule ComputeRule(const Module& module, uint64_t address);

  Policy policy_;
  Workspace& workspace_;
  const RowCache::Entry* cached_ = nullptr;
  bool scanned_ = false;
  ModuleMemory tables_;
  // Modules checked during this walk, 16 bits each, the newest lowest.
  uint64_t checked_modules_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_PROCESS_LOADED_CODE_H_
