#include "malloc_hooks/operators/operator_routes.h"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <optional>

#include "base/align.h"
#include "base/dynamic_symbols.h"
#include "base/text.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/guarded_allocator.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/operators/cxx_runtime.h"
#include "malloc_hooks/patching.h"
#include "malloc_hooks/program_inspection.h"
#include "malloc_hooks/started.h"

namespace heapsift {
namespace {

enum class Operator : uint8_t { kNew, kDelete };

class MangledName : public TextBuffer<64> {
 public:
  MangledName(Operator which, Form form) {
    const bool array = (form & kArray) != 0;
    if (which == Operator::kNew) {
      Append(array ? "_Znam" : "_Znwm");
    } else {
      Append(array ? "_ZdaPv" : "_ZdlPv", (form & kSized) != 0 ? "m" : "");
    }
    Append((form & kAligned) != 0 ? "St11align_val_t" : "",
           (form & kNothrow) != 0 ? "RKSt9nothrow_t" : "");
  }
};

// The form that the standard's default version of `form` calls.
std::optional<Form> Parent(Form form) {
  if ((form & (kNothrow | kSized)) != 0) return form & ~(kNothrow | kSized);
  if ((form & kArray) != 0) return form & ~kArray;
  return std::nullopt;
}

// The program's own versions of one operator's forms.
class Replacements {
 public:
  Replacements(Operator which, Form form_count) {
    const DynamicSymbols allocator(AllocatorObject());
    for (Form form = 0; form < form_count; ++form) {
      const MangledName name(which, form);
      earlier_[form] =
          FindDefinition(FirstObject(), name.view(), OwnObject()).address;
      // Without us, a library's replacement would have come first.
      const Definition next =
          FindDefinition(NextInSearchOrder(OwnObject()), name.view());
      allocators_[form] = allocator.Find(name.view());
      if (next.object != nullptr && !IsCxxRuntime(next.object) &&
          DynamicSymbols(next.object).Find("malloc") == nullptr) {
        later_[form] = next.address;
      }
    }
  }

  // A replacement that ours hides.
  void* Hidden(Form form) const { return later_[form]; }

  // The nearest replacement among the forms that `form` is built on.
  void* Inherited(Form form) const {
    for (auto parent = Parent(form); parent; parent = Parent(*parent)) {
      if (earlier_[*parent] != nullptr) return earlier_[*parent];
      if (later_[*parent] != nullptr) return later_[*parent];
    }
    return nullptr;
  }

  void* AllocatorsOwn(Form form) const { return allocators_[form]; }

