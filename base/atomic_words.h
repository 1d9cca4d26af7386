// Atomic access to plain fields, for structures whose layout is a file format.

#ifndef HEAPSIFT_BASE_ATOMIC_WORDS_H_
#define HEAPSIFT_BASE_ATOMIC_WORDS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace heapsift {

template <typename T>
std::atomic_ref<T> Atomic(T& field) {
  return std::atomic_ref<T>(field);
}

template <typename T>
T Load(const T& field, std::memory_order order = std::memory_order_seq_cst) {
  return Atomic(const_cast<T&>(field)).load(order);
}

// Ordered after earlier accesses, but unlike a sequentially consistent store,
// not before later loads.
template <typename T>
void Store(T& field, std::type_identity_t<T> value) {
  Atomic(field).store(value, std::memory_order_release);
}

// Returns whether `value` was greater, and so was stored.
template <typename T>
bool RaiseTo(T& field, std::type_identity_t<T> value) {
  for (T seen = Load(field); seen < value;) {
    if (Atomic(field).compare_exchange_weak(seen, value)) return true;
  }
  return false;
}

// A word of any object.
using AnyWord [[gnu::may_alias]] = uint64_t;

// Like memcpy, from memory that other threads write, or to memory that they
// read. `size` is a multiple of the word size.
inline void LoadWords(void* to, const void* shared, size_t size) {
  for (size_t i = 0; i < size / sizeof(AnyWord); ++i) {
    const uint64_t word = __atomic_load_n(
        static_cast<const AnyWord*>(shared) + i, __ATOMIC_ACQUIRE);
    memcpy(static_cast<char*>(to) + i * sizeof word, &word, sizeof word);
  }
}
inline void StoreWords(void* shared, const void* from, size_t size) {
  for (size_t i = 0; i < size / sizeof(AnyWord); ++i) {
    uint64_t word = 0;
    memcpy(&word, static_cast<const char*>(from) + i * sizeof word,
           sizeof word);
    __atomic_store_n(static_cast<AnyWord*>(shared) + i, word, __ATOMIC_RELEASE);
  }
}

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_ATOMIC_WORDS_H_
