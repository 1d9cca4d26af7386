#ifndef HEAPSIFT_MALLOC_HOOKS_OPERATORS_CXX_RUNTIME_H_
#define HEAPSIFT_MALLOC_HOOKS_OPERATORS_CXX_RUNTIME_H_

#include <link.h>

#include <new>
#include <string_view>

namespace heapsift {

// Whether `object` is libstdc++ or libc++, or has a copy of one inside.
bool IsCxxRuntime(const link_map* object);

// The C++ runtime of the code that called operator new. We link none, and in a
// C host it may have come with a plugin, where dlsym does not look. Finding it
// allocates nothing, since memory has just run out.
class CxxRuntime {
 public:
  explicit CxxRuntime(const void* caller);

  void* Find(std::string_view name) const;
  std::new_handler NewHandler() const;
  [[noreturn]] void ThrowBadAlloc() const;

 private:
  const link_map* caller_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_OPERATORS_CXX_RUNTIME_H_
