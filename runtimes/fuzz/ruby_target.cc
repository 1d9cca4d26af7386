// Takes its input for an interpreter's memory, and reads a fiber's frames from
// it. The first byte chooses the version.

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "runtimes/ruby/frames.h"
#include "tests/fuzz/fuzz_target.h"
#include "tests/fuzz/guarded_pages.h"

namespace heapsift::fuzz {
namespace {

constexpr uint64_t kBase = 0x20000000;
constexpr size_t kSize = 4096;
constexpr uint64_t kStackPointer = 0x7000'0000'0000;
// Where the seeds have each object.
enum Place : uint64_t {
  kContext = 8,
  kFrame = 64,
  kFlags = 128,
  kSequence = 136,
  kBody = 160,
  kCode = 320,
  kLabel = 344,
  kPaths = 384,
  kPath = 424,
  kLines = 464,
  kStarts = 488,
  kThread = 600,
  kRactor = 640,
  kVm = 760,
  kRactors = 776,
  kEnd = 800
};

std::string Seed(size_t version) {
  const RubyLayout& layout = kRubyLayouts[version];
  std::string image(kEnd, '\0');
  const auto put = [&](uint64_t at, std::vector<uint64_t> words) {
    std::memcpy(&image[at], words.data(), words.size() * sizeof words[0]);
  };
  image[0] = static_cast<char>(version);
  put(kContext, {kBase + kFrame, layout.control_frame_size / 8U, kBase + kFrame,
                 kStackPointer + 64, 0, 0, kBase + kThread});
  put(kThread, {kBase + kRactor, 0, 0, kBase + kRactor, kBase + kVm});
  put(kVm, {0, kBase + kRactors});
  put(kRactors, {0, kBase + kVm + 8});
  put(kRactor + 32 +
          (layout.has_mutex_before_owner ? sizeof(pthread_mutex_t) : 0),
      {kBase + kThread});
  put(kFrame, {kBase + kCode + 16, 0, kBase + kSequence, 0, kBase + kFlags});
  put(kFlags, {0x11110021});  // A method, with which the evaluator returns.
  put(kSequence, {0x701a, 0, kBase + kBody});
  put(kBody, {uint64_t{100} << 32, kBase + kCode});
  put(kBody + 64, {kBase + kPaths, 0, kBase + kLabel});
  put(kBody + layout.line_table, {kBase + kLines, 0, 2, kBase + kStarts});
  put(kLabel, {4 << 14 | 5, 0, 4});  // Its text is inside.
  put(kPaths, {0x2007, 0, kBase + kPath});
  put(kPath, {0x2005, 0, 4, kBase + kPath});
  put(kLines, {6, uint64_t{7} << 32});
  put(kStarts, {2 << 7 | 1});
  return image;
}

}  // namespace

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (size_t version = 0; version < std::size(kRubyLayouts); ++version)
    seeds.push_back(Seed(version));
  return seeds;
}

bool CheckInput(std::string_view input) {
  if (input.empty()) return false;
  static GuardedPages pages(kBase, kSize);
  BoundedMemory memory(pages.Load(input));
  const RubyLayout& layout =
      kRubyLayouts[static_cast<uint8_t>(input[0]) % std::size(kRubyLayouts)];
  const std::optional<RubyFiber> fiber =
      RunningFiberAt(layout, memory, kBase + kContext, kStackPointer);
  std::atomic<uint64_t> owner_offset = 0;
  if (!fiber || !HoldsRubyLock(layout, memory, fiber->thread, owner_offset))
    return false;
  std::vector<uint64_t> words(8);
  std::array<char, 320> text;
  // It stays empty, since no frame gets a name.
  static NamedFrames named;
  uint32_t last_line = 0;
  const auto name = [&](std::string_view function, std::string_view file,
                        uint32_t line) {
    // The copies fault if the text lies outside the memory.
    Require(std::string(function).size() <= kLongestScriptFunction &&
                std::string(file).size() <= kLongestScriptFile,
            "names are bounded");
    last_line = line;
    return kUnnamedSyntheticFrame;
  };
  const ScriptStack stack =
      ReadRubyStack(
          layout, {{}, 1, memory, name, named, text, absl::MakeSpan(words)},
          fiber->control_frames, /*in_evaluator=*/0x2000, /*collections=*/1)
          .script;
  Require(stack.end != StackEnd::kBadFrame || stack.words.empty(),
          "a doubtful stack has no frames");
  return stack.words.size() == 2 && last_line == 7;
}

}  // namespace heapsift::fuzz
