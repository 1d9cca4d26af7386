// Calls all twenty operators. The replacements that it is linked with print
// which of those calls reach them.

#include <cstdio>

#include "tests/harness/entry_points.h"
#include "tests/harness/subject.h"

namespace heapsift::subject {

SITE void UseEntryPoint(const EntryPoint& entry) {
  constexpr size_t kSize = 1024;
  entry.release(entry.allocate(kSize), kSize);
}

}  // namespace heapsift::subject

int main() {
  for (const auto& entry : heapsift::subject::OperatorEntryPoints()) {
    std::puts(entry.site);
    heapsift::subject::UseEntryPoint(entry);
  }
}
