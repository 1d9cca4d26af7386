#include "cli/holders/trace.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "cli/holders/lost_blocks.h"
#include "cli/holders/native_walk.h"
#include "cli/holders/python_walk.h"
#include "cli/holders/ruby_pages.h"
#include "cli/holders/search.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

std::optional<PythonWalk> WalkOfPython(const TraceRequest& request,
                                       Search& search) {
  if (!request.python) return std::nullopt;
  return std::make_optional<PythonWalk>(search, request.program,
                                        *request.python);
}

class Tracer {
 public:
  Tracer(const TraceRequest& request, GraphProgress progress)
      : request_(request),
        graph_(request.graph),
        progress_(progress),
        search_(request.graph),
        python_(WalkOfPython(request, search_)),
        native_(search_, request.program, python_ ? &*python_ : nullptr),
        has_ruby_(std::ranges::any_of(
            graph_.roots, [&](const Root& root) { return IsOfRuby(root); })) {}

  absl::StatusOr<std::vector<Sighting>> Run() {
    if (absl::Status status = VisitRoots(); !status.ok()) return status;
    if (absl::Status status = VisitBlocks(Tier::kLate); !status.ok())
      return status;
    OfferLateTargets();
    if (absl::Status status = VisitBlocks(Tier::kStray); !status.ok())
      return status;
    std::vector<Sighting> sightings;
    bool has_lost = false;
    for (const Range sample : request_.samples) {
      sightings.push_back({HolderOf(graph_.blocks.Find(sample.start))});
      has_lost |= sightings.back().holder.state == Holder::kLost;
    }
    if (!has_lost) return sightings;
    if (absl::Status status = Report(1, LostBlocks::BytesFor(graph_));
        !status.ok())
      return status;
    DescribeLost(sightings);
    return sightings;
  }

 private:
  absl::Status Report(double share, size_t more_bytes = 0) {
    return progress_(
        share, graph_.bytes() + search_.bytes() + native_.bytes() + more_bytes);
  }

  PlaceId PlaceOf(Holder::Root root, const std::string& name, Tier tier) {
    return search_.Intern({search_.paths().Start(root, PlainText(name)), tier});
  }

  PlaceId PlaceOf(const Root& root) {
    const Holder::Root stack =
        root.is_main ? Holder::kMainStack : Holder::kThreadStack;
    const std::string thread = root.is_main ? "" : root.name;
    switch (root.kind) {
      case Root::kStack:
        return PlaceOf(stack, thread, Tier::kStacks);
      case Root::kDeadStack:
      case Root::kEndedStack:
        return PlaceOf(stack, thread, Tier::kDeadStacks);
      case Root::kThreadLocal:
        // Ruby's point to all of its tables.
        return PlaceOf(Holder::kThreadLocal, "",
                       has_ruby_ ? Tier::kStacks : Tier::kOtherGlobals);
      case Root::kUncertain:
        return PlaceOf(Holder::kMapping, "", Tier::kWeak);
      default:
        return PlaceOf(Holder::kMapping, root.name, Tier::kMappings);
    }
  }

  bool IsOfRuby(const Root& root) const {
    HostProgram& program = request_.program;
    return root.kind == Root::kStatics &&
           program.RuntimeOf(program.modules()[root.module]) == Runtime::kRuby;
  }

