#include "tests/holders/leak_checkers.h"

#include <regex>
#include <stdexcept>

#include "tests/harness/files.h"

namespace heapsift::test {

std::vector<Words> OrdinaryCommands() {
  const std::string text = "/etc/passwd";
  return {{"ls", "-l", "/usr"},
          {"grep", "-E", "^r.*t", text},
          {"sed", "s/root/boot/", text},
          {"awk", "{print $1}", text},
          {"sort", text},
          {"find", "/etc/apt", "-type", "f"},
          {"tar", "-cf", "-", "-C", "/etc", "passwd"},
          {"gzip", "-c", text},
          {"xz", "-c", text},
          {"diff", text, text},
          {"du", "-s", "/etc/apt"},
          {"date"},
          {"id"},
          {"stat", text},
          {"sha256sum", text},
          {"iconv", "-t", "UTF-16", text},
          {"getent", "passwd", "root"},
          {"git", "hash-object", text},
          {"curl", "-s", "file://" + text},
          {"openssl", "dgst", "-sha256", text},
          {"python3", "-c", "pass"},
          {"perl", "-e", "print 1"},
          {"lua5.4", "-e", "print(1)"},
          {"bash", "-c", "for i in 1 2; do echo $i; done"},
          {"dash", "-c", "cat /etc/passwd | wc -l"},
          {"dpkg-query", "-W", "dpkg"},
          {"readelf", "-h", "/bin/sh"},
          {"objdump", "-h", "/bin/sh"},
          {"cmake", "--version"},
          {"redis-cli", "--version"},
          {"ssh", "-Q", "cipher"},
          {"rpm", "--version"}};
}

int64_t GateRun::Bytes() const {
  int64_t bytes = 0;
  for (const nlohmann::json& violation : gate.at("violations"))
    bytes += violation.at("bytes").get<int64_t>();
  return bytes;
}

GateRun RunGate(const std::string& heapsift, const Words& flags,
                const Words& command, const Environment& environment) {
  const ScratchDirectory directory;
  const std::string file = directory.Path("run.json");
  Words argv = {heapsift, "run", "-o", directory.path(), "--json", file};
  argv.insert(argv.end(), flags.begin(), flags.end());
  argv.emplace_back("--");
  argv.insert(argv.end(), command.begin(), command.end());
  Outcome outcome = RunCommand({argv, environment});
  return {std::move(outcome), nlohmann::json::parse(ReadFile(file)).at("gate")};
}

int64_t LostByValgrind(const Words& command) {
  const ScratchDirectory directory;
  Words argv = {"valgrind", "--leak-check=full", "--trace-children=yes",
                "--log-file=" + directory.Path("%p")};
  // ssh replaces `environ` with a copy. libc's clean-up, which only valgrind
  // runs, then drops the one pointer to that.
  if (command.front() == "ssh") argv.emplace_back("--run-libc-freeres=no");
  argv.insert(argv.end(), command.begin(), command.end());
  // Or valgrind would not see the objects that Python 3.12 and later never
  // free.
  OutputOf({.argv = argv, .environment = {{"PYTHONMALLOC", "malloc"}}});
  const std::regex summary("== +(definitely|indirectly) lost: ([0-9,]+) bytes");
  int64_t bytes = 0;
  for (const std::string& log : ListDirectory(directory.path())) {
    const std::string text = ReadFile(log);
    if (text.find("HEAP SUMMARY") == std::string::npos)
      throw std::runtime_error("valgrind did not finish: " + text);
    for (std::sregex_iterator match(text.begin(), text.end(), summary), end;
         match != end; ++match) {
      std::string digits = (*match)[2];
      std::erase(digits, ',');
      bytes += std::stoll(digits);
    }
  }
  return bytes;
}

}  // namespace heapsift::test
