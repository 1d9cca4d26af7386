#include "runtimes/ruby/frames.h"

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <string_view>

#include "base/hash.h"

namespace heapsift {
namespace {

constexpr uint64_t kWord = sizeof(uint64_t);

// How rb_execution_context_t begins.
struct Context {
  uint64_t stack;
  uint64_t stack_words;
  uint64_t innermost_frame;  // They grow down from the end of the stack.
  uint64_t jump_buffer;      // The innermost, on the native stack.
  uint64_t interrupts;
  uint64_t fiber;
  uint64_t thread;
};

// How rb_thread_t begins. A Ractor has its threads in a ring, whose head lies
// in the Ractor itself.
struct Thread {
  uint64_t next;
  uint64_t previous;
  uint64_t self;
  uint64_t ractor;
  uint64_t vm;
};

// Its shutdown empties the ring of Ractors before it frees the VM. The link
// back tells a ring from whatever has come to lie there since.
bool HasRactors(Memory& memory, uint64_t vm) {
  const uint64_t head = vm + kWord;
  uint64_t first = 0;
  uint64_t back = 0;
  return memory.Read(head, first) && first != head &&
         memory.Read(first + kWord, back) && back == head;
}

// How rb_control_frame_t begins.
struct ControlFrame {
  uint64_t pc;
  uint64_t sp;
  uint64_t sequence;
  uint64_t self;
  uint64_t environment;  // It points to the frame's flags.
};

enum FrameFlags : uint32_t {
  kKindMask = 0x7fff0001,
  kMethodFrame = 0x11110001,
  kBlockFrame = 0x22220001,
  kClassFrame = 0x33330001,
  kTopFrame = 0x44440001,
  kNativeMethodFrame = 0x55550001,
  kNativeBlockFrame = 0x66660001,
  kEvalFrame = 0x77770001,
  kRescueFrame = 0x78880001,
  kDummyFrame = 0x79990001,
  kEndsEvaluator = 0x20,  // That returns when this frame does.
};

// An object begins with its flags.
enum ObjectFlags : uint16_t {
  kTypeMask = 0x1f,
  kString = 0x05,
  kArray = 0x07,
  kInternal = 0x1a,
  kSequenceMask = 0xf01f,
  kSequence = 0x701a,
  kTextIsApart = 0x2000,
  kItemsAreInside = 0x2000,
};

// In the body of a sequence.
enum BodyField : uint8_t {
  kSize = 4,
  kInstructions = 8,
  kPath = 64,
  kLabel = 80
};

// One entry for each run of instructions that have the same line and events.
struct LineTable {
  static constexpr uint64_t kEntrySize = 12;

  uint64_t entries;  // Each begins with its line.
  uint64_t unused;
  uint32_t count;
  uint64_t starts;  // A bit for each word of code, set where an entry starts.
};

class Reader {
 public:
  Reader(const RubyLayout& layout, const ScriptRequest& request,
         uint64_t collections)
      : layout_(layout), request_(request), collections_(collections) {}

  RubyStack Read(AddressRange control_frames, uint64_t in_evaluator);

 private:
  // All 0 after any failure.
  template <typename T = uint64_t>
  T At(uint64_t address) {
    T value = {};
    failed_ = failed_ || !request_.memory.Read(address, value);
    return value;
  }
  bool Require(bool condition) { return !(failed_ = failed_ || !condition); }
  // Small integers and symbols are no addresses.
  uint64_t FlagsOf(uint64_t object) {
    return Require(object % kWord == 0) ? At(object) : 0;
  }

  std::string_view TextOf(uint64_t string, size_t most);
  uint64_t PathOf(uint64_t body);
  uint64_t CountStarts(uint64_t starts, uint64_t position);
  uint32_t LineAt(uint64_t body, uint64_t pc);
  bool IsRunning(uint64_t pc, uint64_t in_evaluator);
  Frame Name(const ControlFrame& frame);
  bool RunsRuby(uint32_t flags);

