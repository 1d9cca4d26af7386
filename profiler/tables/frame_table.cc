#include "profiler/tables/frame_table.h"

#include <algorithm>
#include <bit>

#include "base/align.h"
#include "base/atomic_words.h"
#include "base/hash.h"
#include "profiler/tables/stored_text.h"

namespace heapsift {
namespace {

using v2::RecordType;

// A frame's word of users has three parts. Threads that look at it count 1
// each. kWanted spares one that has been interned until its site is made, or
// else for one round of looks. Sites count kHeld each.
constexpr uint64_t kWanted = uint64_t{1} << 23;
constexpr uint64_t kHeld = kWanted << 1;

// The strings of labels have their places for ids, which are smaller.
constexpr uint32_t kFirstStringId = uint32_t{1} << 31;

uint64_t FrameKey(Frame frame) { return FrameAddress(frame) << 1 | 1; }
uint64_t StringKey(std::string_view text) { return HashText(text) >> 9 << 1; }

bool HasName(Frame frame) {
  return FrameModule(frame) == kSyntheticModule &&
         frame != kUnnamedSyntheticFrame;
}

bool TakeOneHold(v2::Record& frame) {
  uint64_t users = Load(frame.users);
  while (users >= kHeld) {
    if (Atomic(frame.users).compare_exchange_weak(users, users - kHeld))
      return true;
  }
  return false;
}

}  // namespace

void FrameTable::Initialize(Records& records, MemoryBudget& budget) {
  records_ = &records;
  budget_ = &budget;
  reserve_ = budget.remaining() / 4;
}

FrameTable::Tail& FrameTable::TailOf(Ref ref) const {
  return *reinterpret_cast<Tail*>(reinterpret_cast<char*>(&At(ref)) +
                                  Load(At(ref).header.size) - sizeof(Tail));
}

FrameTable::Tail::Strings FrameTable::StringsOf(Ref frame) const {
  return std::bit_cast<Tail::Strings>(Load(TailOf(frame).strings));
}

Ref FrameTable::FindAndPin(uint64_t key,
                           absl::FunctionRef<bool(v2::Record&)> accept) {
  Ref found = 0;
  index_.Find(Mix(key), [&](Handle ref) {
    // Only a pin keeps its key from changing under us.
    const RecordUsers users(At(ref));
    if (!users.TryAdd()) return false;
    if (Load(TailOf(ref).identity).key == key && accept(At(ref))) {
      found = ref;
    } else {
      users.Remove();
    }
    return found != 0;
  });
  return found;
}

Ref FrameTable::FindAndPin(uint64_t key) {
  return FindAndPin(key, [](v2::Record& /*record*/) { return true; });
}

// It comes claimed.
Ref FrameTable::TakeRecord(size_t size) {
  const auto link_of = [this](Handle ref) -> uint64_t& {
    return TailOf(ref).strings;
  };
  for (size_t at = size / kSizeStep; at < kSizeClasses; ++at) {
    if (const Handle ref = retired_[at].Pop(link_of)) {
      retired_cost_ -= records_->CostOf(at * kSizeStep);
      return ref;
    }
  }
  const size_t cost = records_->CostOf(size);
  if (!budget_->Spend(cost)) return 0;
  const std::optional<HashIndex::Level> level = index_.Enrol(1, cost, *budget_);
  const Ref ref = level ? records_->Reserve(size) : 0;
  if (ref == 0) {
    budget_->Add(cost);
    return 0;
  }
  Store(TailOf(ref).identity, {0, *level});
  RecordUsers(At(ref)).TryClaim();
  return ref;
}

[[gnu::noinline]] Ref FrameTable::Add(uint64_t key, RecordType type,
                                      size_t size,
                                      absl::FunctionRef<void(Ref)> fill) {
  constexpr size_t kLooksForEachName = 64;
  const Ref ref = TakeRecord(RoundUp(size + sizeof(Tail), kSizeStep));
  if (ref == 0 || budget_->remaining() + retired_cost_.load() < reserve_ ||
      records_->LedgerIsCramped()) {
    looks_ += kLooksForEachName;
  }
  if (ref == 0) return 0;
  Tail::Identity identity = Load(TailOf(ref).identity);
  identity.key = key;
  Store(TailOf(ref).identity, identity);
  fill(ref);
  RecordUsers(At(ref)).Reopen(1);
  records_->Publish(At(ref), type);
  index_.Insert(identity.index_level, Mix(key), ref);
  return ref;
}

Ref FrameTable::PinString(std::string_view text) {
  text.remove_prefix(text.size() - std::min(text.size(), kLongestText));
  const uint64_t key = StringKey(text);
  if (const Ref known = FindAndPin(key)) return known;
  return Add(key, RecordType::kString, sizeof(v2::StringRecord) + text.size(),
             [&](Ref ref) {
               // A new id, so that no reader takes it for the string that had
               // this place before.
               FillString(records_->At<v2::StringRecord>(ref),
                          kFirstStringId | ++last_string_, text);
             });
}

void FrameTable::UnpinString(Ref string) {
  if (string == 0) return;
  const RecordUsers users(At(string));
  users.Remove();
  if (!users.TryClaim()) return;
  // Another thread may have been first, and have made a frame of it since.
  if (Load(At(string).header.type) == RecordType::kString) {
    Retire(string);
  } else {
    users.Reopen(0);
  }
}

[[gnu::noinline]] bool FrameTable::AddFrame(Frame frame, RuntimeId runtime,
                                            std::string_view function,
                                            std::string_view file,
                                            uint32_t line) {
  const Tail::Strings strings = {PinString(function), PinString(file)};
  const auto id_of = [this](Ref string) {
    return Load(records_->At<v2::StringRecord>(string).id);
  };
  const auto fill = [&](Ref ref) {
    const v2::SyntheticFrameRecord filled = {
        {}, frame, id_of(strings.function), id_of(strings.file), line, runtime};
    StoreWords(&At(ref) + 1, &filled.record + 1,
               sizeof filled - sizeof filled.record);
    Store(TailOf(ref).strings, std::bit_cast<uint64_t>(strings));
  };
  const Ref ref = strings.function != 0 && strings.file != 0
                      ? Add(FrameKey(frame), RecordType::kSyntheticFrame,
                            sizeof(v2::SyntheticFrameRecord), fill)
                      : 0;
  if (ref == 0) {
    UnpinString(strings.function);
    UnpinString(strings.file);
    return false;
  }
  Atomic(At(ref).users).fetch_or(kWanted);
  RecordUsers(At(ref)).Remove();
  return true;
}

Frame FrameTable::Intern(RuntimeId runtime, std::string_view function,
                         std::string_view file, uint32_t line) {
  const uint64_t hash = HashWords({HashText(function), HashText(file)},
                                  uint64_t{runtime} << 32 | line);
  const Frame frame = MakeFrame(kSyntheticModule, hash & kFrameAddressMask);
  if (const Ref known = FindAndPin(FrameKey(frame))) [[likely]] {
    Atomic(At(known).users).fetch_or(kWanted);
    RecordUsers(At(known)).Remove();
    return frame;
  }
  if (AddFrame(frame, runtime, function, file, line)) return frame;
  v2::Runtimes& runtimes = records_->header().runtimes;
  ++Atomic(runtimes.missed_names);
  records_->HeaderChanged(runtimes);
  return kUnnamedSyntheticFrame;
}

bool FrameTable::Hold(absl::Span<const Frame> frames) {
  for (size_t i = 0; i < frames.size(); ++i) {
    if (!HasName(frames[i])) continue;
    const Ref ref = FindAndPin(FrameKey(frames[i]));
    if (ref == 0) [[unlikely]] {
      ++epoch_;
      Release({frames.data(), i});
      return false;
    }
    Atomic(At(ref).users).fetch_add(kHeld - 1);
    Atomic(At(ref).users).fetch_and(~kWanted);
    const Tail::Strings strings = StringsOf(ref);
    for (const Ref record : {ref, strings.function, strings.file}) {
      records_->FindPlaceInLedger(At(record));
    }
  }
  return true;
}

void FrameTable::Release(absl::Span<const Frame> frames) {
  for (const Frame frame : frames) {
    const Ref ref =
        HasName(frame) ? FindAndPin(FrameKey(frame), TakeOneHold) : 0;
    if (ref == 0) continue;
    RecordUsers(At(ref)).Remove();
    if (Load(At(ref).users) == 0) RetireIfUnused(ref);
  }
}

void FrameTable::RetireIfUnused(Ref frame) {
  const RecordUsers users(At(frame));
  if (uint64_t wanted = kWanted;
      Atomic(At(frame).users).compare_exchange_strong(wanted, 0) ||
      !users.TryClaim()) {
    return;
  }
  // Another thread may have been first, and have made a string of it since.
  if (Load(At(frame).header.type) != RecordType::kSyntheticFrame) {
    return users.Reopen(0);
  }
  ++epoch_;
  const Tail::Strings strings = StringsOf(frame);
  Retire(frame);
  UnpinString(strings.function);
  UnpinString(strings.file);
}

void FrameTable::Retire(Ref claimed) {
  records_->Withdraw(At(claimed));
  Tail& tail = TailOf(claimed);
  const Tail::Identity identity = Load(tail.identity);
  index_.Erase(identity.index_level, Mix(identity.key), claimed);
  const size_t size = Load(At(claimed).header.size);
  retired_cost_ += records_->CostOf(size);
  retired_[size / kSizeStep].Push(claimed, tail.strings);
}

}  // namespace heapsift
