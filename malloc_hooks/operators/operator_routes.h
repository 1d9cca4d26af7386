// Where each of the twenty C++ allocation operators leads.
//
// Normally straight to the allocator, so that a block is counted once. But a
// program may replace some operators and expect the rest to call those, as the
// standard's default versions do; then ours do too.

#ifndef HEAPSIFT_MALLOC_HOOKS_OPERATORS_OPERATOR_ROUTES_H_
#define HEAPSIFT_MALLOC_HOOKS_OPERATORS_OPERATOR_ROUTES_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace heapsift {

// An operator's form is a sum of these. No operator is both sized and nothrow,
// and only delete can be sized.
using Form = unsigned;
inline constexpr Form kPlain = 0;
inline constexpr Form kArray = 1;
inline constexpr Form kAligned = 2;
inline constexpr Form kNothrow = 4;
inline constexpr Form kSized = 8;
inline constexpr Form kNewForms = 8;
inline constexpr Form kDeleteForms = 12;

// An operator's arguments are a prefix of these in registers, so one type can
// call them all.
using NewFunction = void*(size_t size, uintptr_t second, uintptr_t third);
using DeleteFunction = void(void* block, uintptr_t second, uintptr_t third);

template <typename To, typename From>
To* CastFunction(From* function) {
  return reinterpret_cast<To*>(reinterpret_cast<void*>(function));
}

struct OperatorRoutes {
  // The fast path of new: malloc, memalign (so its arguments are swapped), or a
  // function that returns null in order to reach `forward_new`.
  void* (*allocate[kNewForms])(size_t, size_t);
  // The program's own operator, if the call belongs to it.
  NewFunction* forward_new[kNewForms];
  DeleteFunction* release[kDeleteForms];
  // Whether `release` is the program's own, and may keep the block.
  bool forwards_delete[kDeleteForms];
  // The program's malloc precedes ours, and serves the operators.
  bool uses_earlier_malloc;
};

extern constinit OperatorRoutes operator_routes [[gnu::visibility("hidden")]];

// Call after BindAllocators.
void RouteOperators();

// The slow paths of new. `caller` is its return address.
void* NewAfterCountdown(size_t size, size_t alignment, Form form,
                        const void* caller);
void* NewAfterNull(size_t size, size_t alignment, Form form,
                   const void* caller);

// What the standard asks of a new that has failed once.
void* RunNewHandlers(size_t size, size_t alignment, Form form,
                     const void* caller, absl::FunctionRef<void*()> retry);

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_OPERATORS_OPERATOR_ROUTES_H_
