// Usage: holders_workload MEBIBYTES held|lost
//
// Fills that much heap with blocks of 200 bytes. A vector holds them, in an
// order that has nothing to do with their addresses. With `lost`, it drops
// every tenth. It then times its mappings, as mapping_timer.h describes.

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string_view>
#include <vector>

#include "benchmarks/mapping_timer.h"

namespace heapsift {
namespace {

struct Record {
  std::array<char, 200> text;
};

std::vector<Record*> records;

}  // namespace
}  // namespace heapsift

int main(int argc, char** argv) {
  using heapsift::Record;
  using heapsift::records;
  if (argc != 3) {
    std::fprintf(stderr, "usage: %s MEBIBYTES held|lost\n", argv[0]);
    return 2;
  }
  records.resize((std::strtoul(argv[1], nullptr, 10) << 20) / sizeof(Record));
  for (Record*& record : records) {
    record = new Record;
    record->text.fill('x');
  }
  std::ranges::shuffle(records, std::mt19937(records.size()));
  for (size_t i = 0; argv[2] == std::string_view("lost") && i < records.size();
       i += 10)
    records[i] = nullptr;
  heapsift::TimeMappingsForEver();
}
