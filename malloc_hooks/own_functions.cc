// Each argument of these functions fits in a register, so a hook takes them as
// words and passes them on untouched. Its fast path is that of malloc or free.
// The slow path is shared, and reads the table at run time.

#include "malloc_hooks/own_functions.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/align.h"
#include "base/private_stack.h"
#include "malloc_hooks/guarded_allocator.h"
#include "malloc_hooks/hook_table.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/slow_path.h"
#include "profiler/guards/guards.h"

namespace heapsift {
namespace {

using Register = uintptr_t;
using Registers = std::array<Register, 6>;

constexpr size_t kAbsent = std::string_view::npos;

// Under UBSan, GCC does not take string_view::find for a constant expression.
constexpr size_t PositionOf(const Hook& hook, char letter) {
  for (size_t position = 0; hook.arguments[position] != '\0'; ++position) {
    if (hook.arguments[position] == letter) return position;
  }
  return kAbsent;
}

Register ToRegister(const void* pointer) {
  return reinterpret_cast<Register>(pointer);
}

// One call of a hook.
class OwnCall {
 public:
  OwnCall(size_t row, const Registers& arguments)
      : row_(row), words_(arguments) {}

  Action action() const { return kHooks[row_].action; }
  Register word(size_t position) const { return words_[position]; }

  // Null if it has no such argument.
  void* Pointer(char letter) const {
    const size_t position = PositionOf(kHooks[row_], letter);
    return position != kAbsent ? reinterpret_cast<void*>(words_[position])
                               : nullptr;
  }
  void* block() const { return Pointer('p'); }
  void** out() const { return static_cast<void**>(Pointer('o')); }
  void set_block(void* block) {
    words_[PositionOf(kHooks[row_], 'p')] = ToRegister(block);
  }
  size_t size() const {
    const size_t count = PositionOf(kHooks[row_], 'n');
    const size_t size = ToRegister(Pointer('s'));
    if (action() == Action::kAllocatePages) return WholePages(size);
    return count != kAbsent ? ArraySize(words_[count], size) : size;
  }

  template <typename Result = void*>
  Result PassOn() const {
    const auto& [a, b, c, d, e, f] = words_;
    return reinterpret_cast<Result (*)(Register, Register, Register, Register,
                                       Register, Register)>(originals[row_])(
        a, b, c, d, e, f);
  }

