#include "tests/harness/emulator.h"

#include <elf.h>

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "absl/strings/str_split.h"

namespace heapsift::test {
namespace {

// EM_NONE for anything but an ELF file.
int MachineOf(const std::string& path) {
  Elf64_Ehdr header{};
  std::ifstream(path).read(reinterpret_cast<char*>(&header), sizeof header);
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 ? header.e_machine
                                                           : EM_NONE;
}

}  // namespace

bool SubjectsAreEmulated() { return std::getenv("EMULATOR") != nullptr; }

bool SubjectsAreAarch64() {
  return SubjectsAreEmulated() || MachineOf("/proc/self/exe") == EM_AARCH64;
}

Command UnderEmulator(Command command) {
  const char* emulator = std::getenv("EMULATOR");
  if (emulator == nullptr) return command;
  const int machine = MachineOf(command.argv[0]);
  if (machine == EM_NONE || machine == MachineOf("/proc/self/exe")) {
    return command;
  }
  std::vector<std::string> prefix = absl::StrSplit(emulator, ' ');
  // The emulator's own loader must not see these.
  for (const std::string name : {"LD_PRELOAD", "LD_DEBUG"}) {
    if (const auto variable = command.environment.extract(name)) {
      prefix.insert(prefix.end(), {"-E", name + "=" + variable.mapped()});
    }
  }
  command.argv.insert(command.argv.begin(), prefix.begin(), prefix.end());
  return command;
}

}  // namespace heapsift::test
