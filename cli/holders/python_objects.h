// Recognises CPython's objects in a graph, and reads their types and names.
//
// Most of what is needed, a type says itself: its size, where its instances
// keep their dict, and the names of its members. The only text that leaves this
// file is the name of a type, a module, a function or a local, or the name
// of an attribute or a global that some function's code spells out.

#ifndef HEAPSIFT_CLI_HOLDERS_PYTHON_OBJECTS_H_
#define HEAPSIFT_CLI_HOLDERS_PYTHON_OBJECTS_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "cli/holders/host_program.h"
#include "cli/layout/heap_graph.h"
#include "runtimes/python/layout.h"

namespace heapsift::cli {

// The interpreter in a process.
struct PythonHost {
  // Empty if it has none, or one whose layout is not known.
  static std::optional<PythonHost> Find(HostProgram& program,
                                        const LedgerHeader& header);

  const PythonLayout* layout;
  uint64_t type_type;
  // The graph must keep the word after these, which is the number of items.
  uint64_t list_type;
  uint64_t tuple_type;
};

struct PythonType {
  // By the built-in type that it derives from.
  enum Kind : uint8_t {
    kOther,
    kDict,
    kList,
    kTuple,
    kSet,
    kDeque,
    kModule,
    kType,
    kFunction,
    kCell,
    kCode,
    kFrame,
    kGenerator,
    kTraceback,
    kWeakReference,
    kString,
  };
  enum Flag : uint64_t {
    kInlineValues = 1 << 2,
    kManagedDict = 1 << 4,
    kHeapType = 1 << 9,
    kCollected = 1 << 14,
    kTypeSubclass = uint64_t{1} << 31,
  };

  bool Is(Flag flag) const { return (flags & flag) != 0; }

  uint64_t address = 0;
  uint32_t id = 0;
  std::string name;
  Kind kind = kOther;
  uint64_t flags = 0;
  uint64_t basic_size = 0;
  uint64_t item_size = 0;
  int64_t dict_offset = 0;
  int64_t weak_list_offset = 0;
  std::map<uint64_t, std::string> members;  // By offset.
};

struct PythonObject {
  uint64_t address = 0;
  const PythonType* type = nullptr;  // Null if there is no object.
};

struct PythonCode {
  std::string name;
  std::vector<std::string> variables;  // As its frames have them.
  uint32_t stack_size = 0;             // The words that follow those.
};

class PythonObjects {
 public:
  // The links of the collector's lists lie this far before an object.
  static constexpr uint64_t kLinksSize = 16;

  PythonObjects(const HeapGraph& graph, HostProgram& program,
                const PythonHost& host)
      : graph_(graph), program_(program), host_(host) {}

  const PythonLayout& layout() const { return *host_.layout; }
  const PythonType& type(uint32_t id) const { return types_[id]; }

  // Null unless an object lies at `address`.
  const PythonType* TypeOf(uint64_t address);
  PythonObject ObjectIn(Range block);
  // How many items a list or a tuple has. Empty for a subclass.
  std::optional<uint64_t> SizeOf(const PythonObject& object) const;
  // Also of a subclass, for which it reads the process.
  uint64_t SizeOfList(const PythonObject& list);

  // Lets the names that this code uses pass as names of attributes.
  void LearnNames(uint64_t code);
  // Empty unless that is an interned string in the form of a name.
  const std::string& InternedName(uint64_t string);
  // The same, if the program's code has that name. `value` is the attribute's.
  const std::string& AttributeName(uint64_t string, uint64_t value);
  std::string ModuleName(uint64_t module);
  // Null unless that is a code object.
  const PythonCode* CodeAt(uint64_t address);

 private:
  uint64_t At(uint64_t address) const { return graph_.pointers.At(address); }
  const PythonType* TypeAt(uint64_t address);
  const PythonType* ReadType(uint64_t address);
  void ReadMembers(uint64_t table, PythonType& type);
  std::string ReadName(uint64_t string, bool must_be_interned);
  void ReadNames(uint64_t tuple, std::vector<std::string>& names);

  const HeapGraph& graph_;
  HostProgram& program_;
  PythonHost host_;
  std::deque<PythonType> types_;
  absl::flat_hash_map<uint64_t, const PythonType*> types_by_address_;
  absl::flat_hash_set<uint64_t> names_in_code_;
  std::map<uint64_t, std::string> names_;
  std::map<uint64_t, PythonCode> codes_;
  int depth_ = 0;  // Of the types being read.
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_HOLDERS_PYTHON_OBJECTS_H_
