// Walks an arbitrary stack through arbitrary tables, in several ways that must
// agree.

#include <algorithm>
#include <map>
#include <memory>

#include "tests/fuzz/bytes.h"
#include "tests/fuzz/fuzz_target.h"
#include "unwind/fuzz/fake_code.h"
#include "unwind/fuzz/fake_process.h"
#include "unwind/fuzz/table_builder.h"
#include "unwind/walk/walker.h"

namespace heapsift::fuzz {
namespace {

// The tables follow, and then the stack's words from the top down.
struct Header {
  enum Flag : uint8_t { kInterrupted = 1, kNoWindow = 2 };

  uint64_t pc;
  uint64_t sp;
  uint64_t fp;
  FakeModules modules;
  uint32_t tables_size;
  uint32_t entry_size;  // Of the process's entry frame, at the stack's top.
  uint16_t known_registers;
  uint8_t capacity;
  uint8_t flags;
};

struct Result {
  bool operator==(const Result&) const = default;
  bool IsPrefixOf(const Result& other) const {
    return frames.size() <= other.frames.size() &&
           std::equal(frames.begin(), frames.end(), other.frames.begin());
  }

  std::vector<Frame> frames;
  StackEnd end;
};

// Calls `use` with a new walker and the first frame's registers.
template <typename Use>
auto WithWalker(const Header& header, FakeCode& code, Walker::Scratch& scratch,
                Use use) {
  StackMemory stack((header.flags & Header::kNoWindow) != 0 ? AddressRange{}
                                                            : kStack);
  Walker walker(code, stack, {kStack.end - header.entry_size, kStack.end},
                scratch);
  Registers start =
      MakeRegisters(header.pc, header.sp, header.fp, header.known_registers);
  start.pc_is_exact = (header.flags & Header::kInterrupted) != 0;
  return use(walker, start);
}

Result Walk(const Header& header, FakeCode code, Walker::Scratch& scratch) {
  std::vector<Frame> room(header.capacity);
  const StackTrace trace = WithWalker(
      header, code, scratch, [&](Walker& walker, const Registers& start) {
        return walker.Walk(start, absl::MakeSpan(room));
      });
  // Two passes, each with an allowance for hidden frames.
  Require(code.lookups() <= 2 * (room.size() + 128),
          "a walk's work is bounded by its depth limit");
  Require(trace.frames.size() <= room.size(), "a walk keeps to its room");
  for (const Frame frame : trace.frames) {
    const uint64_t address = FrameAddress(frame);
    Require(CanBeCode(address) &&
                FrameModule(frame) == code.modules().IdAt(address),
            "a frame holds a code address and its module");
    Require(!code.modules().HasFlag(address, FakeModules::kHidden),
            "hidden frames are left out");
  }
  return {{trace.frames.begin(), trace.frames.end()}, trace.end};
}

Result WalkUncached(const Header& header, Memory& tables, FakeModules modules,
                    FakeCode::Policy policy) {
  Walker::Scratch scratch;
  return Walk(header, {tables, modules, policy, nullptr}, scratch);
}

// One cache and one scratch area serve both policies, and outlive modules.
void CheckCachedWalks(const Header& header, Memory& tables) {
  // Emptied in place: allocating one would take most of a run's time.
  static RuleCache cache;
  std::construct_at(&cache);
  Walker::Scratch scratch;
  const std::pair<FakeModules, FakeCode::Policy> phases[] = {
      {header.modules, FakeCode::kCompactRules},
      {header.modules.Reloaded(), FakeCode::kCompactRules},
      {header.modules, FakeCode::kFramePointers}};
  for (const auto& [modules, policy] : phases) {
    const Result uncached = WalkUncached(header, tables, modules, policy);
    // The limit on hidden frames counts only those that miss the cache.
    const bool too_many_hidden = uncached.end == StackEnd::kTruncated &&
                                 uncached.frames.size() < header.capacity;
    for (const char* property :
         {"a cold or stale cache changes no walk",
          "a warm cache changes no walk", "predictions change no walk",
          "a trail changes no walk"}) {
      const Result cached =
          Walk(header, {tables, modules, policy, &cache}, scratch);
      Require(
          too_many_hidden ? uncached.IsPrefixOf(cached) : cached == uncached,
          property);
    }
  }
}

// Whichever word changes, a trail gives only what rules would.
void CheckTrail(const Header& header, Memory& tables) {
  static RuleCache cache;
  std::construct_at(&cache);
  Walker::Scratch scratch;
  const auto walk = [&] {
    return Walk(header,
                {tables, header.modules, FakeCode::kCompactRules, &cache},
                scratch);
  };
  for (int i = 0; i < 3; ++i) walk();
  constexpr uint64_t kMostWords = 12;
  for (uint64_t i = 0; i < kMostWords && !scratch.trail.frames().empty(); ++i) {
    const uint64_t address = header.sp + i * kWord;
    if (address % kWord != 0 || !kStack.Contains(address, kWord)) return;
    auto& word = *reinterpret_cast<uint64_t*>(address);
    word += 2 * kWord;
    const Result uncached =
        WalkUncached(header, tables, header.modules, FakeCode::kCompactRules);
    Require(uncached.end == StackEnd::kTruncated || walk() == uncached,
            "a trail is left when the stack changes");
    word -= 2 * kWord;
    for (int again = 0; again < 2; ++again) walk();
  }
}

void CheckEnds(const Header& header, Memory& tables, const Result& plain) {
  // The limit on hidden frames counts only those that miss the cache.
  if (plain.end == StackEnd::kTruncated) return;
  static RuleCache cache;
  std::construct_at(&cache);
  Walker::Scratch scratch;
  const auto ends_by = [&](RuleCache* rules) {
    FakeCode code(tables, header.modules, FakeCode::kCompactRules, rules);
    std::vector<Frame> room(header.capacity);
    std::vector<uint64_t> ends(header.capacity);
    const StackTrace trace = WithWalker(
        header, code, scratch, [&](Walker& walker, const Registers& start) {
          return walker.WalkWithEnds(start, absl::MakeSpan(room),
                                     absl::MakeSpan(ends));
        });
    Require(trace.frames == plain.frames, "asking for ends changes no walk");
    ends.resize(trace.frames.size());
    return ends;
  };
  const std::vector<uint64_t> uncached = ends_by(nullptr);
  for (int i = 0; i < 3; ++i) {
    Require(ends_by(&cache) == uncached, "a cache changes no frame's end");
  }
}

void CheckOutermostStretch(const Header& header, Memory& tables, StackEnd end) {
  // A truncated stack may be a cycle, which this would follow for too long.
  if (end == StackEnd::kTruncated) return;
  FakeCode code(tables, header.modules, FakeCode::kCompactRules, nullptr);
  Walker::Scratch scratch;
  const auto stretch = WithWalker(header, code, scratch,
                                  [](Walker& walker, const Registers& start) {
                                    return walker.FindOutermostStretch(start);
                                  });
  Require(stretch.has_value() == (end == StackEnd::kComplete) &&
              (!stretch || stretch->begin <= stretch->end),
          "just the complete stacks have an outermost stretch");
}

// The command names the last frame's module as the one to rebuild.
void CheckBlame(const Header& header, Memory& tables, const Result& walk) {
  if (walk.end != StackEnd::kNoTable) return;
  FakeCode code(tables, header.modules, FakeCode::kCompactRules, nullptr);
  Require(!walk.frames.empty() &&
              code.RuleAt(FrameAddress(walk.frames.back())).is_guess(),
          "a stack that a missing table cuts ends at a frame without one");
}

// A frame's shape, which also numbers its function within a module.
enum Shape : uint8_t {
  kOutermost,
  kFrameless,
  kSavesRegisters,
  kKeepsFp,
  kFromRbx,
  kSignal,
  kJit,
};

Function FunctionOf(Shape shape, uint64_t start) {
  switch (shape) {
    case kOutermost:
      return {start, Bytes({cfa::kUndefined, kRip})};
    case kSavesRegisters:
      return {start, Bytes({cfa::kDefCfaOffset, 24, cfa::kOffset + kRbp, 2,
                            cfa::kOffset + kRbx, 3})};
    case kKeepsFp:
      return {start, Bytes({cfa::kDefCfa, kRbp, 16, cfa::kOffset + kRbp, 2})};
    case kFromRbx:
      return {start, Bytes({cfa::kDefCfa, kRbx, 24, cfa::kOffset + kRbp, 2})};
    case kSignal:
      return {start,
              Bytes({cfa::kDefCfaExpression, 3, op::kBreg0 + kRsp, 0,
                     op::kDeref, cfa::kExpression, kRip, 2, op::kBreg0 + kRsp,
                     16, cfa::kExpression, kRbp, 2, op::kBreg0 + kRsp, 8}),
              /*is_signal_frame=*/true};
    default:
      return {start, ""};
  }
}

// A sound stack of `calls`, outermost first, spread over the modules.
std::string Seed(const std::vector<Shape>& calls, FakeModules modules,
                 uint32_t entry_size = kWord) {
  Header header{};
  header.sp = kStack.end;
  header.modules = modules;
  header.capacity = calls.size() + 8;
  header.entry_size = entry_size;
  std::string stack;
  const auto push = [&](uint64_t word) {
    stack += BytesOf(word);
    header.sp -= kWord;
  };
  std::map<uint64_t, Shape> shapes;
  uint64_t rbx = 0;
  for (size_t i = 0; i < calls.size(); ++i) {
    const Shape shape = calls[i];
    const uint64_t caller_sp = header.sp;
    push(header.pc);
    if (shape != kOutermost && shape != kFrameless) push(header.fp);
    if (shape == kKeepsFp || shape == kJit) header.fp = header.sp;
    if (shape == kSavesRegisters || shape == kFromRbx) push(rbx);
    if (shape == kFromRbx) rbx = header.sp;
    if (shape == kSignal) push(caller_sp);
    const uint64_t module = i * FakeModules::kCount / calls.size();
    const uint64_t start =
        kCode + module * FakeModules::kSize + shape * Function::kSize;
    shapes[start] = shape;
    header.pc = start + 1;
  }
  std::vector<Function> functions;
  for (const auto& [start, shape] : shapes) {
    if (shape != kJit) functions.push_back(FunctionOf(shape, start));
  }
  const std::string tables = BuildTables(functions);
  header.tables_size = tables.size();
  return BytesOf(header) + tables + stack;
}

}  // namespace

std::vector<std::string> Seeds() {
  constexpr uint8_t kNoTables = FakeModules::kNoTables;
  constexpr uint8_t kUnloadable = FakeModules::kUnloadable;
  constexpr uint8_t kHidden = FakeModules::kHidden;
  std::vector<Shape> deep(Walker::kPredictions + 8, kFrameless);
  deep.front() = kOutermost;
  return {
      Seed(deep, {}),
      Seed({kOutermost, kFrameless, kKeepsFp, kSavesRegisters}, {}),
      Seed({kOutermost, kKeepsFp, kFrameless, kFrameless, kSavesRegisters,
            kKeepsFp, kFrameless, kKeepsFp},
           {0, kUnloadable, kUnloadable, kHidden}),
      Seed({kOutermost, kKeepsFp, kJit, kJit, kSavesRegisters}, {}),
      Seed({kOutermost, kKeepsFp, kSignal, kFrameless, kKeepsFp}, {}),
      Seed({kOutermost, kFromRbx, kSavesRegisters, kFrameless}, {}),
      Seed({kOutermost, kJit, kJit, kJit, kJit, kJit, kJit, kJit},
           {kNoTables, kNoTables, kNoTables | kUnloadable, kNoTables}),
      // The process's entry ends a walk although its frame pointer leads on.
      Seed({kOutermost, kJit, kJit, kJit, kJit}, {}, /*entry_size=*/3 * kWord),
  };
}

bool CheckInput(std::string_view input) {
  const auto header = Take<Header>(input);
  BoundedMemory tables = LoadTables(TakeBytes(input, header.tables_size));
  LoadStacks(input);
  CheckCachedWalks(header, tables);
  CheckTrail(header, tables);

  const Result by_rules =
      WalkUncached(header, tables, header.modules, FakeCode::kCompactRules);
  const Result by_rows =
      WalkUncached(header, tables, header.modules, FakeCode::kWholeRows);
  // A row can go on where a rule gives up: past an unreadable saved fp, or a
  // frame of no size.
  Require(by_rules.end == StackEnd::kBadFrame ? by_rules.IsPrefixOf(by_rows)
                                              : by_rules == by_rows,
          "compact rules walk as their rows do");
  CheckEnds(header, tables, by_rules);
  CheckOutermostStretch(header, tables, by_rules.end);
  CheckBlame(header, tables, by_rules);
  return by_rules.end == StackEnd::kComplete && by_rules.frames.size() >= 4;
}

}  // namespace heapsift::fuzz