 private:
  size_t row_;
  Registers words_;
};

// Callers of these use the whole of the size class that nallocx promises, or
// count on the heap that they have named. So their blocks are never guarded: an
// alignment that the pool refuses says so.
constexpr size_t kNeverGuarded = 2 * kPageSize;

// Follows CountdownExpires. `allocate` frees `old_block` unless it fails.
template <typename Allocate>
[[gnu::always_inline]] inline void* Serve(const OwnCall& call, void* old_block,
                                          Allocate allocate) {
  if (old_block != nullptr && call.size() == 0) {
    RecordFree(old_block);
    return allocate();
  }
  return AllocateAndSample({.size = call.size(),
                            .alignment = kNeverGuarded,
                            .old_block = old_block,
                            .must_not_fail = call.action() == Action::kNew},
                           allocate);
}

// The allocator must never see a guarded block.
void* PassOnBlock(OwnCall& call) {
  void* const block = call.block();
  if (!IsGuarded(block)) return call.PassOn();
  return MoveOutOfPool(block, call.size(), [&](void* stand_in) {
    call.set_block(stand_in);
    return call.PassOn();
  });
}

// It has the same effect as realloc, and a free if that fails.
void* ResizeOrFree(OwnCall& call) {
  void* const block = call.block();
  bool is_freed = false;
  void* resized = Serve(call, block, [&] {
    if (IsGuarded(block)) return next_allocator.realloc(block, call.size());
    is_freed = true;
    if (MayBeSampled(block)) RecordFree(block);
    return call.PassOn();
  });
  if (resized == nullptr && !is_freed) Free(next_allocator, block);
  return resized;
}

int AllocateInto(const OwnCall& call) {
  int error = ENOMEM;  // For a failure that is injected.
  void** const out = call.out();
  void* const old_block =
      out != nullptr && call.action() == Action::kResizeThrough ? *out
                                                                : nullptr;
  Serve(call, old_block, [&]() -> void* {
    if (IsGuarded(old_block)) {
      void* moved = next_allocator.realloc(old_block, call.size());
      if (moved != nullptr) *out = moved;
      error = moved != nullptr ? 0 : ENOMEM;
    } else {
      error = call.PassOn<int>();
    }
    return error == 0 ? *out : nullptr;
  });
  return error;
}

// A change of size counts as a realloc, and a refusal as nothing.
void CountNewSize(void* block, size_t size) {
  if (MayBeSampled(block)) RecordFree(block);
  CountAfterwards(block, size);
}

void* ResizeInPlace(const OwnCall& call) {
  void* const block = call.block();
  if (IsGuarded(block)) {
    return call.size() <= GuardedSize(block) ? block : nullptr;
  }
  void* same = call.PassOn();
  if (same != nullptr) CountNewSize(block, call.size());
  return same;
}

size_t ResizeBetween(const OwnCall& call) {
  constexpr NextFunction<size_t(const void*, int)> kRealSize("sallocx");
  void* const block = call.block();
  if (IsGuarded(block)) return GuardedSize(block);
  const size_t before = (*kRealSize)(block, 0);
  const auto after = call.PassOn<size_t>();
  const size_t least = call.size();
  const size_t extra = call.word(2);
  if (after != before) {
    CountNewSize(
        block, after < least ? after : least + std::min(extra, after - least));
  }
  return after;
}

// It frees every block of the heap, and names none of them.
void ForgetHeap(Register heap) {
  using Visitor = bool(const void*, const void*, void*, size_t, void*);
  constexpr NextFunction<bool(Register, bool, Visitor*, void*)> kVisitBlocks(
      "mi_heap_visit_blocks");
  Visitor* const forget = [](const void*, const void*, void* block, size_t size,
                             void*) {
    // An aligned block may start at any more aligned address within its room.
    for (Register at = ToRegister(block);
         at != 0 && at < ToRegister(block) + size; at += at & (0 - at)) {
      const auto* start = reinterpret_cast<const void*>(at);
      if (MayBeSampled(start)) RecordFree(start);
    }
    return true;
  };
  if (heap == 0 || *kVisitBlocks == nullptr) return;
  // mimalloc's walk takes 8 KiB of stack.
  RunOnPrivateStack([&] { (*kVisitBlocks)(heap, true, forget, nullptr); });
}

// Follows CountdownExpires where ChargesFirst says so.
[[gnu::noinline]] Register Dispatch(OwnCall& call) {
  void* const block = call.block();
  switch (call.action()) {
    case Action::kAllocate:
    case Action::kNew:
    case Action::kAllocatePages:
    case Action::kResize:
      return ToRegister(Serve(call, block, [&] { return PassOnBlock(call); }));
    case Action::kResizeOrFree:
      return ToRegister(ResizeOrFree(call));
    case Action::kAllocateInto:
    case Action::kResizeThrough:
      return AllocateInto(call);
    case Action::kResizeInPlace:
      return ToRegister(ResizeInPlace(call));
    case Action::kResizeBetween:
      return ResizeBetween(call);
    case Action::kCopyText:
      if (call.Pointer('b') != nullptr) break;
      return ToRegister(CountText<char>(call.PassOn()));
    case Action::kCopyWideText:
      return ToRegister(CountText<char16_t>(call.PassOn()));
    case Action::kCopyTextInto: {
      const int error = call.PassOn<int>();
      if (error == 0) CountText<char>(*call.out());
      return error;
    }
    case Action::kMeasure:
      if (IsGuarded(block)) return GuardedSize(block);
      break;
    case Action::kFree:
      RecordFree(block);
      if (!IsGuarded(block)) break;
      FreeGuarded(block);
      return 0;
    case Action::kDestroyHeap:
      ForgetHeap(call.word(0));
      break;
    case Action::kNone:
      break;
  }
  return call.PassOn<Register>();
}

// Whether the size is known, and sure to count, before the call.
constexpr bool ChargesFirst(Action action) {
  return action >= Action::kAllocate && action <= Action::kResizeThrough;
}

// Whether the arguments alone can show that a call needs nothing of us.
constexpr bool HasFastPath(Action action) {
  return (ChargesFirst(action) && action != Action::kResizeThrough) ||
         action == Action::kMeasure || action == Action::kFree;
}

template <size_t kRow, typename... Arguments>
[[gnu::noinline]] Register SlowPath(Arguments... arguments) {
  OwnCall call(kRow, {arguments...});
  return Dispatch(call);
}

template <size_t kRow, bool kForGuards, typename... Arguments>
Register HookOf(Arguments... arguments) {
  constexpr const Hook& kHook = kHooks[kRow];
  constexpr size_t kBlock = PositionOf(kHook, 'p');
  constexpr size_t kCount = PositionOf(kHook, 'n');
  const std::array<Register, sizeof...(Arguments)> words = {arguments...};
  if constexpr (ChargesFirst(kHook.action)) {
    size_t size = std::get<PositionOf(kHook, 's')>(words);
    if constexpr (kCount != kAbsent) size = ArraySize(words[kCount], size);
    if (kHook.action == Action::kAllocatePages) size = WholePages(size);
    if (CountdownExpires(size)) [[unlikely]] {
      return SlowPath<kRow>(arguments...);
    }
  }
  if constexpr (kBlock != kAbsent) {
    const auto* block = reinterpret_cast<const void*>(words[kBlock]);
    if ((kHook.action != Action::kMeasure && MayBeSampled(block)) ||
        (kForGuards && IsGuarded(block))) [[unlikely]] {
      return SlowPath<kRow>(arguments...);
    }
  }
  if (!HasFastPath(kHook.action)) return SlowPath<kRow>(arguments...);
  return reinterpret_cast<Register (*)(Arguments...)>(originals[kRow])(
      arguments...);
}

template <size_t>
using RegisterFor = Register;

template <size_t kRow, size_t... kPositions>
void* HookWithArguments(bool for_guards, std::index_sequence<kPositions...>) {
  constexpr bool kTakesBlock = PositionOf(kHooks[kRow], 'p') != kAbsent;
  return reinterpret_cast<void*>(
      for_guards ? &HookOf<kRow, kTakesBlock, RegisterFor<kPositions>...>
                 : &HookOf<kRow, false, RegisterFor<kPositions>...>);
}

// A search and not an array, which the loader would have to relocate in every
// process.
template <size_t kFirst, size_t kEnd>
[[gnu::always_inline]] inline void* HookAmong(size_t row, bool for_guards) {
  if constexpr (kEnd - kFirst > 1) {
    constexpr size_t kMiddle = (kFirst + kEnd) / 2;
    return row < kMiddle ? HookAmong<kFirst, kMiddle>(row, for_guards)
                         : HookAmong<kMiddle, kEnd>(row, for_guards);
  } else if constexpr (kHooks[kFirst].action != Action::kNone) {
    return HookWithArguments<kFirst>(
        for_guards, std::make_index_sequence<
                        std::string_view(kHooks[kFirst].arguments).size()>());
  } else {
    return nullptr;
  }
}

}  // namespace

void* HookOfOwnFunction(size_t row, bool for_guards) {
  return HookAmong<0, kHookCount>(row, for_guards);
}

}  // namespace heapsift
