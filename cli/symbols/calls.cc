#include "cli/symbols/calls.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "base/file.h"
#include "base/hash.h"
#include "cli/symbols/demangle.h"
#include "cli/symbols/origins.h"
#include "cli/symbols/roles.h"
#include "cli/text.h"
#include "profiler/encoders/profile_view.h"

namespace heapsift::cli {
namespace {

struct Place {
  std::string_view module;  // A path; empty if unknown.
  uint64_t offset = 0;      // In the module's file, or else the address.
};

// By position in `names`.
std::vector<Place> PlaceFrames(const Snapshot& snapshot,
                               const FrameNames& names) {
  std::vector<Place> places;
  for (const Frame frame : names.frames()) {
    places.push_back({"", FrameAddress(frame)});
  }
  for (const Snapshot::Module& module : snapshot.modules) {
    const FrameNames::Run run = names.FramesOf(module.id);
    for (size_t i = run.begin; i < run.end; ++i) {
      const uint64_t address = FrameAddress(names.frames()[i]);
      for (const CodeSegment& segment : module.segments()) {
        if (address < segment.start || address >= segment.limit) continue;
        places[i] = {snapshot.Path(module),
                     address - segment.start + segment.file_offset};
      }
    }
  }
  return places;
}

std::string NamePlace(const Place& place) {
  return absl::StrFormat(
      "%s%s0x%x",
      PlainText(AbslView(BaseName(place.module).substr(0, NAME_MAX))),
      place.module.empty() ? "" : "+", place.offset);
}

class Describer {
 public:
  explicit Describer(Capture& capture)
      : stacks_(capture.stacks),
        names_(*stacks_.names),
        is_ours_(!capture.profile || capture.profile->is_ours) {}

  void Describe() {
    const std::vector<Place> places = PlaceFrames(stacks_.records, names_);
    stacks_.calls.resize(places.size());
    for (size_t i = 0; i < places.size(); ++i) {
      std::vector<Call>& calls = stacks_.calls[i];
      for (const FrameNames::Line& line : names_.Lines(i))
        calls.push_back(CallAt(names_.frames()[i], places[i], line));
      if (calls.empty())
        calls.push_back(CallAt(names_.frames()[i], places[i], {}));
      calls.back().is_inlined = false;
    }
    TellNamesakesApart();
    for (size_t end = 0; end < kStackEndCount; ++end) {
      const absl::string_view name = AbslView(RootFrameName(
          end == 0 ? StackEnd::kNotCaptured : static_cast<StackEnd>(end)));
      stacks_.marks.push_back({.function = name,
                               .brief = name,
                               .signature = name,
                               .function_id = IdOf(name, {}),
                               .language = Language::kNone});
    }
  }

 private:
  struct Symbol {
    absl::string_view brief;
    absl::string_view with_arguments;
    absl::string_view signature;
    absl::string_view clone;
    bool is_rust = false;
  };

  absl::string_view Keep(std::string text) {
    return *stacks_.text.insert(std::move(text)).first;
  }

  // A profile can repeat a long name for free. The hash keeps two such apart.
  absl::string_view KeepBounded(std::string_view text) {
    constexpr size_t kLongest = 4096;
    const std::string kept = PlainText(Shorten(AbslView(text), kLongest));
    return Keep(text.size() <= kLongest
                    ? kept
                    : absl::StrFormat("%s#%x", kept, HashBytes(text)));
  }

  // `path` lies in the capture, and so is known by its address.
  absl::string_view KeepPath(std::string_view path) {
    const auto [entry, is_new] = paths_.try_emplace({path.data(), path.size()});
    if (is_new) entry->second = KeepBounded(path);
    return entry->second;
  }

  // `signature` and `place` are kept text, and so known by their addresses.
  uint32_t IdOf(absl::string_view signature, absl::string_view place) {
    return ids_.try_emplace({signature.data(), place.data()}, ids_.size())
        .first->second;
  }

  const Symbol& SymbolOf(FrameNames::StringId id) {
    const auto [entry, is_new] = symbols_.try_emplace(id);
    if (is_new) {
      const Demangled name = Demangle(std::string(names_.String(id)));
      entry->second = {
          KeepBounded(name.brief), KeepBounded(name.with_arguments),
          KeepBounded(name.signature), KeepBounded(name.clone), name.is_rust};
    }
    return entry->second;
  }

  NameSource SourceOf(Frame frame, const Call& call) const {
    if (!is_ours_ || !call.module.empty()) return NameSource::kSymbol;
    if (FrameModule(frame) == kSyntheticModule) return NameSource::kInterpreter;
    return absl::StartsWith(call.function, "[") &&
                   call.function != kGeneratedFrameName
               ? NameSource::kMark
               : NameSource::kPerfMap;
  }

  Call CallAt(Frame frame, const Place& place, const FrameNames::Line& line) {
    Call call = {.file = KeepPath(names_.String(line.file)),
                 .module = KeepPath(BaseName(place.module)),
                 .module_path = KeepPath(place.module),
                 .line = line.number,
                 .callers_in_code = line.callers_in_code,
                 .is_named = line.function != 0,
                 .is_inlined = true,
                 .has_type_of_malloc = line.has_type_of_malloc};
    NameSource source = NameSource::kSymbol;
    if (call.is_named) {
      const Symbol& symbol = SymbolOf(line.function);
      call.function = call.brief = symbol.brief;
      call.signature = symbol.signature;
      call.clone = symbol.clone;
      with_arguments_[call.signature.data()] = symbol.with_arguments;
      if (symbol.is_rust) source = NameSource::kRustSymbol;
    } else {
      call.function = call.brief = call.signature = Keep(NamePlace(place));
    }
    Classify(source == NameSource::kSymbol ? SourceOf(frame, call) : source,
             line.runtime, call);
    call.function_id =
        IdOf(call.signature, call.is_script() ? call.file : call.module_path);
    return call;
  }

  // Pool<A>::Grow and Pool<B>::Grow keep their arguments where both occur.
  void TellNamesakesApart() {
    std::map<const char*, std::set<const char*>> instances;
    std::vector<Call*> named;
    for (std::vector<Call>& calls : stacks_.calls) {
      for (Call& call : calls) {
        if (!call.is_named || call.origin == Origin::kStandardLibrary) continue;
        instances[call.function.data()].insert(
            with_arguments_[call.signature.data()].data());
        named.push_back(&call);
      }
    }
    for (Call* call : named) {
      if (instances[call->function.data()].size() > 1)
        call->function = with_arguments_[call->signature.data()];
    }
  }

  Stacks& stacks_;
  const FrameNames& names_;
  const bool is_ours_;
  std::unordered_map<FrameNames::StringId, Symbol> symbols_;
  std::unordered_map<const char*, absl::string_view>
      with_arguments_;  // By signature.
  std::map<std::pair<const char*, size_t>, absl::string_view> paths_;
  std::map<std::pair<const char*, const char*>, uint32_t> ids_;
};

}  // namespace

void DescribeCalls(Capture& capture) {
  Describer(capture).Describe();
  AssignRoles(capture);
}

std::vector<std::string> NamePlaces(const Snapshot& snapshot,
                                    const FrameNames& names) {
  std::vector<std::string> places;
  for (const Place& place : PlaceFrames(snapshot, names))
    places.push_back(NamePlace(place));
  return places;
}

}  // namespace heapsift::cli
