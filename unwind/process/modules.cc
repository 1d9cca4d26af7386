#include "unwind/process/modules.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <new>

#include "base/dynamic_symbols.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/permanent_memory.h"
#include "base/private_stack.h"
#include "base/sparse.h"

namespace heapsift {
namespace {

// One id's storage, which each module that has the id reuses.
struct Slot {
  static constexpr uint64_t kClaimed = uint64_t{1} << 63;

  // Holds and readers. While it is claimed, `module` may change.
  std::atomic<uint64_t> users = kClaimed;
  // Another module has since been seen in its place.
  std::atomic<bool> superseded = false;
  Module module{};
  absl::Span<char> text;
};

// Keeps a slot from being claimed, unless it is already.
class Reader {
 public:
  explicit Reader(Slot* slot) : slot_(slot) {
    ok_ = slot != nullptr && (slot->users++ & Slot::kClaimed) == 0;
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() {
    if (slot_ != nullptr) --slot_->users;
  }

  bool ok() const { return ok_; }

 private:
  Slot* slot_;
  bool ok_;
};

constexpr size_t kScarceAbove = 1024;
constexpr size_t kBuckets = 256;
// No load address is odd.
constexpr uint64_t kFreeId = 1;
constexpr uint64_t kUnlisted = 3;

HEAPSIFT_SPARSE constinit std::atomic<Slot*> slots[kMaxModules] = {};
// What a search compares first: the load address, or one of the two above.
HEAPSIFT_SPARSE constinit std::atomic<uint64_t> keys[kMaxModules] = {};
// The last module to be registered, by a hash of its load address.
HEAPSIFT_SPARSE constinit std::atomic<ModuleId> newest[kBuckets] = {};
constinit std::atomic<ModuleId> highest_id = kNoModule;
constinit std::atomic<int> reclaiming_turns = 0;
constinit std::atomic<uint64_t> unknown_modules = 0;

uint64_t KeyOf(const LocatedObject& found) { return found.object->l_addr; }

// `found` is on the calling thread's stack.
const Module* Match(ModuleId id, const LocatedObject& found) {
  Slot* slot = slots[id].load();
  const Reader reader(slot);
  if (!reader.ok()) return nullptr;
  const bool same = IsSameModule(slot->module, found);
  if (slot->module.unloadable && HasPlaceOf(slot->module, found) &&
      slot->superseded.load() == same) {
    slot->superseded.store(!same);
  }
  return same ? &slot->module : nullptr;
}

const Module* Search(const LocatedObject& found) {
  const size_t highest = highest_id.load();
  for (size_t id = 1; id <= highest; ++id) {
    if (keys[id].load() != KeyOf(found)) continue;
    if (const Module* module = Match(id, found)) return module;
  }
  return nullptr;
}

// It comes claimed. kNoModule if there is none.
ModuleId TakeId() {
  ModuleId highest = highest_id.load();
  for (ModuleId id = 1; id <= highest; ++id) {
    uint64_t free = kFreeId;
    if (keys[id].load() == free &&
        keys[id].compare_exchange_strong(free, kUnlisted)) {
      return id;
    }
  }
  constexpr int kTurns = 8;
  if (highest >= kScarceAbove) reclaiming_turns.store(kTurns);
  while (highest + size_t{1} < kMaxModules) {
    if (highest_id.compare_exchange_weak(highest, highest + 1)) {
      return highest + 1;
    }
  }
  return kNoModule;
}

// Leaves the slot claimed.
Slot* Fill(ModuleId id, const LocatedObject& found) {
  Slot* slot = slots[id].load();
  if (slot == nullptr) {
    void* storage = AllocatePermanent(sizeof(Slot));
    if (storage == nullptr) return nullptr;
    slot = new (storage) Slot();
    slots[id].store(slot);
  }
  Module& module = slot->module = {};
  Path path;
  if (!DescribeModule(found, module, path)) return nullptr;
  const size_t path_size = path.view().size();
  const size_t size = path_size + 1 + module.loader_name.size();
  if (size > slot->text.size()) {
    auto* text = static_cast<char*>(AllocatePermanent(std::bit_ceil(size)));
    if (text == nullptr) return nullptr;
    slot->text = {text, std::bit_ceil(size)};
  }
  char* name = std::copy_n(path.c_str(), path_size + 1, slot->text.data());
  std::copy(module.loader_name.begin(), module.loader_name.end(), name);
  module.path = {slot->text.data(), path_size};
  module.loader_name = {name, module.loader_name.size()};
  module.id = id;
  slot->superseded.store(false);
  return slot;
}

// `seen` is what `bucket` held before the search that failed.
const Module* Register(ModuleId id, const LocatedObject& found,
                       std::atomic<ModuleId>& bucket, ModuleId seen) {
  Slot* slot = Fill(id, found);
  if (slot == nullptr) return nullptr;
  slot->users -= Slot::kClaimed;
  while (!bucket.compare_exchange_strong(seen, id)) {
    // Of threads that race, all take the winner's, or one stack would be many.
    if (const Module* winner = Match(seen, found)) return winner;
  }
  keys[id].store(KeyOf(found));
  return &slot->module;
}

// The slot must be read or claimed.
bool IsGone(const Slot& slot) {
  const Module& module = slot.module;
  return module.unloadable &&
         (slot.superseded.load() ||
          IsVacated({module.object, module.map_start, module.eh_frame_hdr}));
}

void ChangeHolds(absl::Span<const Frame> frames, int64_t change) {
  ModuleId previous = kNoModule;
  for (const Frame frame : frames) {
    const ModuleId id = FrameModule(frame);
    if (id == previous || id == kSyntheticModule) continue;
    if (Slot* slot = slots[id].load()) slot->users += change;
    previous = id;
  }
}

}  // namespace

const Module* ModuleAt(uint64_t address) {
  LocatedObject found{};
  if (!LocateObject(address, found)) return nullptr;
  std::atomic<ModuleId>& bucket = newest[Mix(KeyOf(found)) % kBuckets];
  const ModuleId seen = bucket.load();
  const Module* module = Match(seen, found);
  if (module == nullptr) module = Search(found);
  if (module != nullptr) return module;
  if (const ModuleId id = TakeId()) {
    RunOnPrivateStack([&] { module = Register(id, found, bucket, seen); });
    if (module == nullptr) FreeModuleId(id);
  }
  if (module == nullptr) ++unknown_modules;
  return module;
}

const Module* ExecutableModule() {
  return ModuleAt(reinterpret_cast<uint64_t>(FirstObject()->l_ld));
}

bool IsLoadedAt(ModuleId id, uint64_t address) {
  LocatedObject found{};
  return LocateObject(address, found) && Match(id, found) != nullptr;
}

const Module& ModuleById(ModuleId id) { return slots[id].load()->module; }

void HoldModules(absl::Span<const Frame> frames) { ChangeHolds(frames, 1); }
void ReleaseModules(absl::Span<const Frame> frames) { ChangeHolds(frames, -1); }

bool IsUnloaded(ModuleId id) {
  Slot* slot = slots[id].load();
  const Reader reader(slot);
  return reader.ok() && IsGone(*slot);
}

bool TakeReclaimingTurn() {
  return reclaiming_turns.load(std::memory_order_relaxed) > 0 &&
         reclaiming_turns-- > 0;
}

ModuleId HighestModuleId() { return highest_id.load(); }

bool ClaimModuleId(ModuleId id) {
  Slot* slot = slots[id].load();
  uint64_t none = 0;
  if (!IsUnloaded(id) ||
      !slot->users.compare_exchange_strong(none, Slot::kClaimed)) {
    return false;
  }
  // It may have been loaded again, and found by a walk. Either that walk is
  // still in it, or its stack holds the id by now.
  const bool gone = IsGone(*slot);
  // The loader's list is read by plain loads, which the next may not pass.
  std::atomic_thread_fence(std::memory_order_acquire);
  if (gone && slot->users.load() == Slot::kClaimed) return true;
  slot->users -= Slot::kClaimed;
  return false;
}

void FreeModuleId(ModuleId id) { keys[id].store(kFreeId); }

uint64_t TakeUnknownModules() {
  return unknown_modules.load(std::memory_order_relaxed) != 0
             ? unknown_modules.exchange(0)
             : 0;
}

}  // namespace heapsift
