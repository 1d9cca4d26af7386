#include "cli/analysis/common_calls.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/string_view.h"
#include "base/file.h"
#include "cli/analysis/moved_lines.h"

namespace heapsift::cli {
namespace {

using Name = absl::string_view;
template <typename Value>
using ByEra = std::array<Value, 2>;

constexpr std::array kEras = {kBase, kNew};
constexpr Era Other(Era era) { return era == kBase ? kNew : kBase; }

// DWARF names an inlined copy of a local function without its scope, and a
// compiler's clone of a C function has a suffix such as .isra.0.
Name PlainName(const Call& call, bool has_file) {
  Name name = call.brief;
  if (call.language != Language::kNative) return name;
  const Name last = name.substr(name.rfind('.') + 1);
  if (last == "cold" || std::ranges::all_of(last, absl::ascii_isdigit))
    name = name.substr(0, name.find('.', 1));
  if (!has_file) return name;
  name = name.substr(0, name.find('<', 1));
  const size_t scope = name.rfind("::");
  return scope == Name::npos ? name : name.substr(scope + 2);
}

// The last `count` parts of a path.
Name EndOfPath(Name path, size_t count) {
  size_t start = path.size();
  for (; count > 0; --count) {
    start = start == 0 ? Name::npos : path.rfind('/', start - 1);
    if (start == Name::npos) return path;
  }
  return path.substr(start + 1);
}

// Takes the functions of each file. Returns the new path of each of the base's
// that has another.
std::map<Name, Name> PairFiles(ByEra<std::map<Name, std::set<Name>>> files) {
  std::map<Name, Name> renamed;
  // Pairs the files that alone have some key on each side.
  const auto pair_by = [&](const auto& keys_of) {
    std::map<Name, ByEra<std::vector<Name>>> by_key;
    for (const Era era : kEras) {
      for (const auto& [path, functions] : files[era]) {
        for (const Name key : keys_of(path, functions))
          by_key[key][era].push_back(path);
      }
    }
    for (const auto& [key, paths] : by_key) {
      if (paths[kBase].size() != 1 || paths[kNew].size() != 1 ||
          !files[kBase].contains(paths[kBase][0]) ||
          files[kNew].erase(paths[kNew][0]) == 0)
        continue;
      files[kBase].erase(paths[kBase][0]);
      renamed[paths[kBase][0]] = paths[kNew][0];
    }
  };
  for (const size_t parts :
       {SIZE_MAX, size_t{4}, size_t{3}, size_t{2}, size_t{1}}) {
    pair_by([&](Name path, const std::set<Name>&) {
      return std::array{EndOfPath(path, parts)};
    });
  }
  pair_by([](Name, std::set<Name> functions) {
    functions.erase("<module>");
    return functions;
  });
  return renamed;
}

template <typename Visit>
void ForEachOwnCall(const Stacks& stacks, Visit visit) {
  for (const std::vector<Call>& calls : stacks.calls)
    std::ranges::for_each(calls, visit);
  std::ranges::for_each(stacks.marks, visit);
}

}  // namespace

class CommonCalls::Builder {
 public:
  Builder(const std::array<Side, 2>& sides, bool is_one_run, CommonCalls& out)
      : sides_(sides), is_one_run_(is_one_run), out_(out) {}

  void Build() {
    for (const Era era : kEras) LearnModules(era);
    LearnFiles();
    for (const Era era : kEras) PlaceCalls(era);
    for (const Era era : kEras) LearnLines(era);
    FollowLines();
    // What both have looks as it does in the new one.
    MakeCalls(kNew);
    MakeCalls(kBase);
  }

 private:
  // What the two captures know of one module.
  struct ModuleKnowledge {
    struct Side {
      // A few frames have no name in any module, such as those of stubs.
      bool is_stripped() const { return 4 * unnamed > calls; }

      std::string build;
      size_t calls = 0;
      size_t unnamed = 0;
      size_t with_lines = 0;
      absl::flat_hash_set<Name> functions;
    };

    bool is_one_build() const {
      return !sides[kBase].build.empty() &&
             sides[kBase].build == sides[kNew].build;
    }
    // The share depends on what was sampled, so the two must lie far apart.
    bool is_stripped_in_one() const {
      return std::ranges::any_of(kEras, [&](Era era) {
        const Side& one = sides[era];
        const Side& other = sides[Other(era)];
        return one.is_stripped() &&
               one.unnamed * other.calls > 4 * other.unnamed * one.calls;
      });
    }
    // Some modules have lines for only a few of their functions.
    bool has_lines_in_one() const {
      return std::ranges::any_of(kEras, [&](Era era) {
        return 2 * sides[era].with_lines > sides[era].calls &&
               sides[Other(era)].with_lines == 0;
      });
    }
    // A module that only one of them has needs no matching.
    bool is_in_both() const {
      return sides[kBase].calls != 0 && sides[kNew].calls != 0;
    }

    ByEra<Side> sides;
  };

  // A function, or what stands for several.
  struct Routine {
    bool may_be_edited() const { return may_be_rebuilt && !file.empty(); }

