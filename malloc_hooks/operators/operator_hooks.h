// The fast paths of operator new and operator delete.

#ifndef HEAPSIFT_MALLOC_HOOKS_OPERATORS_OPERATOR_HOOKS_H_
#define HEAPSIFT_MALLOC_HOOKS_OPERATORS_OPERATOR_HOOKS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>

#include "malloc_hooks/operators/operator_routes.h"
#include "profiler/recorder/recorder.h"

namespace heapsift {

template <Form kForm>
[[gnu::always_inline]] inline void* New(size_t size,
                                        std::align_val_t requested = {}) {
  constexpr bool kIsAligned = (kForm & kAligned) != 0;
  const size_t alignment =
      kIsAligned ? std::max(static_cast<size_t>(requested), sizeof(void*)) : 0;
  if (CountdownExpires(size)) [[unlikely]] {
    return NewAfterCountdown(size, alignment, kForm,
                             __builtin_return_address(0));
  }
  const auto allocate = operator_routes.allocate[kForm];
  void* block = kIsAligned ? allocate(alignment, size)
                           : CastFunction<void*(size_t)>(allocate)(size);
  if (block != nullptr) [[likely]] {
    return block;
  }
  return NewAfterNull(size, alignment, kForm, __builtin_return_address(0));
}

// Keeps the slow path's argument shuffling out of the fast one.
template <Form kForm, typename... Extra>
[[gnu::noinline]] void DeleteMaybeSampled(void* block, Extra... extra) {
  if (!operator_routes.forwards_delete[kForm]) RecordFree(block);
  CastFunction<void(void*, Extra...)>(operator_routes.release[kForm])(block,
                                                                      extra...);
}

template <Form kForm, typename... Extra>
[[gnu::always_inline]] inline void Delete(void* block, Extra... extra) {
  if (MayBeSampled(block)) [[unlikely]] {
    return DeleteMaybeSampled<kForm>(block, extra...);
  }
  CastFunction<void(void*, Extra...)>(operator_routes.release[kForm])(block,
                                                                      extra...);
}

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_OPERATORS_OPERATOR_HOOKS_H_
