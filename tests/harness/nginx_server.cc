#include "tests/harness/nginx_server.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <stdexcept>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"

namespace heapsift::test {
namespace {

constexpr char kConfiguration[] = R"(
daemon on;
user nobody nogroup;
worker_processes 2;
pid nginx.pid;
events { worker_connections 128; }
http {
  access_log off;
  client_body_temp_path temp;
  fastcgi_temp_path temp;
  proxy_temp_path temp;
  scgi_temp_path temp;
  uwsgi_temp_path temp;
  client_header_buffer_size $1;
  client_header_timeout 1h;
  server {
    listen 127.0.0.1:$0 reuseport;
    return 200 "worker=$$pid;";
  }
}
)";

}  // namespace

NginxServer::NginxServer(Command launcher) {
  // The daemon becomes our child, so its id stays its own until we reap it.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  WriteFile(prefix_.Path("nginx.conf"),
            absl::Substitute(kConfiguration, port_, kBufferBytes));
  launcher.argv = {"nginx",      "-p", prefix_.path(), "-c",
                   "nginx.conf", "-e", "error.log"};
  const std::string pid_file = prefix_.Path("nginx.pid");
  // The end of `process` kills the launcher's group, so the daemon must have
  // left that first. The file does not tell: Debian's launcher writes it.
  const Process process(launcher);
  const Outcome outcome = process.Wait();
  if (!outcome.ok() || !WaitUntil([&] {
        if (!std::filesystem::exists(pid_file)) return false;
        const std::string pid = ReadFile(pid_file);
        if (!pid.ends_with('\n')) return false;
        master_ = std::stoi(pid);
        return getpgid(master_) == master_;
      })) {
    throw std::runtime_error(testing::PrintToString(outcome));
  }
}

NginxServer::~NginxServer() {
  kill(-master_, SIGKILL);
  while (waitpid(-master_, nullptr, 0) > 0) continue;
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

bool NginxServer::Stop() const {
  kill(master_, SIGTERM);
  siginfo_t status = {};
  return WaitUntil([&] {
           return waitid(P_PID, master_, &status,
                         WEXITED | WNOHANG | WNOWAIT) == 0 &&
                  status.si_pid != 0;
         }) &&
         status.si_code == CLD_EXITED && status.si_status == 0;
}

}  // namespace heapsift::test
