// Says, from DWARF, what a word of an object is: which member it lies in,
// whether that is a pointer, and what it then points to.
//
// Names that are reserved to the implementation, such as _M_impl, are left out
// of a path. What remains of a standard container is "[*]", and of a smart
// pointer or a string nothing. libstdc++ and libc++ keep their nodes behind
// pointers to a base class, so the container's value_type is carried along to
// say what a node holds.

#ifndef HEAPSIFT_CLI_SYMBOLS_SHAPES_H_
#define HEAPSIFT_CLI_SYMBOLS_SHAPES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "cli/symbols/dwarf_index.h"

namespace heapsift::cli {

// A position in Shapes.
using ShapeId = uint32_t;
inline constexpr ShapeId kUntyped = 0;
inline constexpr ShapeId kPlainData = 1;  // Text or numbers.

// What a block is taken to hold.
struct Shape {
  enum Kind : uint8_t {
    kOpaque,    // One of the two above.
    kPointee,   // One object, or a plain array of them.
    kObject,    // One object, which a path has already named.
    kElements,  // An array, likewise.
    kNode,      // Links, and then one element of a container.
  };

  Kind kind = kOpaque;
  const DwarfIndex* index = nullptr;
  Dwarf_Die type = {};
  // Of a container's inner table: the type of the container's elements.
  std::optional<Dwarf_Die> element = {};
  uint32_t links_size = 0;  // Of a node.
  uint64_t size = 0;        // Of `type`.
  bool has_vtable = false;
  bool links_both_ways = false;  // Of a node.
  bool is_open_ended = false;    // It ends in an array of no fixed size.
};

// A part of a shape that repeats.
struct Repeat {
  uint64_t start;
  uint64_t size;
  uint64_t period;
};

// What one word is.
struct Link {
  enum Strength : uint8_t {
    kOwning,
    kNode,  // The same, but only if it points to the start of a block.
    // The same, and two other words say which part of that block is in use.
    kBuffer,
    // A deque's first or last buffer. Of those two words, one that points
    // elsewhere sets no bound.
    kCursor,
    kEnd,      // It marks an end of a neighbouring word's block.
    kUnknown,  // It may be a pointer, of no known type.
    kWeak,     // It does not own, or should be no pointer at all.
  };
  struct Step {
    std::string text;
    const void* member;  // Equal for the same member of a class; may be null.
  };

  Strength strength = kUnknown;
  std::vector<Step> steps = {};
  ShapeId target = kUntyped;
  // Of a buffer: how far from this word those two are, and what to add to the
  // second to get the end.
  int8_t first_offset = 0;
  int8_t last_offset = 0;
  uint8_t last_size = 0;
  // It is the table of a deque that has an index and a size, and no cursors.
  bool is_indexed = false;
  // It leads to another object of the same class, as in a list or a tree.
  bool is_recursive = false;
  bool is_number = false;  // It is declared as one.
  // The outermost array in which it lies past the first element.
  std::optional<Repeat> repeat = {};
};

class Shapes {
 public:
  Shapes() : shapes_(2) {}

  const Shape& operator[](ShapeId id) const { return shapes_[id]; }
  // `index` must outlive this.
  ShapeId Of(const DwarfIndex& index, Dwarf_Die type, Shape::Kind kind);
  ShapeId As(ShapeId id, Shape::Kind kind);

  // `offset` is from the start of one object or node.
  Link LinkAt(ShapeId id, uint64_t offset);

  // Plain text; empty if it has none.
  std::string NameOf(ShapeId id) const;

 private:
  class Descent;

  ShapeId Intern(Shape shape);

  std::vector<Shape> shapes_;
  std::map<std::tuple<Shape::Kind, const void*, const void*, uint32_t>, ShapeId>
      ids_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYMBOLS_SHAPES_H_
