// Follows the references between Python's objects, from its modules and from
// the frames of its threads.
//
// Each object is visited twice over. First the references that have a name are
// followed: attributes, globals, locals and free variables. Then every pointer
// in it is, with a longer path or in a worse tier, so that an object of a type
// that we do not know can cost a name, but cannot make anything look lost.

#ifndef HEAPSIFT_CLI_HOLDERS_PYTHON_WALK_H_
#define HEAPSIFT_CLI_HOLDERS_PYTHON_WALK_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "cli/holders/python_objects.h"
#include "cli/holders/search.h"

namespace heapsift::cli {

class PythonWalk {
 public:
  PythonWalk(Search& search, HostProgram& program, const PythonHost& host);

  void VisitRoots();
  // False if the block is neither an object nor an object's table.
  bool Visit(BlockId block);
  // The collector links all containers, and holds none of them.
  bool OfferIfCollectorsLink(BlockId block, uint64_t target);

  bool IsRecycledKind(uint64_t object) {
    const PythonType* type = objects_.TypeOf(object);
    return type != nullptr &&
           (type->kind == PythonType::kDict || type->kind == PythonType::kList);
  }

  // Of the object in the block, or else of the one whose table it is. Empty if
  // it is neither.
  std::string TypeOf(BlockId block);

 private:
  // The keys of a dict are in one table, and the values may be in another.
  struct Table {
    uint64_t keys;
    uint64_t values;
  };

  uint64_t At(uint64_t address) const { return graph_.pointers.At(address); }
  Place Extended(Place place, StepId step) {
    return {paths_.Extend(place.path, step), place.tier};
  }
  StepId StepOf(const PythonType& type, uint64_t offset);
  // For a word that is known to be null or a reference.
  void Refer(uint64_t target, const Place& place);
  // For any word. A table that it points to gets `of_table`.
  void Follow(uint64_t target, const Place& place, const Place& of_table);

  void VisitThread(uint64_t state);
  std::optional<uint64_t> TopOf(uint64_t frame, const PythonCode& code);
  // With no place, each variable is a root.
  void VisitFrame(uint64_t frame, const std::optional<Place>& place,
                  bool has_ended);
  void VisitClosure(uint64_t function, const Place& place);
  void VisitNames(Table table, const Place& place);
  void VisitAttributes(const PythonObject& object, const Place& place);
  void VisitDeque(uint64_t deque, const Place& of_table);
  // Zero if a thread or a generator has the frame that this object shows.
  uint64_t FrameOwnedBy(uint64_t object, Range block) const;
  void VisitNamed(const PythonObject& object, Range block, const Place& place);
  uint64_t SizeOfReferences(const PythonObject& object, Range block) const;
  bool IsFrame(uint64_t object);
  bool IsWeak(const PythonType& type, int64_t offset, uint64_t target);
  void VisitWords(const PythonObject& object, Range block, const Place& place);
  void VisitTable(BlockId block, const Place& place);

  Search& search_;
  const HeapGraph& graph_;
  Paths& paths_;
  HostProgram& program_;
  PythonObjects objects_;
  const PythonLayout& layout_;
  PlaceId collector_;
  absl::flat_hash_set<uint64_t> running_frames_;
  // By a type, and an offset or a name's address.
  absl::flat_hash_map<std::pair<uint32_t, uint64_t>, StepId> steps_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_HOLDERS_PYTHON_WALK_H_
