// The twenty exported C++ allocation operators.

#include <cstddef>
#include <new>

#include "malloc_hooks/hooks.h"
#include "malloc_hooks/operators/operator_hooks.h"

using heapsift::Delete;
using heapsift::kAligned;
using heapsift::kArray;
using heapsift::kNothrow;
using heapsift::kPlain;
using heapsift::kSized;
using heapsift::New;
using std::align_val_t;
using std::nothrow_t;

HEAPSIFT_EXPORT void* operator new(size_t size) { return New<kPlain>(size); }
HEAPSIFT_EXPORT void* operator new[](size_t size) { return New<kArray>(size); }
HEAPSIFT_EXPORT void* operator new(size_t size, align_val_t alignment) {
  return New<kAligned>(size, alignment);
}
HEAPSIFT_EXPORT void* operator new[](size_t size, align_val_t alignment) {
  return New<kArray | kAligned>(size, alignment);
}
HEAPSIFT_EXPORT void* operator new(size_t size,
                                   const nothrow_t& /*tag*/) noexcept {
  return New<kNothrow>(size);
}
HEAPSIFT_EXPORT void* operator new[](size_t size,
                                     const nothrow_t& /*tag*/) noexcept {
  return New<kArray | kNothrow>(size);
}
HEAPSIFT_EXPORT void* operator new(size_t size, align_val_t alignment,
                                   const nothrow_t& /*tag*/) noexcept {
  return New<kAligned | kNothrow>(size, alignment);
}
HEAPSIFT_EXPORT void* operator new[](size_t size, align_val_t alignment,
                                     const nothrow_t& /*tag*/) noexcept {
  return New<kArray | kAligned | kNothrow>(size, alignment);
}

HEAPSIFT_EXPORT void operator delete(void* block) noexcept {
  Delete<kPlain>(block);
}
HEAPSIFT_EXPORT void operator delete[](void* block) noexcept {
  Delete<kArray>(block);
}
HEAPSIFT_EXPORT void operator delete(void* block,
                                     align_val_t alignment) noexcept {
  Delete<kAligned>(block, alignment);
}
HEAPSIFT_EXPORT void operator delete[](void* block,
                                       align_val_t alignment) noexcept {
  Delete<kArray | kAligned>(block, alignment);
}
HEAPSIFT_EXPORT void operator delete(void* block, size_t size) noexcept {
  Delete<kSized>(block, size);
}
HEAPSIFT_EXPORT void operator delete[](void* block, size_t size) noexcept {
  Delete<kArray | kSized>(block, size);
}
HEAPSIFT_EXPORT void operator delete(void* block, size_t size,
                                     align_val_t alignment) noexcept {
  Delete<kAligned | kSized>(block, size, alignment);
}
HEAPSIFT_EXPORT void operator delete[](void* block, size_t size,
                                       align_val_t alignment) noexcept {
  Delete<kArray | kAligned | kSized>(block, size, alignment);
}
HEAPSIFT_EXPORT void operator delete(void* block,
                                     const nothrow_t& tag) noexcept {
  Delete<kNothrow>(block, &tag);
}
HEAPSIFT_EXPORT void operator delete[](void* block,
                                       const nothrow_t& tag) noexcept {
  Delete<kArray | kNothrow>(block, &tag);
}
HEAPSIFT_EXPORT void operator delete(void* block, align_val_t alignment,
                                     const nothrow_t& tag) noexcept {
  Delete<kAligned | kNothrow>(block, alignment, &tag);
}
HEAPSIFT_EXPORT void operator delete[](void* block, align_val_t alignment,
                                       const nothrow_t& tag) noexcept {
  Delete<kArray | kAligned | kNothrow>(block, alignment, &tag);
}