    Name file;
    ByEra<bool> occurs = {};
    bool may_be_rebuilt = false;
    bool has_lost_line = false;
    bool has_lost_name = false;
    ByEra<LineUses> lines = {};
    std::vector<LinePair> pairs = {};
    std::map<uint32_t, uint32_t> new_lines = {};  // By the base's.
  };
  struct Place {
    uint32_t routine;
    uint32_t line;
  };

  const Stacks& StacksOf(Era era) const { return sides_[era].capture.stacks; }
  Name KeyOfModule(Era era, Name file) const;
  const ModuleKnowledge* ModuleOf(Era era, const Call& call) const {
    return call.module.empty() ? nullptr
                               : &modules_.at(KeyOfModule(era, call.module));
  }
  void LearnModules(Era era);
  void LearnFiles();
  bool LosesName(Era era, const Call& call) const;
  void PlaceCalls(Era era);
  void LearnLines(Era era);
  void FollowLines();
  void MakeCalls(Era era);

  const std::array<Side, 2>& sides_;
  const bool is_one_run_;
  CommonCalls& out_;
  ByEra<Name> executables_;
  std::map<Name, ModuleKnowledge> modules_;
  std::map<Name, Name> new_paths_;
  absl::flat_hash_set<Name> wrappers_;  // In either capture.
  absl::flat_hash_map<std::pair<Name, Name>, uint32_t> routine_ids_;
  std::vector<Routine> routines_;
  ByEra<absl::flat_hash_map<const Call*, Place>> places_;
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, bool>, Call*> made_;
  absl::flat_hash_map<std::pair<Name, Name>, uint32_t> function_ids_;
};

Name CommonCalls::Builder::KeyOfModule(Era era, Name file) const {
  return file == executables_[era] ? "/" : file.substr(0, file.find(".so"));
}

void CommonCalls::Builder::LearnModules(Era era) {
  const Snapshot& records = StacksOf(era).records;
  for (const Snapshot::Module& module : records.modules) {
    const std::string_view base_name = BaseName(records.Path(module));
    const Name file(base_name.data(), base_name.size());
    if (&module == records.modules.begin()) executables_[era] = file;
    modules_[KeyOfModule(era, file)].sides[era].build =
        module.file_identity != 0 ? std::to_string(module.file_identity)
                                  : std::string(module.build_id());
  }
  ForEachOwnCall(StacksOf(era), [&](const Call& call) {
    if (call.is_wrapper) wrappers_.insert(call.brief);
    if (call.module.empty()) return;
    ModuleKnowledge::Side& side =
        modules_[KeyOfModule(era, call.module)].sides[era];
    ++side.calls;
    side.unnamed += call.is_named ? 0 : 1;
    side.with_lines += call.line != 0 ? 1 : 0;
    side.functions.insert(PlainName(call, /*has_file=*/false));
  });
}

void CommonCalls::Builder::LearnFiles() {
  if (is_one_run_) return;
  ByEra<std::map<Name, std::set<Name>>> files;
  for (const Era era : kEras) {
    ForEachOwnCall(StacksOf(era), [&](const Call& call) {
      if (!call.file.empty())
        files[era][call.file].insert(PlainName(call, /*has_file=*/true));
    });
  }
  new_paths_ = PairFiles(std::move(files));
}

bool CommonCalls::Builder::LosesName(Era era, const Call& call) const {
  const ModuleKnowledge* module = ModuleOf(era, call);
  if (module == nullptr) return !call.is_named && !is_one_run_;
  if (!module->is_in_both()) return false;
  const ModuleKnowledge::Side& other = module->sides[Other(era)];
  const bool is_stripped_in_one = module->is_stripped_in_one();
  if (!call.is_named)
    return is_stripped_in_one || !(is_one_run_ || module->is_one_build());
  return is_stripped_in_one && other.is_stripped() &&
         !other.functions.contains(PlainName(call, /*has_file=*/false));
}

void CommonCalls::Builder::PlaceCalls(Era era) {
  ForEachOwnCall(StacksOf(era), [&](const Call& call) {
    const ModuleKnowledge* module = ModuleOf(era, call);
    const bool loses_line =
        module != nullptr && module->is_in_both() && module->has_lines_in_one();
    if (loses_line && call.is_inlined) return;
    const bool loses_name = LosesName(era, call);
    Name file = loses_line || loses_name ? "" : call.file;
    if (era == kBase && new_paths_.contains(file)) file = new_paths_[file];
    std::pair<Name, Name> key = {file, PlainName(call, !file.empty())};
    // The name of such a call ends with its offset.
    if (loses_name || !call.is_named)
      key = {KeyOfModule(era, call.module),
             loses_name ? "+" : call.brief.substr(call.brief.rfind('+') + 1)};
    const auto [id, is_new] = routine_ids_.try_emplace(key, routines_.size());
    if (is_new) routines_.push_back({file});
    Routine& routine = routines_[id->second];
    routine.occurs[era] = true;
    routine.may_be_rebuilt |=
        !is_one_run_ && (module == nullptr || !module->is_one_build());
    routine.has_lost_line |= loses_line && !loses_name;
    routine.has_lost_name |= loses_name;
    places_[era][&call] = {id->second, file.empty() ? 0 : call.line};
  });
}

void CommonCalls::Builder::LearnLines(Era era) {
  for (const Row& row : sides_[era].rows) {
    if (!row.is_malloc()) continue;
    const auto bytes = static_cast<double>(row.held.bytes);
    // A rebuilt runtime may get its blocks in any way.
    uint32_t callee = UINT32_MAX;
    for (const Call* call : StacksOf(era).CallsOf(row.site->stack)) {
      const auto place = places_[era].find(call);
      if (place == places_[era].end()) continue;
      Routine& routine = routines_[place->second.routine];
      if (routine.may_be_edited()) {
        LineUse& use = routine.lines[era][place->second.line];
        use.bytes += bytes;
        if (bytes > use.largest)
          use = {use.bytes, callee, row.site->size_class, bytes};
      }
      if (call->is_script() ||
          (StandingOf(*call) > 0 && call->runtime == Runtime::kNone))
        callee = place->second.routine;
    }
  }
}

// An edit moves all that lies below it. So above a function that has stayed
// where it was, it takes more than a likeness of callees to say that one line
// has become another.
void CommonCalls::Builder::FollowLines() {
  const auto unit = static_cast<double>(std::max<uint64_t>(
      sides_[kNew].capture.first_recorded().header.settings.interval, 1));
  const auto has_stayed = [](const LinePair& pair) {
    return pair.before == pair.after;
  };
  // Far more than real code has, and a fraction of a second's work.
  size_t candidates = 4 << 20;
  std::map<Name, uint32_t> last_fixed_lines;
  for (Routine& routine : routines_) {
    routine.pairs =
        PairLines(routine.lines[kBase], routine.lines[kNew], unit, candidates);
    if (!std::ranges::all_of(routine.pairs, has_stayed)) continue;
    uint32_t& last = last_fixed_lines[routine.file];
    for (const LinePair& pair : routine.pairs)
      last = std::max(last, pair.after);
  }
  for (Routine& routine : routines_) {
    std::set<uint32_t> taken;
    for (const LinePair& pair : routine.pairs) {
      if (!pair.is_alike &&
          std::max(pair.before, pair.after) < last_fixed_lines[routine.file])
        continue;
      routine.new_lines[pair.before] = pair.after;
      taken.insert(pair.after);
    }
    for (const auto& [line, use] : routine.lines[kBase]) {
      if (routine.lines[kNew].contains(line) && !taken.contains(line))
        routine.new_lines.try_emplace(line, line);
    }
  }
}

void CommonCalls::Builder::MakeCalls(Era era) {
  ForEachOwnCall(StacksOf(era), [&](const Call& own) {
    const auto found = places_[era].find(&own);
    if (found == places_[era].end()) return;
    const auto [id, own_line] = found->second;
    const Routine& routine = routines_[id];
    const bool is_followed = era == kBase && routine.may_be_edited();
    const bool is_gone = is_followed && !routine.new_lines.contains(own_line);
    const uint32_t line =
        is_followed && !is_gone ? routine.new_lines.at(own_line) : own_line;
    Call*& call = made_[{id, line, is_gone}];
    if (call == nullptr) {
      call = &out_.calls_.emplace_back(own);
      if (routine.file.empty()) call->file = {};
      call->line = line;
      if (routine.has_lost_name) {
        call->function = call->brief = call->signature =
            own.module.empty() ? kGeneratedFrameName : own.module;
        call->is_named = false;
      }
      call->is_wrapper = false;
      call->function_id =
          function_ids_
              .try_emplace({call->brief, routine.file}, function_ids_.size())
              .first->second;
      out_.descents_[call] = {
          .is_in_both_builds = !routine.may_be_rebuilt ||
                               (routine.occurs[kBase] && routine.occurs[kNew]),
          .is_only_in_base = era == kBase,
          .has_lost_line = routine.has_lost_line,
          .has_lost_name = routine.has_lost_name};
    }
    // One line of a template stands for all its instances.
    if (call->brief == own.brief && call->function != own.function)
      call->function = own.brief;
    call->is_wrapper |= !routine.has_lost_name && wrappers_.contains(own.brief);
    if (line != own_line) out_.descents_[call].base_line = own_line;
    out_.common_[era][&own] = call;
  });
}

CommonCalls::CommonCalls(const std::array<Side, 2>& sides, bool is_one_run)
    : stacks_{&sides[kBase].capture.stacks, &sides[kNew].capture.stacks} {
  Builder(sides, is_one_run, *this).Build();
}

Calls CommonCalls::Of(Era era, uint32_t stack) const {
  Calls calls;
  for (const Call* own : stacks_[era]->CallsOf(stack)) {
    const auto found = common_[era].find(own);
    if (found == common_[era].end()) continue;
    const Call* call = found->second;
    // Only a profile has a mark under its frames, where they were cut.
    const bool adds_nothing =
        !calls.empty() && (call->language == Language::kNone ||
                           (call == calls.back() && !call->is_named));
    if (!adds_nothing) calls.push_back(call);
  }
  return calls;
}

}  // namespace heapsift::cli
