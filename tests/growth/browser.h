// Debian's headless Chromium, driven through ChromeDriver on loopback.

#ifndef HEAPSIFT_TESTS_GROWTH_BROWSER_H_
#define HEAPSIFT_TESTS_GROWTH_BROWSER_H_

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/harness/files.h"
#include "tests/harness/process.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {

// Each method throws if it fails. Selectors are those of CSS.
class Browser {
 public:
  Browser();
  ~Browser();

  void Open(const std::string& path) const;
  void Click(const std::string& selector) const;
  void Type(const std::string& selector, const std::string& keys) const;
  std::string Text(const std::string& selector) const;
  size_t Count(const std::string& selector) const;
  std::vector<std::string> ConsoleMessages() const;
  // Among the test's undeclared outputs.
  void SaveScreenshot(const std::string& name) const;

 private:
  // A GET if `body` is null.
  nlohmann::json Ask(const std::string& path,
                     const nlohmann::json& body = nullptr) const;
  std::string PathOf(const std::string& selector) const;

  ScratchDirectory home_;
  int port_ = FreeLoopbackPort();
  Process driver_;
  std::string session_;
};

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_GROWTH_BROWSER_H_
