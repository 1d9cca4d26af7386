#include "base/libc.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <atomic>
#include <string_view>

#include "base/dynamic_symbols.h"

namespace heapsift {
namespace {

template <typename Function>
Function* Find(const link_map* first, std::string_view name) {
  return reinterpret_cast<Function*>(FindDefinition(first, name).address);
}

// The kernel put argc, argv, a null and the environment on the stack. Start-up
// comes here before the program or we have moved or cleared `environ`.
uintptr_t FindArgumentCount() {
  if (environ == nullptr) return 0;
  const auto* word = reinterpret_cast<const uintptr_t*>(environ) - 2;
  for (uintptr_t count = 0; *word > count; ++count) --word;
  return reinterpret_cast<uintptr_t>(word);
}

// Not by the lack of gnu_get_libc_version: gcompat gives that to musl.
const link_map* MuslObject() {
  return FindDefinition(FirstObject(), "_dl_debug_addr").object;
}

}  // namespace

const link_map* LibcObject() {
  static constinit std::atomic<const link_map*> known = nullptr;
  const link_map* libc = known.load(std::memory_order_relaxed);
  if (libc != nullptr) return libc;
  libc = MuslObject();
  if (libc == nullptr) {
    libc = FindDefinition(FirstObject(), "gnu_get_libc_version").object;
  }
  known.store(libc, std::memory_order_relaxed);
  return libc;
}

bool LibcIsMusl() { return MuslObject() != nullptr; }

uintptr_t InitialStackPointer() {
  // Not the value: an old loader that is run as a program moves it past its own
  // arguments.
  static constinit std::atomic<uintptr_t*> variable = nullptr;
  static constinit uintptr_t stand_in = 0;
  uintptr_t* found = variable.load(std::memory_order_acquire);
  if (found == nullptr) [[unlikely]] {
    found = Find<uintptr_t>(FirstObject(), "__libc_stack_end");
    if (found == nullptr) {
      std::atomic_ref(stand_in).store(FindArgumentCount());
      found = &stand_in;
    }
    variable.store(found, std::memory_order_release);
  }
  return std::atomic_ref(*found).load(std::memory_order_relaxed);
}

const char* ExecutedFileName() {
  const auto* name = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  // With no interpreter, the loader itself was run. Only a new glibc then
  // corrects the kernel's word.
  if (getauxval(AT_BASE) != 0 || name == nullptr) return name;
  if (LibcIsMusl()) return FirstObject()->l_name;
  const std::string_view path = name;
  auto* const* arguments = Find<char** const>(FirstObject(), "_dl_argv");
  const bool is_loader =
      path.find("ld-", path.rfind('/') + 1) == path.rfind('/') + 1;
  return is_loader && arguments != nullptr ? **arguments : name;
}

int LibcSigaction(int signal, const struct sigaction* action,
                  struct sigaction* previous) {
  using Function = decltype(LibcSigaction);
  static constinit std::atomic<Function*> function = nullptr;
  if (function.load() == nullptr)
    function.store(Find<Function>(LibcObject(), "sigaction"));
  return function.load()(signal, action, previous);
}

FstatFunction* FindLibcFstat() {
  const link_map* libc = LibcObject();
  const auto found = FindDefinition(libc, "fstat");
  return found.object == libc ? reinterpret_cast<FstatFunction*>(found.address)
                              : nullptr;
}

void AddForkHandlers(void (*before)(), void (*in_child)()) {
  using Handler = void (*)();
  // In old glibc, pthread_atfork is in a library that the host may lack.
  if (auto* add = Find<int(Handler, Handler, Handler, void*)>(
          FirstObject(), "__register_atfork")) {
    add(before, nullptr, in_child, nullptr);
  } else {
    Find<int(Handler, Handler, Handler)>(FirstObject(), "pthread_atfork")(
        before, nullptr, in_child);
  }
}

void AddQuickExitHandler(void (*handler)()) {
  using Add = int(void (*)(), void*);
  // musl has only the second, which ignores the other argument.
  for (const char* name : {"__cxa_at_quick_exit", "at_quick_exit"}) {
    if (auto* add = Find<Add>(LibcObject(), name)) {
      add(handler, nullptr);
      return;
    }
  }
}

const link_map* LoadLibrary(const char* name, const char*& error) {
  using Open = link_map*(const char*, int);
  auto* open = Find<Open>(FirstObject(), "dlopen");
  // Before glibc 2.34 that is in libdl, but libc has a way for its own plugins.
  if (open == nullptr) open = Find<Open>(FirstObject(), "__libc_dlopen_mode");
  const link_map* library =
      open != nullptr ? open(name, RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (library != nullptr) return library;
  auto* explain = Find<const char*()>(FirstObject(), "dlerror");
  error = explain != nullptr ? explain() : nullptr;
  if (error == nullptr) error = "its library did not load";
  return nullptr;
}

}  // namespace heapsift
