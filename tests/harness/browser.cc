#include "tests/harness/browser.h"

#include <httplib.h>

#include <cstdlib>
#include <stdexcept>

#include "absl/strings/escaping.h"

namespace heapsift::test {
namespace {

using Json = nlohmann::json;

Json Query(const std::string& selector) {
  return {{"using", "css selector"}, {"value", selector}};
}

}  // namespace

Browser::Browser()
    : driver_({.argv = {"chromedriver", "--port=" + std::to_string(port_)},
               .environment = {{"HOME", home_.path()}}}) {
  WaitUntil(
      [&] { return driver_.out().find("successfully") != std::string::npos; });
  // No name resolves, so neither the page nor the browser can reach a network.
  const Json flags = {"--headless",
                      "--no-sandbox",
                      "--disable-gpu",
                      "--hide-scrollbars",
                      "--window-size=1280,1400",
                      "--host-resolver-rules=MAP * ~NOTFOUND",
                      "--disable-background-networking",
                      "--user-data-dir=" + home_.Path("profile")};
  const Json wanted = {{"goog:chromeOptions", {{"args", flags}}},
                       {"goog:loggingPrefs", {{"browser", "ALL"}}}};
  session_ = "/session/" +
             Ask("/session",
                 {{"capabilities", {{"alwaysMatch", wanted}}}})["sessionId"]
                 .get<std::string>();
}

Browser::~Browser() { httplib::Client("127.0.0.1", port_).Delete(session_); }

Json Browser::Ask(const std::string& path, const Json& body) const {
  httplib::Client client("127.0.0.1", port_);
  client.set_read_timeout(kDefaultTimeLimit);
  const httplib::Result result =
      body.is_null()
          ? client.Get(session_ + path)
          : client.Post(session_ + path, body.dump(), "application/json");
  if (!result || result->status != 200)
    throw std::runtime_error(path + ": " +
                             (result ? result->body : driver_.err()));
  return Json::parse(result->body)["value"];
}

Json Browser::AskDevTools(const std::string& command,
                          const Json& parameters) const {
  return Ask("/goog/cdp/execute", {{"cmd", command}, {"params", parameters}});
}

void Browser::Act(const char* device, const Json& actions) const {
  Ask("/actions",
      {{"actions",
        Json::array(
            {{{"type", device}, {"id", device}, {"actions", actions}}})}});
}

std::string Browser::PathOf(const std::string& selector) const {
  return "/element/" +
         Ask("/element", Query(selector)).front().get<std::string>();
}

void Browser::Open(const std::string& path) const {
  Ask("/url", {{"url", "file://" + path}});
}

void Browser::Back() const { Ask("/back", Json::object()); }

void Browser::Emulate(int width, bool is_dark) const {
  AskDevTools("Emulation.setDeviceMetricsOverride", {{"width", width},
                                                     {"height", 900},
                                                     {"deviceScaleFactor", 1},
                                                     {"mobile", false}});
  const Json scheme = {{"name", "prefers-color-scheme"},
                       {"value", is_dark ? "dark" : "light"}};
  AskDevTools("Emulation.setEmulatedMedia",
              {{"features", Json::array({scheme})}});
}

void Browser::Press(const std::string& key) const {
  Act("key", {{{"type", "keyDown"}, {"value", key}},
              {{"type", "keyUp"}, {"value", key}}});
}

void Browser::Hover(const std::string& selector) const {
  const Json element = Ask("/element", Query(selector));
  Ask("/execute/sync", {{"script", "arguments[0].scrollIntoView()"},
                        {"args", Json::array({element})}});
  Act("pointer", Json::array({{{"type", "pointerMove"},
                               {"origin", element},
                               {"x", 0},
                               {"y", 0}}}));
}

Json Browser::Evaluate(const std::string& script) const {
  return Ask("/execute/sync", {{"script", script}, {"args", Json::array()}});
}

void Browser::Click(const std::string& selector) const {
  Ask(PathOf(selector) + "/click", Json::object());
}

void Browser::Type(const std::string& selector, const std::string& keys) const {
  Ask(PathOf(selector) + "/value", {{"text", keys}});
}

std::string Browser::Text(const std::string& selector) const {
  return Ask(PathOf(selector) + "/text");
}

size_t Browser::Count(const std::string& selector) const {
  return Ask("/elements", Query(selector)).size();
}

std::vector<std::string> Browser::ConsoleMessages() const {
  std::vector<std::string> messages;
  for (const Json& entry : Ask("/se/log", {{"type", "browser"}}))
    messages.push_back(entry["message"]);
  return messages;
}

void Browser::SaveScreenshot(const std::string& name) const {
  const char* directory = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR");
  if (directory == nullptr) return;
  Json whole;
  // A page may have loaded before it has a size.
  WaitUntil([&] {
    whole =
        AskDevTools("Page.getLayoutMetrics", Json::object())["cssContentSize"];
    return whole["width"] != 0;
  });
  whole["scale"] = 1;
  const Json shot =
      AskDevTools("Page.captureScreenshot",
                  {{"clip", whole}, {"captureBeyondViewport", true}});
  if (std::string image;
      absl::Base64Unescape(shot["data"].get<std::string>(), &image))
    WriteFile(directory + ("/" + name), image);
}

}  // namespace heapsift::test
