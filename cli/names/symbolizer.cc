#include "cli/names/symbolizer.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/analysis/calls.h"
#include "cli/names/module_files.h"
#include "cli/names/perf_map.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

// Each holds up to three descriptors.
constexpr size_t kMostCachedModules = 128;

// Where an address has been reused, the module loaded last.
Frame FrameAt(const Snapshot& snapshot, uint64_t address) {
  if (address > kFrameAddressMask) return 0;
  ModuleId id = kNoModule;
  for (const Snapshot::Module& module : snapshot.modules) {
    for (const CodeSegment& segment : module.segments()) {
      if (segment.start <= address && address < segment.limit) {
        id = std::max(id, module.id);
      }
    }
  }
  return MakeFrame(id, address);
}

void AddReadableNames(const Snapshot& snapshot, FrameNames& names) {
  const std::vector<std::string> places = NamePlaces(snapshot, names);
  for (size_t i = 0; i < places.size(); ++i) {
    std::vector<FrameNames::Line> lines(names.Lines(i).begin(),
                                        names.Lines(i).end());
    if (lines.empty()) lines.emplace_back();
    for (FrameNames::Line& line : lines) {
      line.readable = names.Intern(
          line.function == 0
              ? places[i]
              : ShortFunctionName(std::string(names.String(line.function))));
    }
    names.SetLines(i, lines);
  }
}

}  // namespace

Symbolizer::Symbolizer(SymbolizerOptions options)
    : options_(std::move(options)) {}

Symbolizer::~Symbolizer() = default;

ModuleFiles* Symbolizer::FilesOf(pid_t pid, const User& owner,
                                 const Snapshot& snapshot,
                                 const Snapshot::Module& module) {
  const std::string path(snapshot.Path(module));
  // With the owner and the path, so that one user's file cannot pose as
  // another's.
  const std::string key =
      absl::StrCat(owner.id, " ", module.file_identity, " ", path, " ",
                   std::string(module.build_id()));
  const auto cached = files_by_build_.find(key);
  if (cached != files_by_build_.end() && !cached->second->changed()) {
    return cached->second.get();
  }
  auto files = std::make_unique<ModuleFiles>(module, path, pid, owner);
  if (!files->found()) {
    // The vDSO has no path.
    if (options_.warn && path.starts_with('/')) {
      options_.warn("no names for " + path +
                    ": it is missing, of another build, or unreadable to you "
                    "or to the ledger's owner");
    }
    return nullptr;
  }
  if (files_by_build_.size() >= kMostCachedModules) files_by_build_.clear();
  return (files_by_build_[key] = std::move(files)).get();
}

void Symbolizer::NameFrames(const LedgerFile& ledger, const Snapshot& snapshot,
                            FrameNames& names) {
  size_t count = 0;
  for (const Snapshot::Module& module : snapshot.modules) {
    ++count;
    const FrameNames::Run run = names.FramesOf(module.id);
    if (run.begin == run.end) continue;
    if (options_.progress) {
      options_.progress(
          absl::StrCat("naming frames ", count, "/", snapshot.modules.size(),
                       ": ", std::string(BaseName(snapshot.Path(module)))));
    }
    ModuleFiles* files =
        FilesOf(ledger.running_pid(), ledger.owner(), snapshot, module);
    if (files == nullptr) continue;
    files->NameFunctions(module, names);
    if (options_.dwarf) files->AddLines(module, names);
  }
  NameFromPerfMap(ledger, names);
  if (options_.readable) AddReadableNames(snapshot, names);
}

void Symbolizer::AddLines(const Snapshot& snapshot, FrameNames& names) {
  for (Snapshot::Module module : snapshot.modules) {
    const FrameNames::Run run = names.FramesOf(module.id);
    if (run.begin == run.end || module.build_id().empty() ||
        std::all_of(names.frames().begin() + run.begin,
                    names.frames().begin() + run.end, [&](Frame frame) {
                      const auto lines = names.Lines(names.PositionOf(frame));
                      return !lines.empty() && lines[0].number != 0;
                    })) {
      continue;
    }
    ModuleFiles* files = FilesOf(0, {geteuid(), getegid()}, snapshot, module);
    const std::optional<uint64_t> bias =
        files != nullptr ? files->BiasOf(module) : std::nullopt;
    if (!bias) continue;
    module.bias = *bias;
    files->NameFunctions(module, names);
    files->AddLines(module, names);
  }
}

std::vector<std::string> Symbolizer::NameAddresses(
    const LedgerFile& ledger, const Snapshot& snapshot,
    absl::Span<const uint64_t> addresses) {
  std::vector<Frame> frames;
  for (const uint64_t address : addresses) {
    frames.push_back(FrameAt(snapshot, address));
  }
  std::vector<std::string> functions(frames.size());
  FrameNames names(frames);
  if (names.failed()) return functions;
  NameFrames(ledger, snapshot, names);
  for (size_t i = 0; i < frames.size(); ++i) {
    functions[i] = names.Function(names.PositionOf(frames[i]));
  }
  return functions;
}

}  // namespace heapsift::cli