  absl::Status VisitRoots() {
    if (python_) python_->VisitRoots();
    // Its objects are not followed, so its globals would say no more than that.
    const RangeSet ruby_pages = has_ruby_ ? FindRubyPages(graph_) : RangeSet();
    const PlaceId ruby = PlaceOf(Holder::kRuby, "", Tier::kRuby);
    for (const PointerMap* pointers : {&graph_.pointers, &graph_.later}) {
      for (const Root& root : graph_.roots) {
        if (absl::Status status = Report(0); !status.ok()) return status;
        if (root.kind == Root::kStatics && !IsOfRuby(root)) {
          native_.VisitStatics(root, *pointers);
          continue;
        }
        const PlaceId place = IsOfRuby(root) ? ruby : PlaceOf(root);
        pointers->ForEachIn(root.range, [&](uint64_t address, uint64_t target) {
          native_.Follow(target,
                         ruby_pages.Around(address).empty() ? place : ruby);
        });
      }
    }
    // A register that is no argument of the call may hold anything.
    for (const ThreadState& thread : request_.threads) {
      Root root = {Root::kStack, {}, 0, thread.is_main, thread.name};
      native_.Follow(thread.stack_pointer, PlaceOf(root));
      root.kind = Root::kDeadStack;
      for (const uint64_t argument : thread.arguments)
        native_.Follow(argument, PlaceOf(root));
    }
    for (const uint64_t data : request_.epoll_data)
      native_.Follow(data, PlaceOf(Holder::kEpoll, "", Tier::kMappings));
    return absl::OkStatus();
  }

  // Of what the word at `address` lies in. Empty if that was not reached.
  std::optional<PathId> PathTo(uint64_t address) {
    if (const BlockId owner = graph_.blocks.Find(address); owner != kNoBlock) {
      if (!search_.IsReached(owner)) return std::nullopt;
      return search_[search_.PlaceOf(owner)].path;
    }
    for (const Root& root : graph_.roots) {
      if (!root.range.Holds(address)) continue;
      if (root.kind != Root::kStatics) return search_[PlaceOf(root)].path;
      HostProgram& program = request_.program;
      const LoadedModule& module = program.modules()[root.module];
      // What changes there are the allocator's bins.
      if (program.RuntimeOf(module) == Runtime::kLibc) return std::nullopt;
      return search_.paths().Start(Holder::kVariable,
                                   program.VariableAt(module, address).name);
    }
    return std::nullopt;
  }

  void OfferLateTargets() {
    for (const HeapGraph::LateTargets& late : graph_.late_targets) {
      const std::optional<PathId> path = PathTo(late.address);
      if (!path) continue;
      const PlaceId place = search_.Intern({*path, Tier::kLate});
      // An offer would cast doubt on a vector's own buffer.
      for (const BlockId block : late.blocks) {
        if (!search_.IsSettled(block)) search_.Offer(block, place);
      }
    }
  }

  absl::Status VisitBlocks(Tier worst) {
    constexpr size_t kBetweenReports = 1 << 14;
    for (size_t visited = 0;;) {
      for (BlockId block = 0; (block = search_.Next(worst)) != kNoBlock;) {
        if (!python_ || !python_->Visit(block)) native_.Visit(block);
        if (++visited % kBetweenReports != 0) continue;
        if (absl::Status status =
                Report(static_cast<double>(visited) /
                       static_cast<double>(graph_.blocks.size()));
            !status.ok())
          return status;
      }
      const std::vector<BlockId> contested = search_.TakeContested();
      if (contested.empty()) return absl::OkStatus();
      for (const BlockId block : contested) {
        const PlaceId weak = search_.Intern(
            search_[search_.PlaceOf(block)].NoBetterThan(Tier::kWeak));
        graph_.pointers.ForEachIn(
            graph_.blocks[block],
            [&](uint64_t, uint64_t target) { native_.Follow(target, weak); });
      }
    }
  }

  std::string TypeOf(BlockId block) {
    std::string type = python_ ? python_->TypeOf(block) : "";
    if (!type.empty()) return type;
    if (search_.IsReached(block)) return native_.TypeOf(block);
    const HostProgram::Class* found = ClassOf(block);
    return found != nullptr ? found->name : "";
  }

  const HostProgram::Class* ClassOf(BlockId block) {
    return native_.ClassAt(graph_.blocks[block].start);
  }

