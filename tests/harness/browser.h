// Debian's headless Chromium, driven through ChromeDriver on loopback.

#ifndef HEAPSIFT_TESTS_HARNESS_BROWSER_H_
#define HEAPSIFT_TESTS_HARNESS_BROWSER_H_

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/harness/files.h"
#include "tests/harness/process.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {

// As WebDriver spells them.
inline constexpr char kTabKey[] = "\ue004";
inline constexpr char kEnterKey[] = "\ue007";
inline constexpr char kEscapeKey[] = "\ue00c";
inline constexpr char kHomeKey[] = "\ue011";
inline constexpr char kRightKey[] = "\ue014";
inline constexpr char kDownKey[] = "\ue015";

// Each method throws if it fails. Selectors are those of CSS.
class Browser {
 public:
  Browser();
  ~Browser();

  void Open(const std::string& path) const;
  void Back() const;
  // The width is in the page's pixels.
  void Emulate(int width, bool is_dark) const;
  void Click(const std::string& selector) const;
  void Type(const std::string& selector, const std::string& keys) const;
  // To whatever has the focus.
  void Press(const std::string& key) const;
  // At the element's centre.
  void Hover(const std::string& selector) const;
  // What the body of a function returns.
  nlohmann::json Evaluate(const std::string& script) const;
  std::string Text(const std::string& selector) const;
  size_t Count(const std::string& selector) const;
  std::vector<std::string> ConsoleMessages() const;
  // Of the whole page, among the test's undeclared outputs.
  void SaveScreenshot(const std::string& name) const;

 private:
  // A GET if `body` is null.
  nlohmann::json Ask(const std::string& path,
                     const nlohmann::json& body = nullptr) const;
  nlohmann::json AskDevTools(const std::string& command,
                             const nlohmann::json& parameters) const;
  void Act(const char* device, const nlohmann::json& actions) const;
  std::string PathOf(const std::string& selector) const;

  ScratchDirectory home_;
  int port_ = FreeLoopbackPort();
  Process driver_;
  std::string session_;
};

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_HARNESS_BROWSER_H_
