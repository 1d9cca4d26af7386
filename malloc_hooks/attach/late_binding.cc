#include "malloc_hooks/attach/late_binding.h"

#include <elf.h>

#include <algorithm>
#include <string_view>

#include "base/dynamic_symbols.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/hook_table.h"
#include "malloc_hooks/patching.h"
#include "unwind/process/object_locator.h"

namespace heapsift {
namespace {

// The hooks that a preloaded library would have had in use.
class LateBinder {
 public:
  LateBinder() {
    const DynamicSymbols ours(OwnObject());
    const DynamicSymbols executable(FirstObject());
    for (size_t row = 0; row < kHookCount; ++row) {
      const Hook& hook = kHooks[row];
      if (hook.family >= Family::kApi) continue;
      // This keeps the original, which the edited tables will no longer show.
      void* original = Original(row);
      const link_map* owner = ObjectAt(original);
      if (owner == nullptr || executable.FindSymbol(hook.name) != nullptr)
        continue;
      // The runtime's operators come to our malloc, and ours need to find them.
      // Ours delete by free, which an unknown allocator's older blocks may not
      // bear.
      if (hook.family == Family::kOperator &&
          (owner != AllocatorObject() ||
           NextAllocatorKind() == AllocatorKind::kOther))
        continue;
      bindings_[count_++] = {row, owner, original, ours.Find(hook.name)};
    }
  }

  // For lazy calls, dlsym and the plugins to come.
  void RedirectOwners() const {
    const absl::Span<const Binding> all = bindings();
    for (const link_map* at = FirstObject(); at != nullptr; at = at->l_next) {
      if (std::ranges::count(all, at, &Binding::owner) == 0) continue;
      const DynamicSymbols symbols(at);
      RedirectSymbols(at, [&](size_t row) -> void* {
        const auto* binding = std::ranges::find(all, row, &Binding::row);
        if (binding == all.end() || binding->owner != at) return nullptr;
        // Its type would have to change together with its value.
        const Elf64_Sym* symbol = symbols.FindSymbol(kHooks[row].name);
        return symbol != nullptr && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC
                   ? binding->ours
                   : nullptr;
      });
    }
  }

  // Null unless `value` is the original of a hook. One function may have
  // several names, and a variable has none of them.
  void* HookFor(const char* name, void* value, bool is_call) const {
    void* by_value = nullptr;
    for (const Binding& binding : bindings()) {
      if (binding.original != value) continue;
      const Hook& hook = kHooks[binding.row];
      if (std::string_view(hook.name) == name) return binding.ours;
      if (!is_call && by_value == nullptr && hook.family == Family::kAllocation)
        by_value = binding.ours;
    }
    return by_value;
  }

 private:
  struct Binding {
    size_t row;
    const link_map* owner;
    void* original;
    void* ours;
  };

  absl::Span<const Binding> bindings() const { return {bindings_, count_}; }

  Binding bindings_[RowOf("heapsift_dump")] = {};
  size_t count_ = 0;
};

}  // namespace

bool BindRunningProgram(absl::Span<const uint64_t> saved_pointers) {
  const LateBinder binder;
  // First, or a lazy call could still be bound to an original afterwards.
  binder.RedirectOwners();
  bool is_complete = true;
  for (const link_map* at = FirstObject(); at != nullptr; at = at->l_next) {
    is_complete &=
        RebindReferences(at, [&](const char* name, void* value, bool is_call) {
          return binder.HookFor(name, value, is_call);
        });
  }
  for (const uint64_t address : saved_pointers) {
    RebindVariable(reinterpret_cast<void**>(address), [&](void* value) {
      return binder.HookFor("", value, /*is_call=*/false);
    });
  }
  return is_complete;
}

}  // namespace heapsift
