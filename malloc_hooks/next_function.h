#ifndef HEAPSIFT_MALLOC_HOOKS_NEXT_FUNCTION_H_
#define HEAPSIFT_MALLOC_HOOKS_NEXT_FUNCTION_H_

#include <atomic>

#include "base/dynamic_symbols.h"

namespace heapsift {

// What the program would call without our wrapper. It is found at its first
// use, with no lock, so it works before start-up and in a signal handler.
template <typename Function>
class NextFunction {
 public:
  constexpr explicit NextFunction(const char* name) : name_(name) {}

  Function* operator*() {
    Function* function = function_.load(std::memory_order_relaxed);
    if (function == nullptr) [[unlikely]] {
      FindNextDefinition(name_).BindTo(function);
      function_.store(function, std::memory_order_relaxed);
    }
    return function;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_NEXT_FUNCTION_H_
