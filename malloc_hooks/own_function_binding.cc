#include "malloc_hooks/own_function_binding.h"

#include <algorithm>
#include <iterator>
#include <string_view>

#include "base/dynamic_symbols.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/hook_table.h"
#include "malloc_hooks/own_functions.h"
#include "malloc_hooks/patching.h"
#include "unwind/memory.h"

namespace heapsift {
namespace {

// Each family, by a function that all of its allocators have.
constexpr size_t kSigns[] = {RowOf("sdallocx"), RowOf("tc_malloc"),
                             RowOf("mi_malloc")};

constinit const link_map* hooked_objects[std::size(kSigns)] = {};

// One that imports malloc only imitates the family on top of it, as BoringSSL
// does sdallocx. Its blocks come through us anyway.
const link_map* FindAllocatorWith(std::string_view name) {
  const link_map* object = OwnObject();
  if (DynamicSymbols(object).Find(name) != nullptr) return nullptr;
  // Before a library that only wraps that function.
  if (DynamicSymbols(AllocatorObject()).Find(name) != nullptr)
    return AllocatorObject();
  do {
    object = FindDefinition(NextInSearchOrder(object), name).object;
  } while (object != nullptr && DynamicSymbols(object).Imports("malloc"));
  return object;
}

// One family's functions in one allocator.
class OwnFunctions {
 public:
  OwnFunctions(Family family, const link_map* allocator, bool for_guards)
      : family_(family), allocator_(allocator), for_guards_(for_guards) {
    const DynamicSymbols symbols(allocator);
    for (size_t row = 0; row < kHookCount; ++row) {
      if (kHooks[row].family != family) continue;
      originals[row] = symbols.Find(kHooks[row].name);
      const auto address = reinterpret_cast<uint64_t>(originals[row]);
      if (address == 0) continue;
      code_ = {std::min(code_.begin, address),
               std::max(code_.end, address + 1)};
    }
  }

  bool Hook() const {
    if (!KeepInnerCallsInside() ||
        !RedirectSymbols(allocator_,
                         [this](size_t row) { return HookOf(row); })) {
      return false;
    }
    bool is_complete = true;
    for (const link_map* at = FirstObject(); at != nullptr; at = at->l_next) {
      if (at != allocator_) is_complete &= RebindCaller(at);
    }
    return is_complete;
  }

 private:
  bool IsPresent(size_t row) const {
    return row < kHookCount && kHooks[row].family == family_ &&
           originals[row] != nullptr;
  }

  size_t RowNamed(std::string_view name) const {
    size_t row = 0;
    while (row < kHookCount && !(IsPresent(row) && kHooks[row].name == name)) {
      ++row;
    }
    return row;
  }

  // Null for one that is to stay as it is.
  void* HookOf(size_t row) const {
    return IsPresent(row) &&
                   (for_guards_ || kHooks[row].action != Action::kMeasure)
               ? HookOfOwnFunction(row, for_guards_)
               : nullptr;
  }

  // An allocator builds these functions on each other. Bound lazily, such calls
  // would come to us, and be counted twice.
  bool KeepInnerCallsInside() const {
    return RebindReferences(
        allocator_, [this](const char* name, void*, bool is_call) {
          const size_t row = is_call ? RowNamed(name) : kHookCount;
          return IsPresent(row) ? originals[row] : nullptr;
        });
  }

  bool RebindCaller(const link_map* object) const {
    return RebindReferences(
        object, [this](const char* name, void* value, bool) -> void* {
          if (!code_.Contains(reinterpret_cast<uint64_t>(value)))
            return nullptr;
          const size_t row = RowNamed(name);
          return IsPresent(row) && value == originals[row] ? HookOf(row)
                                                           : nullptr;
        });
  }

  const Family family_;
  const link_map* const allocator_;
  const bool for_guards_;
  AddressRange code_ = {UINT64_MAX, 0};
};

}  // namespace

bool HookOwnFunctions(bool for_guards) {
  bool is_complete = true;
  for (size_t i = 0; i < std::size(kSigns); ++i) {
    const Hook& sign = kHooks[kSigns[i]];
    const link_map* allocator = FindAllocatorWith(sign.name);
    if (allocator == nullptr) continue;
    if (OwnFunctions(sign.family, allocator, for_guards).Hook()) {
      hooked_objects[i] = allocator;
    } else {
      is_complete = false;
    }
  }
  return is_complete;
}

bool HasHookedFunctions(const link_map* object) {
  return object != nullptr && std::ranges::count(hooked_objects, object) != 0;
}

}  // namespace heapsift
