// Files and directories that tests read and write.

#ifndef TESTS_HARNESS_FILES_H_
#define TESTS_HARNESS_FILES_H_

#include <string>
#include <vector>

namespace heapsift::test {

// The absolute path of a `data` dependency, given relative to the workspace.
// Throws if it is missing; GoogleTest reports that as a failure.
std::string Runfile(const std::string& path);

std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, const std::string& content);

// The sorted paths of a directory's entries; none if it does not exist.
std::vector<std::string> ListDirectory(const std::string& directory);

// Lets every user create files in `directory`, as /dev/shm does.
void ShareWithAllUsers(const std::string& directory);

// A new, empty directory, removed with its content on destruction.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ~ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;

  const std::string& path() const { return path_; }
  std::string Path(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

// A tmpfs over `directory` that only this test and its children can see.
class SmallDisk {
 public:
  // `size` is as for mount, such as "16m".
  SmallDisk(const std::string& directory, const std::string& size);
  ~SmallDisk();
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;

  // False without the right to mount.
  bool mounted() const { return mounted_; }
  std::string filler() const { return directory_ + "/filler"; }
  // Writes a mebibyte there, or as much as fits.
  void Fill() const;

 private:
  std::string directory_;
  bool mounted_;
};

}  // namespace heapsift::test

#endif  // TESTS_HARNESS_FILES_H_
