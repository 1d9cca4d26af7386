#include "tests/harness/redis_server.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>

namespace heapsift::test {
namespace {

constexpr char kLoopback[] = "127.0.0.1";

Command ServerCommand(Command launcher, int port) {
  launcher.argv.insert(launcher.argv.end(),
                       {"redis-server", "--bind", kLoopback, "--port",
                        std::to_string(port), "--save", ""});
  return launcher;
}

}  // namespace

int FreeLoopbackPort() {
  sockaddr_in address = {};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (fd < 0) throw std::runtime_error("cannot create a socket");
  // It stays bound, and never listens. The kernel then gives the port to nobody
  // else, but a server that sets this option too can have it.
  const int on = 1;
  if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(fd, generic, length) != 0 ||
      getsockname(fd, generic, &length) != 0) {
    close(fd);
    throw std::runtime_error("no free loopback port");
  }
  return ntohs(address.sin_port);
}

bool RedisCallsMallocx() {
  return OutputOf({.argv = {"nm", "-Du", "/usr/bin/redis-server"}})
             .find(" mallocx\n") != std::string::npos;
}

RedisServer::RedisServer(const Command& launcher)
    : port_(FreeLoopbackPort()), process_(ServerCommand(launcher, port_)) {
  // The log, unlike a reply on the port, can only come from our own server.
  const auto ready = [this] {
    return process_.out().find("Ready to accept") != std::string::npos;
  };
  WaitUntil([&] { return ready() || !process_.Running(); });
  if (!ready()) {
    throw std::runtime_error("Redis did not start:\n" + process_.out() +
                             process_.err());
  }
}

std::string RedisServer::Call(const std::vector<std::string>& arguments) const {
  std::string reply = OutputOf(Client("redis-cli", arguments));
  if (reply.ends_with('\n')) reply.pop_back();
  return reply;
}

void RedisServer::Benchmark(const std::vector<std::string>& arguments,
                            std::chrono::seconds time_limit) const {
  Command command = Client("redis-benchmark", arguments);
  command.time_limit = time_limit;
  OutputOf(command);
}

Outcome RedisServer::Stop() const {
  process_.Signal(SIGTERM);
  return process_.Wait();
}

Command RedisServer::Client(const std::string& program,
                            const std::vector<std::string>& arguments) const {
  Command command = {
      .argv = {program, "-h", kLoopback, "-p", std::to_string(port_)}};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  return command;
}

}  // namespace heapsift::test
