#include "cli/symbols/symbolizer.h"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "base/file.h"
#include "cli/model/stacks.h"
#include "cli/symbols/calls.h"
#include "cli/symbols/demangle.h"
#include "cli/symbols/origins.h"
#include "cli/symbols/perf_map.h"
#include "cli/system/proc.h"
#include "cli/text.h"
#include "profiler/names/elf_names.h"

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

// pprof demangles C++ itself, but scrapers demangle nothing.
void AddReadableNames(const Snapshot& snapshot, Naming naming,
                      FrameNames& names) {
  if (naming == Naming::kAnalysis) return;
  const bool for_scrapers = naming == Naming::kScrapers;
  const std::vector<std::string> places =
      for_scrapers ? NamePlaces(snapshot, names) : std::vector<std::string>();
  std::unordered_map<FrameNames::StringId, FrameNames::StringId> known;
  const auto readable = [&](FrameNames::StringId function) {
    const auto [entry, is_new] = known.try_emplace(function);
    if (is_new) {
      const std::string symbol(names.String(function));
      entry->second = names.Intern(for_scrapers ? Demangle(symbol).brief
                                                : RustName(symbol));
    }
    return entry->second;
  };
  for (size_t i = 0; i < names.frames().size(); ++i) {
    std::vector<FrameNames::Line> lines(names.Lines(i).begin(),
                                        names.Lines(i).end());
    if (lines.empty() && for_scrapers) lines.emplace_back();
    for (FrameNames::Line& line : lines) {
      if (for_scrapers && line.function == 0) {
        line.readable = names.Intern(places[i]);
      } else if (for_scrapers || line.readable == 0) {
        line.readable = readable(line.function);
      }
    }
    names.SetLines(i, lines);
  }
}

bool HasUnnamedFrames(const Snapshot::Module& module, const FrameNames& names) {
  FrameNames::Run run = names.FramesOf(module.id);
  while (run.begin < run.end && !names.Function(run.begin).empty()) ++run.begin;
  return run.begin < run.end;
}

// Its names would not lead to the program's own code.
bool IsOfRuntime(const Snapshot& snapshot, const Snapshot::Module& module) {
  const absl::string_view file = AbslView(BaseName(snapshot.Path(module)));
  return RuntimeOfModule(file) != Runtime::kNone;
}

// Whether a tenth of the heap is allocated by its functions that have no name.
bool LacksNamesThatMatter(const Snapshot& snapshot,
                          const Snapshot::Module& module,
                          const FrameNames& names) {
  if (IsOfRuntime(snapshot, module) || !HasUnnamedFrames(module, names))
    return false;
  double total = 0;
  double unnamed = 0;
  for (const Snapshot::Site& site : snapshot.sites) {
    const absl::Span<const Frame> frames =
        snapshot.Frames(snapshot.stacks[site.stack]);
    if (site.kind != SiteKind::kMalloc || frames.empty()) continue;
    total += static_cast<double>(site.live.bytes);
    if (FrameModule(frames[0]) == module.id &&
        std::ranges::binary_search(names.frames(), frames[0]) &&
        names.Function(names.PositionOf(frames[0])).empty()) {
      unnamed += static_cast<double>(site.live.bytes);
    }
  }
  return unnamed > total / 10;
}

std::string NameModule(const Snapshot& snapshot,
                       const Snapshot::Module& module) {
  const std::string id = absl::BytesToHexString(std::string(module.build_id()));
  return absl::StrCat(std::string(snapshot.Path(module)),
                      id.empty() ? " (no build id)" : " (build id " + id + ")");
}

// Scrapers take processes in turn, so with fewer than a host has, none would
// ever be found here.
constexpr size_t kMostProcesses = 4096;
constexpr size_t kMostFrames = 1 << 20;

// Generated code is named afresh each time: its perf map keeps changing.
bool IsSettled(const FrameNames* known, Frame frame) {
  return known != nullptr && FrameModule(frame) != kNoModule &&
         std::binary_search(known->frames().begin(), known->frames().end(),
                            frame);
}

}  // namespace