 private:
  void* earlier_[kDeleteForms] = {};
  void* later_[kDeleteForms] = {};
  void* allocators_[kDeleteForms] = {};
};

// We cannot catch, but the runtime's nothrow operator can: it calls the
// throwing one in a try block.
NewFunction* FindCatchingNew(const CxxRuntime& runtime, Form form) {
  return CastFunction<NewFunction>(
      runtime.Find(MangledName(Operator::kNew, form).view()));
}

void RouteNew() {
  using Allocate = void*(size_t, size_t);
  const Replacements replacements(Operator::kNew, kNewForms);
  const bool earlier = operator_routes.uses_earlier_malloc;
  for (Form form = 0; form < kNewForms; ++form) {
    void* forward = replacements.Hidden(form);
    if (forward == nullptr) {
      forward = replacements.Inherited(form);
      if (forward != nullptr && (form & kNothrow) != 0) {
        NewFunction* catching = FindCatchingNew(CxxRuntime(nullptr), form);
        if (catching != nullptr) forward = reinterpret_cast<void*>(catching);
      }
    }
    operator_routes.forward_new[form] = CastFunction<NewFunction>(forward);
    Allocate*& allocate = operator_routes.allocate[form];
    if (forward != nullptr) {
      allocate = [](size_t, size_t) -> void* { return nullptr; };
    } else if ((form & kAligned) != 0) {
      allocate = earlier ? aligned_alloc : next_allocator.memalign;
    } else {
      allocate =
          CastFunction<Allocate>(earlier ? malloc : next_allocator.malloc);
    }
  }
}

void RouteDelete() {
  const Replacements replacements(Operator::kDelete, kDeleteForms);
  for (Form form = 0; form < kDeleteForms; ++form) {
    auto* release = CastFunction<DeleteFunction>(replacements.Hidden(form));
    if (release == nullptr && replacements.Inherited(form) != nullptr) {
      release = CastFunction<DeleteFunction>(replacements.Inherited(form));
      // Dropping the size moves the alignment to another register.
      if (form == (kSized | kAligned)) {
        release = [](void* block, uintptr_t, uintptr_t alignment) {
          ::operator delete (block, std::align_val_t{alignment});
        };
      } else if (form == (kSized | kAligned | kArray)) {
        release = [](void* block, uintptr_t, uintptr_t alignment) {
          ::operator delete[](block, std::align_val_t{alignment});
        };
      }
    }
    if (release == nullptr && operator_routes.uses_earlier_malloc) {
      release = CastFunction<DeleteFunction>(free);
    }
    operator_routes.forwards_delete[form] = release != nullptr;
    // An allocator's sized delete is faster than its free.
    if (release == nullptr && (form & ~kArray) == kSized &&
        NextAllocatorKind() != AllocatorKind::kOther && !GuardsAreOn()) {
      release = CastFunction<DeleteFunction>(replacements.AllocatorsOwn(form));
    }
    operator_routes.release[form] =
        release != nullptr ? release
                           : CastFunction<DeleteFunction>(next_allocator.free);
  }
}

// Where the program starts with no operators, each plugin would bind to its own
// or to its runtime's. One that inlines its own delete cannot take blocks from
// our new. So ours are withdrawn, and those blocks are counted at malloc.
void WithdrawUnusedOperators() {
  // The lookup comes first, since it spares a C++ program both scans.
  if (FindDefinition(NextInSearchOrder(OwnObject()), "_Znwm").object !=
          nullptr ||
      !ProgramLoadsLibraries() || ProgramImports({"_Zn", "_Zd"})) {
    return;
  }
  // The loader passes over a symbol whose value is 0.
  auto* nowhere = reinterpret_cast<void*>(OwnObject()->l_addr);
  RedirectSymbols(OwnObject(), [nowhere](size_t row) {
    return kHooks[row].family == Family::kOperator ? nowhere : nullptr;
  });
}

// Follows CountdownExpires.
void* TryAllocate(size_t size, size_t alignment, Form form) {
  const bool aligned = (form & kAligned) != 0;
  if (operator_routes.uses_earlier_malloc ||
      operator_routes.forward_new[form] != nullptr) {
    // It is counted if it comes back to our malloc. Passing over the picks in
    // these bytes leaves the others as they were.
    PlanAllocation(size);
    return aligned ? operator_routes.allocate[form](alignment, size)
                   : operator_routes.allocate[form](size, 0);
  }
  return aligned ? MemalignSlow(alignment, size, next_allocator)
                 : MallocSlow(size, next_allocator);
}

void* CallNew(NewFunction* function, size_t size, size_t alignment, Form form) {
  // Stands in for std::nothrow, which is never read.
  const auto tag = reinterpret_cast<uintptr_t>(&operator_routes);
  return function(size, (form & kAligned) != 0 ? alignment : tag, tag);
}

template <Form kForm>
constexpr void FillUnbound(OperatorRoutes& routes) {
  routes.release[kForm] = [](void* block, uintptr_t second, uintptr_t third) {
    EnsureStarted();
    operator_routes.release[kForm](block, second, third);
  };
  if constexpr (kForm + 1 < kDeleteForms) FillUnbound<kForm + 1>(routes);
}

}  // namespace

constinit OperatorRoutes operator_routes = [] {
  OperatorRoutes routes{};
  FillUnbound<0>(routes);
  return routes;
}();

void RouteOperators() {
  operator_routes.uses_earlier_malloc = ObjectWithEarlierMalloc() != nullptr;
  RouteNew();
  RouteDelete();
  if (!WasAttached()) WithdrawUnusedOperators();
}

void* NewAfterCountdown(size_t size, size_t alignment, Form form,
                        const void* caller) {
  EnsureStarted();
  void* block = TryAllocate(size, alignment, form);
  return block != nullptr ? block : NewAfterNull(size, alignment, form, caller);
}

void* NewAfterNull(size_t size, size_t alignment, Form form,
                   const void* caller) {
  if (NewFunction* forward = operator_routes.forward_new[form]) {
    return CallNew(forward, size, alignment, form);
  }
  // A malloc may refuse 0 bytes, and an aligned_alloc a size that is no
  // multiple of the alignment; new may not.
  const size_t unit =
      operator_routes.uses_earlier_malloc ? std::max<size_t>(alignment, 1) : 1;
  if (const size_t legal = RoundUp(std::max<size_t>(size, 1), unit);
      legal > size) {
    CountdownExpires(legal);
    return NewAfterCountdown(legal, alignment, form, caller);
  }
  return RunNewHandlers(size, alignment, form, caller, [&] {
    CountdownExpires(size);
    return TryAllocate(size, alignment, form);
  });
}

void* RunNewHandlers(size_t size, size_t alignment, Form form,
                     const void* caller, absl::FunctionRef<void*()> retry) {
  const CxxRuntime runtime(caller);
  while (const std::new_handler handler = runtime.NewHandler()) {
    if ((form & kNothrow) != 0) {
      NewFunction* catching = FindCatchingNew(runtime, form);
      return catching != nullptr ? CallNew(catching, size, alignment, form)
                                 : nullptr;
    }
    handler();
    if (void* block = retry()) return block;
  }
  if ((form & kNothrow) != 0) return nullptr;
  runtime.ThrowBadAlloc();
}

}  // namespace heapsift
