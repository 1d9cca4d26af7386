// Runs a fuzz target under libFuzzer. --seeds=DIR first writes its seeds there.

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>

#include "tests/fuzz/fuzz_target.h"

namespace heapsift::fuzz {
namespace {

void WriteSeeds(std::string_view directory) {
  int number = 0;
  for (const std::string& seed : Seeds()) {
    std::ofstream file(
        std::string(directory) + "/seed-" + std::to_string(number++),
        std::ios::binary);
    file << seed << std::flush;
    Require(file.good(), "the seed directory is writable");
  }
}

}  // namespace

// libFuzzer ignores flags that begin with two dashes.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  constexpr std::string_view kFlag = "--seeds=";
  for (int i = 1; i < *argc; ++i) {
    const std::string_view argument = (*argv)[i];
    if (argument.starts_with(kFlag)) WriteSeeds(argument.substr(kFlag.size()));
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  CheckInput({reinterpret_cast<const char*>(data), size});
  return 0;
}

}  // namespace heapsift::fuzz
