#include "tests/advice/patient.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

std::vector<std::string> WordsOf(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> words;
  for (std::string word; stream >> word;) {
    if (word.ends_with('.') || word.ends_with(',')) word.pop_back();
    words.push_back(word);
  }
  return words;
}

}  // namespace

Command Scene(std::vector<std::string> arguments, Environment environment) {
  const char* folder = std::getenv("HOST_PROGRAMS");
  arguments.insert(arguments.begin(), folder != nullptr
                                          ? std::string(folder) + "/patient"
                                          : Runfile("tests/advice/patient"));
  // So that chance stays far below the tests' tolerance.
  environment.emplace("HEAPSIFT_SAMPLE_BYTES", "32K");
  return {.argv = std::move(arguments), .environment = std::move(environment)};
}

Command PythonScene(std::vector<std::string> arguments,
                    Environment environment) {
  Command command = Scene(std::move(arguments), std::move(environment));
  command.argv[0] = Runfile("tests/advice/patient.py");
  command.argv.insert(command.argv.begin(), "/usr/bin/python3");
  return command;
}

double ResidentBytesOf(pid_t pid) {
  return std::stod(
             WordsOf(ReadFile("/proc/" + std::to_string(pid) + "/statm"))[1]) *
         getpagesize();
}

Patient::Patient(const Command& command)
    : process_(Profiled(command, directory_.path())) {
  const std::string line = AwaitLine(0);
  pid_ = std::stoi(line);
  glibc_minor_ = std::stoi(line.substr(line.find('.') + 1));
}

std::string Patient::AwaitLine(size_t index) const {
  const auto has_come = [&] {
    const std::string out = process_.out();
    return out.ends_with('\n') && Lines(out).size() > index;
  };
  WaitUntil([&] { return has_come() || !process_.Running(); });
  if (!has_come()) throw std::runtime_error("no answer: " + process_.err());
  return Lines(process_.out())[index];
}

double Patient::Remedy() const {
  kill(pid_, SIGUSR1);
  return std::stod(AwaitLine(1));
}

std::string Sentence(const Why& why, const std::string& id) {
  for (const nlohmann::json& fact : why["facts"]) {
    if (fact["id"] == id) return fact["text"];
  }
  throw std::runtime_error("no " + id + " in " + why.Summary());
}

double Promise(const Why& why, const std::string& id) {
  const std::vector<std::string> words = WordsOf(Sentence(why, id));
  for (size_t i = 1; i < words.size(); ++i) {
    if (words[i] == "MiB") return std::stod(words[i - 1]) * kMebibyte;
  }
  throw std::runtime_error("no mebibytes in " + Sentence(why, id));
}

Command Following(const Why& why, const std::string& id, Command command) {
  for (const std::string& word : WordsOf(Sentence(why, id))) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) continue;
    command.environment[word.substr(0, equals)] = word.substr(equals + 1);
    return command;
  }
  throw std::runtime_error("no setting in " + Sentence(why, id));
}

void ExpectKept(double promised, double fall) {
  EXPECT_GT(promised, 10 * kMebibyte);
  EXPECT_NEAR(fall / kMebibyte, promised / kMebibyte, promised / kMebibyte / 5);
}

void ExpectSettingWorks(const Command& command, const std::string& id) {
  const Patient patient(command);
  const Why why = patient.Ask();
  const Patient cured(Following(why, id, command));
  ExpectKept(Promise(why, id), patient.Rss() - cured.Rss());
  EXPECT_THAT(cured.Ask().FactIds(), Not(Contains(id)));
}

}  // namespace heapsift::test
