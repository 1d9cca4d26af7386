#include "runtimes/python/frames.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "base/hash.h"
#include "runtimes/python/lines.h"

namespace heapsift {
namespace {

// The same in every version.
constexpr uint64_t kTypeOffset = 8;
constexpr uint64_t kLengthOffset = 16;
constexpr uint64_t kStringStateOffset = 32;
constexpr uint64_t kBytesHeader = 32;

constexpr uint64_t kLongestLineTable = 256 << 10;

// Returns the bytes that it wrote, up to 4.
size_t EncodeUtf8(uint32_t point, char* out) {
  *out = static_cast<char>(point);
  if (point < 0x80) return 1;
  const size_t size = point < 0x800 ? 2 : (point < 0x10000 ? 3 : 4);
  for (size_t i = size - 1; i > 0; --i, point >>= 6)
    out[i] = static_cast<char>(0x80 | (point & 63));
  out[0] = static_cast<char>(0xf00 >> size | point);
  return size;
}

// A string as the interpreter keeps it.
struct Characters {
  std::string_view bytes;
  size_t width = 0;  // In bytes, or 0 for ASCII.
};

// `buffer` has a byte for each character. If they need more, the first go.
std::string_view ToUtf8(Characters characters, absl::Span<char> buffer) {
  const auto [bytes, width] = characters;
  if (width == 0) {
    memcpy(buffer.data(), bytes.data(), bytes.size());
    return {buffer.data(), bytes.size()};
  }
  size_t free = buffer.size();
  for (size_t i = bytes.size() / width; i-- > 0 && free >= 4;) {
    uint32_t point = 0;
    memcpy(&point, bytes.data() + i * width, width);
    std::array<char, 4> encoded{};
    const size_t size = EncodeUtf8(point, encoded.data());
    memcpy(&buffer[free -= size], encoded.data(), size);
  }
  return {buffer.data() + free, buffer.size() - free};
}

class Reader {
 public:
  Reader(const PythonBuild& build, const ScriptRequest& request)
      : build_(build),
        layout_(*build.layout),
        memory_(request.memory),
        request_(request),
        out_(request.out) {}

  ScriptStack Read(uint64_t thread_state, uint64_t thread);

 private:
  // 0 after any failure.
  template <typename T = uint64_t>
  T At(uint64_t address) {
    T value = 0;
    failed_ = failed_ || !memory_.Read(address, value);
    return value;
  }
  bool Require(bool condition) { return !(failed_ = failed_ || !condition); }
  bool Is(uint64_t object, uint64_t type) {
    return Require(At(object + kTypeOffset) == type);
  }

  Characters CharactersOf(uint64_t string, size_t most);
  std::string_view LineTableOf(uint64_t code);
  Frame Name(uint64_t code, int64_t offset);
  void AddFrame(uint64_t frame);
  // Returns the address in the native frame, if the run ends here.
  std::optional<uint64_t> Visit(uint64_t frame, uint64_t& cframe);