Symbolizer::Symbolizer(SymbolizerOptions options)
    : options_(std::move(options)) {}

Symbolizer::~Symbolizer() = default;

void Symbolizer::WarnOnce(const std::string& message) {
  if (warned_.size() > 8 * kMostCachedModules) warned_.clear();
  if (options_.warn && warned_.insert(message).second) options_.warn(message);
}

std::shared_ptr<ModuleFiles> Symbolizer::FilesOf(const Host& host,
                                                 const Snapshot::Module& module,
                                                 const std::string& path,
                                                 std::string& cause) {
  // With the owner and the path, so that one user's file cannot pose as
  // another's.
  const std::string key =
      absl::StrCat(host.owner.id, " ", module.file_identity, " ", path, " ",
                   std::string(module.build_id()));
  const auto cached = files_by_build_.find(key);
  if (cached != files_by_build_.end() && !cached->second->changed()) {
    return cached->second;
  }
  // The vDSO has no path.
  if (!path.starts_with('/')) return nullptr;
  auto files = std::make_shared<ModuleFiles>(module, path, host.pid, host.owner,
                                             options_.search);
  if (!files->search_problem().empty()) WarnOnce(files->search_problem());
  if (!files->found()) {
    cause = files->WhyNotFound(module, path);
    return nullptr;
  }
  if (files_by_build_.size() >= kMostCachedModules) files_by_build_.clear();
  return files_by_build_[key] = std::move(files);
}

void Symbolizer::Name(ModuleFiles& files, const Snapshot& snapshot,
                      const Snapshot::Module& module, FrameNames& names) {
  files.NameFunctions(module, names);
  if (options_.dwarf) files.AddLines(module, names);
  if (!files.search_problem().empty()) WarnOnce(files.search_problem());
  if (!files.dwarf_problem().empty())
    WarnOnce(absl::StrCat("no lines for ", NameModule(snapshot, module), ": ",
                          files.dwarf_problem()));
  if (!files.has_all_symbols() &&
      LacksNamesThatMatter(snapshot, module, names)) {
    WarnOnce(absl::StrCat("no names in ", NameModule(snapshot, module),
                          ": it is stripped. Install its -dbgsym or -debuginfo "
                          "package, or use --debuginfod or --sysroot"));
  }
  if (options_.naming == Naming::kAnalysis && options_.counts_callers)
    files.CountCallers(module, names);
}

void Symbolizer::NameFrames(const Host& host, const Snapshot& snapshot,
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
    std::string cause;
    if (const std::shared_ptr<ModuleFiles> files =
            FilesOf(host, module, std::string(snapshot.Path(module)), cause)) {
      Name(*files, snapshot, module, names);
    } else if (host.pid != 0) {
      NameFromMemory(
          File::OpenForReading((ProcDirectory(host.pid) + "/mem").c_str()),
          module, names);
    }
    if (!cause.empty() && HasUnnamedFrames(module, names))
      WarnOnce(absl::StrCat("no names for ", NameModule(snapshot, module), ": ",
                            cause));
  }
  names.NameSyntheticFrames(snapshot);
  NameFromPerfMap(snapshot.header.process, host.pid, host.owner.id, names);
  AddReadableNames(snapshot, options_.naming, names);
}

void Symbolizer::AddLines(const Snapshot& snapshot, FrameNames& names) {
  for (Snapshot::Module module : snapshot.modules) {
    const FrameNames::Run run = names.FramesOf(module.id);
    const bool has_lines =
        std::all_of(names.frames().begin() + run.begin,
                    names.frames().begin() + run.end, [&](Frame frame) {
                      const auto lines = names.Lines(names.PositionOf(frame));
                      return !lines.empty() && lines[0].number != 0;
                    });
    // A profile does not say which functions are wrappers.
    if (run.begin == run.end ||
        (has_lines && options_.naming != Naming::kAnalysis))
      continue;
    std::string cause;
    const std::shared_ptr<ModuleFiles> files =
        FilesOf({0, {geteuid(), getegid()}}, module,
                std::string(snapshot.Path(module)), cause);
    if (const std::optional<uint64_t> bias =
            files != nullptr ? files->BiasOf(module) : std::nullopt) {
      module.bias = *bias;
      Name(*files, snapshot, module, names);
    } else if (!cause.empty() &&
               LacksNamesThatMatter(snapshot, module, names)) {
      WarnOnce(absl::StrCat("no names for ", NameModule(snapshot, module), ": ",
                            cause));
    }
  }
  if (snapshot.header.process.start_nanos != 0)
    NameFromPerfMap(snapshot.header.process, 0, geteuid(), names);
  AddReadableNames(snapshot, options_.naming, names);
}