  const RubyLayout& layout_;
  const ScriptRequest& request_;
  const uint64_t collections_;
  uint64_t instruction_code_ = 0;
  bool failed_ = false;
};

// Of a long one it keeps the end, where a path has its file's name.
std::string_view Reader::TextOf(uint64_t string, size_t most) {
  const uint64_t flags = FlagsOf(string);
  if (!Require((flags & kTypeMask) == kString)) return {};
  uint64_t length = At(string + 2 * kWord);
  uint64_t text = string + 3 * kWord;
  if ((flags & kTextIsApart) != 0) {
    text = At(text);
  } else if (layout_.has_length_in_flags) {
    length = flags >> 14 & 31;
    text -= kWord;
  }
  const uint64_t kept = std::min<uint64_t>(length, most);
  text += length - kept;
  if (!Require(length <= UINT32_MAX && text != 0 &&
               request_.memory.CanRead(text, kept)))
    return {};
  return {reinterpret_cast<const char*>(text), kept};
}

// Where the real path differs from the given one, it has an array of the two.
uint64_t Reader::PathOf(uint64_t body) {
  const uint64_t path = At(body + kPath);
  const uint64_t flags = FlagsOf(path);
  if ((flags & kTypeMask) != kArray) return path;
  return At((flags & kItemsAreInside) != 0 ? path + 2 * kWord
                                           : At(path + 4 * kWord));
}

// The bits that are set up to `position`, inclusive. For the first positions
// the table has the counts themselves. The rest are in blocks, each of which
// has the count before it, the counts before its words, and the words.
uint64_t Reader::CountStarts(uint64_t starts, uint64_t position) {
  constexpr uint64_t kCountsInWord = 9;
  constexpr uint64_t kWordsOfCounts = 6;
  constexpr uint64_t kWordsOfBits = 8;
  if (position < kWordsOfCounts * kCountsInWord) {
    return At(starts + position / kCountsInWord * kWord) >>
               (position % kCountsInWord * 7) &
           0x7f;
  }
  position -= kWordsOfCounts * kCountsInWord;
  const uint64_t word = position / 64 % kWordsOfBits;
  const uint64_t block =
      starts +
      (kWordsOfCounts + position / 64 / kWordsOfBits * (2 + kWordsOfBits)) *
          kWord;
  return At<uint32_t>(block) +
         (word == 0 ? 0 : At(block + kWord) >> ((word - 1) * 9) & 0x1ff) +
         std::popcount(At(block + (2 + word) * kWord) << (63 - position % 64));
}

// 0 if it is not known. A JIT stores the pc only before what may allocate an
// object or raise, and until then the frame has that of an earlier one.
uint32_t Reader::LineAt(uint64_t body, uint64_t pc) {
  const uint64_t instructions = At(body + kInstructions);
  instruction_code_ = At(instructions);
  const uint64_t done = (pc - instructions) / kWord;
  const auto table = At<LineTable>(body + layout_.line_table);
  if (done > At<uint32_t>(body + kSize) || table.count == 0) return 0;
  // The pc is past the instruction that runs.
  const uint64_t entry =
      table.count == 1
          ? 0
          : CountStarts(table.starts, std::max<uint64_t>(done, 1) - 1) - 1;
  if (!Require(entry < table.count)) return 0;
  // eval takes any number for its first line.
  return std::max(At<int32_t>(table.entries + entry * LineTable::kEntrySize),
                  0);
}

// Whether the instruction at `pc` runs, and not the one before it. Each begins
// with the address of its code, and that of a leaf is short.
bool Reader::IsRunning(uint64_t pc, uint64_t in_evaluator) {
  constexpr uint64_t kLongestLeaf = 256;
  constexpr uint64_t kMostWordsOfInstruction = 4;
  const auto word = [&](uint64_t at) {
    uint64_t value = 0;
    return request_.memory.Read(at, value) ? value : 0;
  };
  const uint64_t own = in_evaluator - word(pc);
  if (own >= kLongestLeaf) return false;
  uint64_t earlier = UINT64_MAX;
  for (uint64_t i = 1; i <= kMostWordsOfInstruction; ++i)
    earlier = std::min(earlier, in_evaluator - word(pc - i * kWord));
  if (earlier != own) return own < earlier;
  // Two of a kind. A call is no leaf, and its operand points to a call cache.
  return (word(word(word(pc + kWord) + kWord)) & kTypeMask) != kInternal;
}

// 0 after a failure.
Frame Reader::Name(const ControlFrame& frame) {
  const uint64_t key = HashWords({frame.sequence, frame.pc}, collections_);
  if (const Frame known = request_.named.Find(key)) return known;
  Require((FlagsOf(frame.sequence) & kSequenceMask) == kSequence);
  const uint64_t body = At(frame.sequence + 2 * kWord);
  const uint32_t line = LineAt(body, frame.pc);
  const std::string_view label =
      TextOf(At(body + kLabel), kLongestScriptFunction);
  const std::string_view path = TextOf(PathOf(body), kLongestScriptFile);
  if (failed_) return 0;
  const Frame named = request_.name(label, path, line);
  request_.named.Insert(key, named);
  return named;
}

bool Reader::RunsRuby(uint32_t flags) {
  switch (flags & kKindMask) {
    case kMethodFrame:
    case kBlockFrame:
    case kClassFrame:
    case kTopFrame:
    case kEvalFrame:
    case kRescueFrame:
      return true;
    case kNativeMethodFrame:
    case kNativeBlockFrame:
    case kDummyFrame:
      return false;
    default:
      return Require(false);
  }
}

RubyStack Reader::Read(AddressRange control_frames, uint64_t in_evaluator) {
  const absl::Span<uint64_t> out = request_.out;
  size_t size = 0;
  uint64_t at = control_frames.begin;
  for (size_t steps = 0; at < control_frames.end && !failed_ &&
                         size + 2 <= out.size() && steps < 2 * out.size();
       ++steps, at += layout_.control_frame_size) {
    auto frame = At<ControlFrame>(at);
    const auto flags = At<uint32_t>(frame.environment);
    if (!RunsRuby(flags)) continue;
    if (steps == 0 && layout_.leaf_keeps_pc && in_evaluator != 0 &&
        IsRunning(frame.pc, in_evaluator))
      frame.pc += kWord;
    out[size++] = Name(frame);
    if ((flags & kEndsEvaluator) != 0) out[size++] = 0;
  }
  if (failed_) return {{.end = StackEnd::kBadFrame}};
  return {
      {{out.data(), size},
       at < control_frames.end ? StackEnd::kTruncated : StackEnd::kComplete},
      instruction_code_};
}

}  // namespace

std::optional<RubyFiber> RunningFiberAt(const RubyLayout& layout,
                                        Memory& memory, uint64_t context,
                                        uint64_t stack_pointer) {
  // Far more than any stack has, and far less than lies between a stack and
  // the heap.
  constexpr uint64_t kLargestStack = uint64_t{1} << 30;
  Context found{};
  if (!memory.Read(context, found) ||
      found.jump_buffer - stack_pointer > kLargestStack ||
      found.stack_words > kLargestStack / kWord)
    return std::nullopt;
  const AddressRange stack = {found.stack,
                              found.stack + found.stack_words * kWord};
  if (!stack.Contains(found.innermost_frame, layout.control_frame_size) ||
      (stack.end - found.innermost_frame) % layout.control_frame_size != 0)
    return std::nullopt;
  return RubyFiber{{found.innermost_frame, stack.end}, found.thread};
}

bool HoldsRubyLock(const RubyLayout& layout, Memory& memory, uint64_t thread,
                   std::atomic<uint64_t>& owner_offset) {
  constexpr int kMostThreads = 4096;
  constexpr uint64_t kLargestRactor = 4096;
  Thread own{};
  if (!memory.Read(thread, own) || !HasRactors(memory, own.vm)) return false;
  const uint64_t known = owner_offset.load(std::memory_order_relaxed);
  uint64_t offset = known;
  if (known == 0) {
    uint64_t head = own.next;
    Thread other{};
    for (int i = 0; i < kMostThreads && memory.Read(head, other) &&
                    other.ractor == own.ractor;
         ++i)
      head = other.next;
    // Three counts of threads follow the head, and then comes the lock.
    offset = head - own.ractor + 4 * kWord +
             (layout.has_mutex_before_owner ? sizeof(pthread_mutex_t) : 0);
  }
  uint64_t owner = 0;
  if (offset >= kLargestRactor || !memory.Read(own.ractor + offset, owner) ||
      owner != thread)
    return false;
  if (known == 0) owner_offset.store(offset, std::memory_order_relaxed);
  return true;
}

RubyStack ReadRubyStack(const RubyLayout& layout, const ScriptRequest& request,
                        AddressRange control_frames, uint64_t in_evaluator,
                        uint64_t collections) {
  return Reader(layout, request, collections)
      .Read(control_frames, in_evaluator);
}

}  // namespace heapsift