  Holder HolderOf(BlockId block) {
    const bool is_guessed = graph_.bounds == HeapGraph::kGuessed;
    if (block == kNoBlock ||
        (graph_.is_outrun && !is_guessed && !search_.IsReached(block)))
      return {.doubt = Holder::kUnsettled};
    // Guessed blocks run into their neighbours, which a doubtful path then has.
    if (!search_.IsReached(block) ||
        (is_guessed && search_[search_.PlaceOf(block)].tier >= Tier::kWeak)) {
      return {.state = is_guessed ? Holder::kUnknown : Holder::kLost,
              .doubt = is_guessed ? Holder::kNoBounds : Holder::kNoDoubt,
              .type = TypeOf(block)};
    }
    const Place place = search_[search_.PlaceOf(block)];
    if (place.tier == Tier::kStray)
      return {.doubt = Holder::kStray, .type = TypeOf(block)};
    Holder holder = search_.paths().HolderOf(place.path);
    // A container's table is the container's own, and no element of it.
    if (place.role == Place::kItems && holder.steps.back() == "[*]")
      holder.steps.pop_back();
    holder.type = TypeOf(block);
    holder.doubt = place.tier == Tier::kLate         ? Holder::kReplaced
                   : place.tier == Tier::kDeadStacks ? Holder::kDeadStack
                   : place.tier >= Tier::kWeak       ? Holder::kWeakPointer
                   : place.tier == Tier::kInterior && !is_guessed
                       ? Holder::kPooled
                   : is_guessed ? Holder::kNoBounds
                                : Holder::kNoDoubt;
    if (holder.doubt == Holder::kNoDoubt) holder.state = Holder::kHeld;
    return holder;
  }

  void DescribeLost(std::vector<Sighting>& sightings) {
    LostBlocks lost(graph_,
                    [&](BlockId block) { return search_.IsReached(block); });
    struct Structure {
      uint64_t bytes = 0;
      std::set<std::string> cycle;
      bool is_counted = false;
    };
    absl::flat_hash_map<BlockId, Structure> structures;
    const auto head_of = [&](size_t sample) {
      return lost.HeadOf(graph_.blocks.Find(request_.samples[sample].start));
    };
    for (size_t i = 0; i < sightings.size(); ++i) {
      if (sightings[i].holder.state != Holder::kLost) continue;
      const auto [entry, is_new] = structures.try_emplace(head_of(i));
      if (!is_new) continue;
      for (const BlockId block : lost.CycleAt(entry->first, [&](BlockId other) {
             return ClassOf(other) != nullptr;
           })) {
        const HostProgram::Class* found = ClassOf(block);
        if (found == nullptr) continue;
        entry->second.cycle.insert(found->name);
        entry->second.is_counted |= found->is_counted;
      }
    }
    for (BlockId block = 0; block < graph_.blocks.size(); ++block) {
      const BlockId head = lost.HeadOf(block);
      const auto structure =
          head != kNoBlock ? structures.find(head) : structures.end();
      if (structure != structures.end())
        structure->second.bytes += graph_.blocks[block].size();
    }
    for (size_t i = 0; i < sightings.size(); ++i) {
      Sighting& sighting = sightings[i];
      if (sighting.holder.state != Holder::kLost) continue;
      const Structure& structure = structures[head_of(i)];
      sighting.head = graph_.blocks[head_of(i)].start;
      sighting.structure_bytes = structure.bytes;
      sighting.holder.cycle = {structure.cycle.begin(), structure.cycle.end()};
      sighting.holder.is_counted_cycle = structure.is_counted;
    }
  }

  const TraceRequest& request_;
  const HeapGraph& graph_;
  GraphProgress progress_;
  Search search_;
  std::optional<PythonWalk> python_;
  NativeWalk native_;
  const bool has_ruby_;
};

}  // namespace

absl::StatusOr<std::vector<Sighting>> Trace(const TraceRequest& request,
                                            GraphProgress progress) {
  // The search takes this much at once.
  if (absl::Status status =
          progress(0, request.graph.bytes() +
                          request.graph.blocks.size() * sizeof(PlaceId));
      !status.ok())
    return status;
  return Tracer(request, progress).Run();
}

}  // namespace heapsift::cli