std::vector<std::string> Symbolizer::NameAddresses(
    const Host& host, const Snapshot& snapshot,
    absl::Span<const uint64_t> addresses) {
  std::vector<Frame> frames;
  for (const uint64_t address : addresses) {
    frames.push_back(FrameAt(snapshot, address));
  }
  std::vector<std::string> functions(frames.size());
  FrameNames names(frames);
  if (names.failed()) return functions;
  NameFrames(host, snapshot, names);
  for (size_t i = 0; i < frames.size(); ++i) {
    const std::string symbol(names.Function(names.PositionOf(frames[i])));
    const std::string rust = RustName(symbol);
    functions[i] = rust.empty() ? symbol : rust;
  }
  return functions;
}

void NameCache::AddLines(const Snapshot& snapshot, FrameNames& names) {
  const absl::MutexLock lock(&symbolizer_mutex_);
  symbolizer_.AddLines(snapshot, names);
}

absl::StatusOr<NameCache::Names> NameCache::NameFrames(
    const LedgerIdentity& ledger, const Host& host, const Snapshot& snapshot,
    absl::Span<const Frame> frames) {
  const auto names = std::make_shared<FrameNames>(frames);
  if (names->failed()) return OutOfMemory();
  const Names known = Recall(ledger);
  std::vector<Frame> missing;
  for (const Frame frame : names->frames()) {
    if (IsSettled(known.get(), frame)) {
      names->CopyLines(frame, *known, frame);
    } else {
      missing.push_back(frame);
    }
  }
  if (!missing.empty()) {
    FrameNames fresh(missing);
    if (fresh.failed()) return OutOfMemory();
    {
      const absl::MutexLock lock(&symbolizer_mutex_);
      symbolizer_.NameFrames(host, snapshot, fresh);
    }
    if (fresh.failed()) return OutOfMemory();
    for (const Frame frame : missing) names->CopyLines(frame, fresh, frame);
  }
  if (names->failed()) return OutOfMemory();
  Remember(ledger, names);
  return Names(names);
}

std::vector<std::string> NameCache::NameAddresses(
    const Host& host, const Snapshot& snapshot,
    absl::Span<const uint64_t> addresses) {
  const absl::MutexLock lock(&symbolizer_mutex_);
  return symbolizer_.NameAddresses(host, snapshot, addresses);
}

std::shared_ptr<ModuleFiles> NameCache::FilesOf(const Host& host,
                                                const Snapshot::Module& module,
                                                const std::string& path) {
  const absl::MutexLock lock(&symbolizer_mutex_);
  std::string cause;
  return symbolizer_.FilesOf(host, module, path, cause);
}

NameCache::Names NameCache::Recall(const LedgerIdentity& ledger) {
  const absl::MutexLock lock(&entries_mutex_);
  const auto found = entries_.find(ledger);
  return found != entries_.end() ? found->second.names : nullptr;
}

void NameCache::Remember(const LedgerIdentity& ledger, Names names) {
  const absl::MutexLock lock(&entries_mutex_);
  Entry& entry = entries_[ledger];
  frames_ +=
      names->frames().size() - (entry.names ? entry.names->frames().size() : 0);
  entry = {std::move(names), ++uses_};
  while (entries_.size() > (frames_ > kMostFrames ? 1 : kMostProcesses)) {
    const auto oldest = std::ranges::min_element(
        entries_, {}, [](const auto& one) { return one.second.last_use; });
    frames_ -= oldest->second.names->frames().size();
    entries_.erase(oldest);
  }
}

}  // namespace heapsift::cli
