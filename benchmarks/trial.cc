#include "benchmarks/trial.h"

#include <httplib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <system_error>

#include "benchmarks/dependency.h"
#include "tests/harness/files.h"
#include "tests/harness/redis_server.h"

namespace heapsift {
namespace {

// valgrind on a busy machine is slow.
constexpr std::chrono::minutes kTimeLimit{10};

double Seconds(const timeval& time) { return time.tv_sec + time.tv_usec / 1e6; }

// Where one run leaves its files.
struct Place {
  test::Command CommandIn(const Configuration& configuration,
                          const std::vector<std::string>& argv) const {
    test::Command command = CommandFor(configuration, argv, directory.path());
    command.environment.emplace("HEAPSIFT_LEDGER_DIR", ledgers.path());
    return command;
  }

  test::ScratchDirectory directory;
  LedgerDirectory ledgers;
};

// `attach` takes its settings from the same variables.
void AttachIfWanted(const Configuration& configuration, pid_t pid,
                    const Place& place) {
  if (!configuration.attaches) return;
  test::WaitUntil([&] {
    const std::string link = "/proc/" + std::to_string(pid) + "/exe";
    return !std::filesystem::equivalent(link, "/proc/self/exe");
  });
  test::OutputOf(place.CommandIn(
      configuration,
      {Dependency("cli/heapsift"), "attach", std::to_string(pid)}));
}

Trial Finish(const Configuration& configuration, const test::Process& process,
             const Place& place) {
  Trial trial = {process.Wait(), UsageOf(process)};
  CheckOutcome(configuration, trial.outcome);
  if (configuration.role != Role::kOurs) return trial;
  // Variables given with --set may turn profiles off, or move them.
  if (configuration.environment.contains("HEAPSIFT_SAMPLE_BYTES") ||
      configuration.environment.contains("HEAPSIFT_EXIT_PROFILES") ||
      configuration.environment.contains("HEAPSIFT_OUTPUT")) {
    return trial;
  }
  for (const std::string& path : test::ListDirectory(
           configuration.is_at_defaults ? place.ledgers.path()
                                        : place.directory.path())) {
    for (const char* ending : {".pb.gz", ".heap", ".ledger"}) {
      if (path.ends_with(ending)) return trial;
    }
  }
  throw std::runtime_error(configuration.name + " wrote no profile\n" +
                           trial.outcome.err);
}

}  // namespace

LedgerDirectory::LedgerDirectory() {
  if (mkdtemp(path_.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), path_);
  }
}

LedgerDirectory::~LedgerDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Usage UsageOf(const test::Process& process) {
  siginfo_t status;
  rusage usage;
  // Only the raw call gives the usage and leaves the process for its owner.
  if (syscall(SYS_waitid, P_PID, process.pid(), &status, WEXITED | WNOWAIT,
              &usage) != 0) {
    throw std::system_error(errno, std::generic_category(), "waitid");
  }
  return {Seconds(usage.ru_utime) + Seconds(usage.ru_stime),
          usage.ru_maxrss / 1024.0};
}

test::Command CommandFor(const Configuration& configuration,
                         const std::vector<std::string>& argv,
                         const std::string& directory) {
  test::Command command = {.argv = configuration.wrapper,
                           .environment = configuration.environment,
                           .directory = directory,
                           .time_limit = kTimeLimit};
  if (configuration.role == Role::kOurs && !configuration.is_at_defaults) {
    command.environment.emplace("HEAPSIFT_EXIT_PROFILES", "all");
  }
  command.argv.insert(command.argv.end(), argv.begin(), argv.end());
  return command;
}

void CheckOutcome(const Configuration& configuration,
                  const test::Outcome& outcome) {
  if (outcome.ok() &&
      outcome.err.find("cannot be preloaded") == std::string::npos) {
    return;
  }
  std::ostringstream message;
  message << configuration.name << ": " << outcome;
  throw std::runtime_error(message.str());
}

Trial RunProgram(const Configuration& configuration,
                 const std::vector<std::string>& argv) {
  const Place place;
  const test::Process process(place.CommandIn(configuration, argv));
  AttachIfWanted(configuration, process.pid(), place);
  return Finish(configuration, process, place);
}

Trial RunRedis(const Configuration& configuration,
               const std::vector<std::string>& arguments) {
  const Place place;
  const test::RedisServer server(place.CommandIn(configuration, {}));
  AttachIfWanted(configuration, server.process().pid(), place);
  try {
    server.Benchmark(arguments, kTimeLimit);
  } catch (const std::runtime_error& error) {
    // If the server crashed, only its log says why.
    throw std::runtime_error(configuration.name + ": " + error.what() +
                             server.process().out() + server.process().err());
  }
  server.Stop();
  return Finish(configuration, server.process(), place);
}

Trial RunPuma(const Configuration& configuration, const std::string& rackup,
              int requests) {
  const Place place;
  const int port = test::FreeLoopbackPort();
  const test::Process server(place.CommandIn(
      configuration,
      {"puma", "--workers=2", "--threads=4:4", "--environment=production",
       "--bind=tcp://127.0.0.1:" + std::to_string(port), rackup}));
  httplib::Client client("127.0.0.1", port);
  client.set_read_timeout(kTimeLimit);
  const auto get = [&] {
    const httplib::Result result = client.Get("/");
    return result && result->status == 200;
  };
  bool is_serving = test::WaitUntil(get);
  while (is_serving && --requests > 0) is_serving = get();
  if (!is_serving)
    throw std::runtime_error(configuration.name + ": " + server.out() +
                             server.err());
  server.Signal(SIGINT);
  return Finish(configuration, server, place);
}

std::vector<double> NumbersIn(const std::string& output) {
  for (const std::string& line : test::Lines(output)) {
    std::istringstream words(line);
    std::vector<double> numbers(std::istream_iterator<double>(words), {});
    if (!numbers.empty() && words.eof()) return numbers;
  }
  throw std::runtime_error("the workload printed no result:\n" + output);
}

}  // namespace heapsift
