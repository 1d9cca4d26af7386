#ifndef HEAPSIFT_PROFILER_REPORTS_REPORT_H_
#define HEAPSIFT_PROFILER_REPORTS_REPORT_H_

#include <cstdint>
#include <string_view>

#include "base/scratch.h"
#include "base/stack_trace.h"
#include "base/text.h"

namespace heapsift {

// A message of several lines, with named stacks, made without the heap. It
// needs a roomy stack.
class Report {
 public:
  template <typename... Pieces>
  void Line(const Pieces&... pieces) {
    Append(TextBuffer<2048>("heapsift: ", pieces...).view());
    Append("\n");
  }

  void Stack(const StackTrace& stack);

  void Print() const;
  // Writes it beside the profiles, and says where.
  void Save() const;

 private:
  void Append(std::string_view text) {
    text_.Append({text.data(), text.size()});
  }

  ScratchVector<char> text_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_REPORTS_REPORT_H_
