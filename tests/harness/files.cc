#include "tests/harness/files.h"

#include <sched.h>
#include <sys/mount.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <system_error>

namespace heapsift::test {

std::string Runfile(const std::string& path) {
  // scripts/sanitize puts its own builds of the product in the place of
  // Bazel's.
  if (const char* product = std::getenv("SANITIZED_PRODUCT")) {
    const auto sanitized = std::filesystem::path(product) / path;
    if (std::filesystem::exists(sanitized)) return sanitized;
  }
  if (const char* build = std::getenv("FOREIGN_BUILD")) {
    const auto foreign = std::filesystem::path(build) / path;
    if (std::filesystem::exists(foreign))
      return std::filesystem::canonical(foreign);
  }
  // Bazel starts a test in its runfiles tree.
  return std::filesystem::canonical(path);
}

std::string ReadFile(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

void WriteFile(const std::string& path, const std::string& content) {
  std::ofstream file(path, std::ios::binary);
  file << content << std::flush;
  if (!file) throw std::runtime_error("cannot write " + path);
}

std::vector<std::string> ListDirectory(const std::string& directory) {
  std::vector<std::string> paths;
  if (!std::filesystem::is_directory(directory)) return paths;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    paths.push_back(entry.path());
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

void ShareWithAllUsers(const std::string& directory) {
  using std::filesystem::perms;
  std::filesystem::permissions(directory, perms::all | perms::sticky_bit);
}

// Not under TEST_TMPDIR, which processes of another user cannot reach.
ScratchDirectory::ScratchDirectory()
    : path_(std::filesystem::temp_directory_path() / "scratch-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), path_);
  }
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

SmallDisk::SmallDisk(const std::string& directory, const std::string& size)
    : directory_(directory),
      mounted_(unshare(CLONE_NEWNS) == 0 &&
               mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) ==
                   0 &&
               mount("tmpfs", directory.c_str(), "tmpfs", 0,
                     ("size=" + size).c_str()) == 0) {}

SmallDisk::~SmallDisk() {
  if (mounted_) umount2(directory_.c_str(), MNT_DETACH);
}

void SmallDisk::Fill() const {
  std::ofstream(filler()) << std::string(1 << 20, 'x');
}

}  // namespace heapsift::test