  const PythonBuild& build_;
  const PythonLayout& layout_;
  Memory& memory_;
  const ScriptRequest& request_;
  absl::Span<uint64_t> out_;
  size_t size_ = 0;
  bool failed_ = false;
};

// Of a long one it keeps the end, where a path has its file's name.
Characters Reader::CharactersOf(uint64_t string, size_t most) {
  const auto state = At<uint8_t>(string + kStringStateOffset);
  const uint64_t width = state >> 2 & 7;
  const bool is_compact = (state & 32) != 0;
  const bool is_ascii = (state & 64) != 0;
  const uint64_t length = At(string + kLengthOffset);
  // A subclass of str may keep its characters elsewhere.
  if (!is_compact || At(string + kTypeOffset) != build_.string_type)
    return {"[unknown]"};
  const uint64_t kept = std::min<uint64_t>(length, most);
  const uint64_t start =
      string + (is_ascii ? layout_.ascii_header : layout_.wide_header) +
      (length - kept) * width;
  if (!Require((width == 1 || (!is_ascii && (width == 2 || width == 4))) &&
               start != 0 && memory_.CanRead(start, kept * width)))
    return {};
  return {{reinterpret_cast<const char*>(start), kept * width},
          is_ascii ? 0 : width};
}

std::string_view Reader::LineTableOf(uint64_t code) {
  const uint64_t table = At(code + layout_.line_table);
  if (!Is(table, build_.bytes_type)) return {};
  const uint64_t size = std::min(At(table + kLengthOffset), kLongestLineTable);
  if (!Require(memory_.CanRead(table + kBytesHeader, size))) return {};
  return {reinterpret_cast<const char*>(table + kBytesHeader), size};
}

// 0 after a failure.
Frame Reader::Name(uint64_t code, int64_t offset) {
  const absl::Span<char> function_room = {request_.text.data(),
                                          kLongestScriptFunction};
  const absl::Span<char> file_room = {function_room.end(), kLongestScriptFile};
  // All of the code object first, while the window is on it.
  const uint64_t name_string = At(code + layout_.name);
  const uint64_t file_string = At(code + layout_.file);
  const auto first_line = At<uint32_t>(code + layout_.first_line);
  const std::string_view table = LineTableOf(code);
  const Characters function = CharactersOf(name_string, function_room.size());
  const Characters file = CharactersOf(file_string, file_room.size());
  if (failed_) return 0;

  uint64_t key = Fold(
      offset, uint64_t{first_line} << 16 | function.width << 8 | file.width);
  for (const std::string_view bytes : {function.bytes, file.bytes, table}) {
    key = FoldBytes(bytes, key);
  }
  if (const Frame known = request_.named.Find(key)) return known;
  const Frame frame = request_.name(
      ToUtf8(function, function_room), ToUtf8(file, file_room),
      PythonLineAt(
          layout_.minor,
          {reinterpret_cast<const uint8_t*>(table.data()), table.size()},
          first_line, offset));
  request_.named.Insert(key, frame);
  return frame;
}

void Reader::AddFrame(uint64_t frame) {
  constexpr uint8_t kOwnedByGenerator = 1;
  // 3.14 keeps tags in the low bits.
  const uint64_t code = At(frame + layout_.code) & ~uint64_t{3};
  if (!Is(code, build_.code_type)) return;
  int64_t offset = 0;
  if (layout_.minor < 11) {
    offset = int64_t{At<int32_t>(frame + layout_.instruction)} *
             (layout_.minor == 10 ? 2 : 1);
  } else {
    offset = static_cast<int64_t>(At(frame + layout_.instruction) -
                                  (code + layout_.bytecode));
    // As in a traceback, one that is still being set up counts as its caller.
    if (offset < 2 * int64_t{At<int32_t>(code + layout_.first_traceable)} &&
        At<uint8_t>(frame + layout_.owner) != kOwnedByGenerator) {
      return;
    }
  }
  if (const Frame named = Name(code, offset)) out_[size_++] = named;
}

std::optional<uint64_t> Reader::Visit(uint64_t frame, uint64_t& cframe) {
  constexpr uint8_t kFirstOwnerOnNativeStack = 3;
  constexpr uint64_t kIsEntryOffset = 68;
  constexpr uint64_t kPreviousCframeOffset = 16;
  if (layout_.minor > 11 &&
      At<uint8_t>(frame + layout_.owner) >= kFirstOwnerOnNativeStack)
    return frame;
  AddFrame(frame);
  if (layout_.minor < 11) return 0;
  if (layout_.minor > 11 || At<uint8_t>(frame + kIsEntryOffset) == 0)
    return std::nullopt;
  const uint64_t own = cframe;
  cframe = At(cframe + kPreviousCframeOffset);
  return own;
}

ScriptStack Reader::Read(uint64_t thread_state, uint64_t thread) {
  Require(At(thread_state + layout_.thread_id) == thread);
  uint64_t cframe = At(thread_state + layout_.top);
  uint64_t frame = cframe;
  if (layout_.minor == 11 || layout_.minor == 12)
    frame = At(cframe + (layout_.minor == 11 ? 8 : 0));
  for (size_t steps = 0; frame != 0 && !failed_ && size_ + 2 <= out_.size() &&
                         steps < out_.size();
       ++steps) {
    if (const std::optional<uint64_t> place = Visit(frame, cframe))
      out_[size_++] = *place & kFrameAddressMask;
    frame = At(frame + layout_.previous);
  }
  if (failed_) return {{out_.data(), size_}, StackEnd::kBadFrame};
  return {{out_.data(), size_},
          frame == 0 ? StackEnd::kComplete : StackEnd::kTruncated};
}

}  // namespace

ScriptStack ReadPythonStack(const PythonBuild& build,
                            const ScriptRequest& request, uint64_t thread_state,
                            uint64_t thread) {
  return Reader(build, request).Read(thread_state, thread);
}

}  // namespace heapsift
