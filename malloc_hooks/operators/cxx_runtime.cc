#include "malloc_hooks/operators/cxx_runtime.h"

#include <cstdlib>

#include "base/dynamic_symbols.h"
#include "base/file.h"
#include "base/log.h"
#include "base/private_stack.h"
#include "unwind/process/modules.h"
#include "unwind/process/probed_memory.h"

namespace heapsift {
namespace {

// Another thread may be in dlopen or dlclose, so an entry of the loader's list
// is used only if the loader still owns up to it.
bool IsLoaded(const link_map* object) {
  const auto address = reinterpret_cast<uint64_t>(object);
  return IsReadable({address, address + sizeof *object}) &&
         ObjectAt(object->l_ld) == object;
}

void* FindInRuntime(const link_map* object, std::string_view name) {
  return object != nullptr && IsCxxRuntime(object)
             ? DynamicSymbols(object).Find(name)
             : nullptr;
}

}  // namespace

bool IsCxxRuntime(const link_map* object) {
  return BaseName(object->l_name).starts_with("libc++") ||
         DynamicSymbols(object).Find("__cxa_throw") != nullptr;
}

CxxRuntime::CxxRuntime(const void* caller) : caller_(ObjectAt(caller)) {}

// In the order in which the caller's own references were bound: what was loaded
// at start, the caller itself, and then what came later.
void* CxxRuntime::Find(std::string_view name) const {
  const link_map* object = FirstObject();
  for (bool permanent = true; permanent; object = object->l_next) {
    permanent = object != LastPermanentObject();
    if (void* found = FindInRuntime(object, name)) return found;
  }
  if (void* found = FindInRuntime(caller_, name)) return found;
  for (; object != nullptr && IsLoaded(object); object = object->l_next) {
    if (void* found = FindInRuntime(object, name)) return found;
  }
  return nullptr;
}

std::new_handler CxxRuntime::NewHandler() const {
  void* getter = Find("_ZSt15get_new_handlerv");
  return getter != nullptr ? reinterpret_cast<std::new_handler (*)()>(getter)()
                           : nullptr;
}

void CxxRuntime::ThrowBadAlloc() const {
  if (void* thrower = Find("_ZSt17__throw_bad_allocv")) {
    reinterpret_cast<void (*)()>(thrower)();
  }
  // A runtime that is linked statically may lack that helper, but then it has
  // an operator new of its own, which throws when asked for the impossible.
  if (void* runtime_new = Find("_Znwm")) {
    reinterpret_cast<void* (*)(size_t)>(runtime_new)(SIZE_MAX);
  }
  RunOnPrivateStack([] {
    Log("operator new failed, and no C++ runtime is loaded to throw bad_alloc");
  });
  abort();
}

}  // namespace heapsift
