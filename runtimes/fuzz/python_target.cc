// Takes its input for an interpreter's memory, reads a thread's frames from it,
// and sets them among native ones. The first bytes choose the version and more.

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "profiler/stacks/splice.h"
#include "runtimes/python/frames.h"
#include "tests/fuzz/fuzz_target.h"
#include "tests/fuzz/guarded_pages.h"

namespace heapsift::fuzz {
namespace {

constexpr uint64_t kBase = 0x20000000;
constexpr size_t kSize = 4096;
constexpr uint64_t kThread = 77;
// Where the seeds have each object.
enum Place : uint64_t {
  kState = 8,
  kCframe = 200,
  kFrame = 240,
  kEntry = 360,
  kCode = 480,
  kName = 720,
  kFile = 800,
  kTable = 900,
  kEnd = 960
};
enum Type : uint64_t { kCodeType = 1, kStringType, kBytesType };

std::string Seed(size_t version) {
  const PythonLayout& layout = kPythonLayouts[version];
  std::string image(kEnd, '\0');
  const auto put = [&](uint64_t at, auto value) {
    std::memcpy(&image[at], &value, sizeof value);
  };
  image[0] = static_cast<char>(version);
  put(kState + layout.thread_id, kThread);
  put(kState + layout.top,
      kBase + (layout.minor == 11 || layout.minor == 12 ? kCframe : kFrame));
  put(kCframe + (layout.minor == 11 ? 8 : 0), kBase + kFrame);
  put(kFrame + layout.code, kBase + kCode);
  if (layout.minor > 10)
    put(kFrame + layout.instruction, kBase + kCode + layout.bytecode);
  if (layout.minor == 11) put(kFrame + 68, true);
  if (layout.minor > 11) {
    put(kFrame + layout.previous, kBase + kEntry);
    put(kEntry + layout.owner, uint8_t{3});
  }
  put(kCode + 8, kCodeType);
  put(kCode + layout.name, kBase + kName);
  put(kCode + layout.file, kBase + kFile);
  put(kCode + layout.line_table, kBase + kTable);
  for (const uint64_t string : {kName, kFile, kTable}) {
    put(string + 8, string == kTable ? kBytesType : kStringType);
    put(string + 16, uint64_t{4});
  }
  put(kName + 32, uint8_t{0x64});  // ASCII.
  put(kFile + 32, uint8_t{0x28});  // Two bytes to a character.
  put(kTable + 32, uint32_t{0x0002e802});
  return image;
}

}  // namespace

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (size_t version = 0; version < std::size(kPythonLayouts); ++version)
    seeds.push_back(Seed(version));
  return seeds;
}

bool CheckInput(std::string_view input) {
  if (input.size() < 8) return false;
  static GuardedPages pages(kBase, kSize);
  BoundedMemory memory(pages.Load(input));
  const PythonBuild build = {&kPythonLayouts[static_cast<uint8_t>(input[0]) %
                                             std::size(kPythonLayouts)],
                             kCodeType, kStringType, kBytesType};
  std::vector<uint64_t> words(16);
  std::array<char, 320> text;
  // It stays empty, since no frame gets a name.
  static NamedFrames named;
  const auto name = [](std::string_view function, std::string_view file,
                       uint32_t /*line*/) {
    Require(function.size() <= kLongestScriptFunction &&
                file.size() <= kLongestScriptFile,
            "names are bounded");
    return kUnnamedSyntheticFrame;
  };
  ScriptStack python = ReadPythonStack(
      build, {{}, 1, memory, name, named, text, absl::MakeSpan(words)},
      kBase + kState, kThread);
  python.evaluator = {.code = {0x2000, 0x3000}, .is_plumbing = input[4] != 0};

  const std::array native = {MakeFrame(2, 0x9000), MakeFrame(1, 0x2100),
                             MakeFrame(1, 0x4000), MakeFrame(1, 0x2200),
                             MakeFrame(2, 0x9100)};
  const std::array<uint64_t, 5> ends = {kBase + 100, kBase + 400, kBase + 700,
                                        kBase + 1000, 0};
  std::vector<Frame> frames(1 + static_cast<uint8_t>(input[1] + 15) % 16);
  const StackTrace spliced = SpliceScriptStack(
      1, {native, input[2] == 0 ? StackEnd::kComplete : StackEnd::kNoTable},
      input[3] == 0 ? ends : absl::Span<const uint64_t>(), python,
      absl::MakeSpan(frames));
  Require(spliced.frames.front() == native.front(), "the leaf stays");
  Require(spliced.end == StackEnd::kTruncated ||
              std::ranges::count(spliced.frames, kUnnamedSyntheticFrame) ==
                  std::ranges::count(python.words, kUnnamedSyntheticFrame),
          "no frame is lost unless the stack says so");
  return python.end == StackEnd::kComplete && spliced.frames.size() > 1 &&
         spliced.frames[1] == kUnnamedSyntheticFrame;
}

}  // namespace heapsift::fuzz
