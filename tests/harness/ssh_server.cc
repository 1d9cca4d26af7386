#include "tests/harness/ssh_server.h"

#include <filesystem>
#include <stdexcept>

namespace heapsift::test {

SshServer::SshServer(Command launcher) {
  std::filesystem::create_directories("/run/sshd");
  OutputOf(
      {.argv = {"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key_}});
  launcher.argv = {"/usr/sbin/sshd",
                   "-D",
                   "-e",
                   "-f",
                   "/dev/null",
                   "-h",
                   key_,
                   "-oListenAddress=127.0.0.1:" + port_,
                   "-oAuthorizedKeysFile=" + key_ + ".pub",
                   "-oStrictModes=no",
                   "-oPidFile=none",
                   "-oPasswordAuthentication=no",
                   "-oSetEnv=HOME=" + files_.path(),
                   "-oLogLevel=INFO"};
  process_ = std::make_unique<Process>(launcher);
  WaitUntil([&] {
    return process_->err().find("Server listening") != std::string::npos ||
           !process_->Running();
  });
  if (!process_->Running()) throw std::runtime_error(process_->err());
}

Outcome SshServer::Run(const std::string& command) const {
  return RunCommand(
      {.argv = {"ssh", "-F", "/dev/null", "-p", port_, "-i", key_,
                "-oBatchMode=yes", "-oKexAlgorithms=curve25519-sha256",
                "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null",
                "127.0.0.1", command}});
}

}  // namespace heapsift::test
