#include "profiler/encoders/text_encoder.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "base/word_map.h"

namespace heapsift {
namespace {

// The format has one row for each stack, whatever the sizes.
struct Row {
  void Add(const Amount& more_in_use, const Amount& more_allocated) {
    in_use_objects += more_in_use.objects;
    in_use_bytes += more_in_use.bytes;
    allocated_objects += more_allocated.objects;
    allocated_bytes += more_allocated.bytes;
  }

  size_t stack;
  uint64_t in_use_objects;
  uint64_t in_use_bytes;
  uint64_t allocated_objects;
  uint64_t allocated_bytes;
};

template <typename... Pieces>
void Print(ScratchVector<char>& out, const Pieces&... pieces) {
  const TextBuffer<4608> text(pieces...);
  out.Append({text.view().data(), text.view().size()});
}

void PrintCounts(ScratchVector<char>& out, const Row& row) {
  Print(out, Padded{row.in_use_objects, 6, ' '}, ": ",
        Padded{row.in_use_bytes, 8, ' '}, " [",
        Padded{row.allocated_objects, 6, ' '}, ": ",
        Padded{row.allocated_bytes, 8, ' '}, "] @");
}

// The format knows a module only by its addresses, so one that reused another's
// is shown elsewhere: at its frames' own values, id included.
class Addresses {
 public:
  explicit Addresses(const Snapshot& snapshot) {
    for (const Snapshot::Module& module : snapshot.modules) {
      const auto overlaps = [&](const Snapshot::Module& other) {
        return !module.segments().empty() && !other.segments().empty() &&
               module.segments().front().start <
                   other.segments().back().limit &&
               other.segments().front().start < module.segments().back().limit;
      };
      if (std::any_of(snapshot.modules.begin(), &module, overlaps)) {
        moved_.Set(module.id, 1);
      }
    }
  }

  Hex Of(ModuleId module, uint64_t address) const {
    return {moved_.Find(module) != 0 ? MakeFrame(module, address) : address, 8};
  }

 private:
  WordMap moved_;
};

void PrintNames(ScratchVector<char>& out, const Snapshot& snapshot,
                const Snapshot::Stack& stack, const FrameNames& names) {
  for (const Frame frame : snapshot.Frames(stack)) {
    const auto lines = names.Lines(names.PositionOf(frame));
    if (lines.empty() || lines.front().function == 0) {
      Print(out, "#\t0x", Hex{FrameAddress(frame)}, "\n");
      continue;
    }
    for (const FrameNames::Line& line : lines) {
      Print(out, "#\t0x", Hex{FrameAddress(frame)}, "\t",
            Plain{names.String(line.function)});
      if (line.file != 0) {
        Print(out, "\t", Plain{names.String(line.file)}, ":", line.number);
      }
      Print(out, "\n");
    }
  }
  if (stack.end != StackEnd::kComplete) {
    Print(out, "#\t", RootFrameName(stack.end), "\n");
  }
  Print(out, "\n");
}

// As /proc/self/maps would show the code, had none of it been unloaded.
void PrintMappings(ScratchVector<char>& out, const Snapshot& snapshot,
                   const Addresses& addresses) {
  Print(out, "\nMAPPED_LIBRARIES:\n");
  for (const Snapshot::Module& module : snapshot.modules) {
    for (const CodeSegment& segment : module.segments()) {
      Print(out, addresses.Of(module.id, segment.start), "-",
            addresses.Of(module.id, segment.limit), " r-xp ",
            Hex{segment.file_offset, 8}, " 00:00 0           ",
            Plain{snapshot.Path(module)}, "\n");
    }
  }
}

}  // namespace

bool EncodeText(const Snapshot& snapshot, const FrameNames* names,
                const ProfileView& view, ScratchVector<char>& out) {
  ScratchVector<Row> rows;
  if (!rows.Resize(snapshot.stacks.size())) return false;
  Row total{};
  for (const Snapshot::Site& site : view.sites) {
    rows[site.stack].stack = site.stack;
    rows[site.stack].Add(view.InUse(site), site.allocated);
    total.Add(view.InUse(site), site.allocated);
  }
  std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) {
    return std::tie(a.in_use_bytes, a.allocated_bytes, b.stack) >
           std::tie(b.in_use_bytes, b.allocated_bytes, a.stack);
  });

  const Addresses addresses(snapshot);
  Print(out, "heap profile: ");
  PrintCounts(out, total);
  // This kind tells readers not to rescale: the values are unbiased already.
  Print(out, " heapprofile\n");
  for (const Row& row : rows) {
    if ((row.in_use_objects | row.allocated_objects) == 0) continue;
    const Snapshot::Stack& stack = snapshot.stacks[row.stack];
    PrintCounts(out, row);
    for (const Frame frame : snapshot.Frames(stack)) {
      // The format holds return addresses; readers step back into the call.
      Print(out, " 0x",
            addresses.Of(FrameModule(frame), FrameAddress(frame) + 1));
    }
    // Readers drop a row that has no address.
    Print(out, stack.depth == 0 ? " 0x00000002\n" : "\n");
    if (names != nullptr) PrintNames(out, snapshot, stack, *names);
  }
  PrintMappings(out, snapshot, addresses);
  return !out.failed();
}

}  // namespace heapsift
