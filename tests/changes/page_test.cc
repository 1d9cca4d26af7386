// What the page draws, read back from Chromium's layout, at a phone's width and
// a desk's and in both themes.

#include <algorithm>
#include <cmath>
#include <csignal>
#include <map>

#include "absl/strings/str_cat.h"
#include "tests/changes/changes_test.h"
#include "tests/harness/browser.h"
#include "tests/harness/memory_cgroup.h"

namespace heapsift::test {
namespace {

// Each chart's paths as corners in seconds and bytes, by the labels of its axes
// alone. A slope would be a command that this does not know.
constexpr char kReadCharts[] = R"js(
  const units = {s: 1, min: 60, h: 3600, B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30};
  const scaleOf = (svg, axis, part) => {
    const ticks = [...svg.querySelectorAll(`.axis.${axis} .tick`)].map((tick) => {
      const [number, unit] = tick.textContent.split(" ");
      return [tick.transform.baseVal[0].matrix[part] - 0.5, number * units[unit]];
    });
    const [first, last] = [ticks[0], ticks[ticks.length - 1]];
    const step = (last[1] - first[1]) / (last[0] - first[0]);
    return {pixel: Math.abs(step), at: (place) => first[1] + step * (place - first[0])};
  };
  return [...document.querySelectorAll("figure svg")].map((svg) => {
    const [x, y] = [scaleOf(svg, "time", "e"), scaleOf(svg, "bytes", "f")];
    const cornersOf = (path) => {
      let [across, down] = [0, 0];
      return [...(path?.getAttribute("d") ?? "").matchAll(/([A-Za-z])([^A-Za-z]*)/g)].map(([, command, numbers]) => {
        if (command === "M") [across, down] = numbers.split(",");
        else if (command === "H") across = numbers;
        else if (command === "V") down = numbers;
        else throw new Error(command);
        return [x.at(across), y.at(down)];
      });
    };
    const series = [...svg.querySelectorAll(".series")].map((group) =>
      [group.dataset.name, [...group.children].flatMap(cornersOf)]);
    return {series: Object.fromEntries(series), second: x.pixel, byte: y.pixel,
            floor: y.at(svg.clientHeight - 22),
            onset: cornersOf(svg.querySelector(".onset"))[0] ?? null,
            limit: cornersOf(svg.querySelector(".limit"))[0] ?? null};
  });)js";

// The share of the graph's width that each frame has, and by the JSON should.
constexpr char kReadFlame[] = R"js(
  const {flame} = JSON.parse(document.querySelector("#data").textContent);
  const view = flame.views[document.querySelector("#view").selectedIndex];
  const totals = [...view?.own ?? []];
  for (let node = totals.length - 1; node > 0; --node) totals[flame.parents[node]] += totals[node];
  const whole = document.querySelector("#frames").getBoundingClientRect().width;
  const wide = (shares) => shares.filter((share) => share > 0.0021).sort((a, b) => b - a);
  return {drawn: wide([...document.querySelectorAll(".frame")].map((frame) => frame.getBoundingClientRect().width / whole)),
          given: wide(totals.map((total) => total / totals[0])), pixel: 1 / whole};)js";

// What is off the screen, squeezed, or too faint by WCAG's measure.
constexpr char kFindUnreadable[] = R"js(
  const light = (color) => color.match(/[\d.]+/g).slice(0, 3).map((part) => (part / 255) ** 2.2)
    .reduce((sum, part, i) => sum + part * [0.2126, 0.7152, 0.0722][i], 0.05);
  const paperOf = (element) => {
    const color = getComputedStyle(element).backgroundColor;
    return color === "rgba(0, 0, 0, 0)" ? paperOf(element.parentElement) : color;
  };
  const faults = document.documentElement.scrollWidth > innerWidth ? ["it scrolls sideways"] : [];
  for (const element of document.querySelectorAll("h1, h2, p, li, td, summary, figcaption, button, svg text, .series")) {
    const box = element.getBoundingClientRect();
    if (box.width === 0) continue;
    const style = getComputedStyle(element);
    const [ink, paper] = [light(element.tagName === "text" ? style.fill : style.color), light(paperOf(element))];
    const least = element.matches(".series") ? 3 : 4.5;
    if (Math.max(ink / paper, paper / ink) < least) faults.push(`faint: ${element.outerHTML}`);
    if (box.left < 0 || box.right > innerWidth) faults.push(`off the screen: ${element.outerHTML}`);
    if (element.matches("summary") && box.width < 300) faults.push(`narrow: ${element.outerHTML}`);
  }
  return {faults, isDark: light(paperOf(document.body)) < 0.2};)js";

class PageTest : public ChangesTest {
 protected:
  void TearDown() override {
    EXPECT_THAT(browser_.ConsoleMessages(), IsEmpty());
  }

  // Returns the page's JSON, having checked that each form of it draws that.
  Json Open(const std::string& name, Words arguments) const {
    arguments.insert(arguments.begin(), {"report", "-o", page_});
    Command report = HeapsiftCommand(arguments);
    report.environment["TZ"] = "Asia/Tokyo";
    OutputOf(report);
    Json data;
    for (const int width : {390, 1280}) {
      for (const bool is_dark : {true, false}) {
        const std::string form =
            absl::StrCat(name, "-", width, is_dark ? "-dark" : "");
        SCOPED_TRACE(form);
        browser_.Emulate(width, is_dark);
        browser_.Open(page_);
        browser_.SaveScreenshot(form + ".png");
        data = Json::parse(
            browser_
                .Evaluate("return document.querySelector('#data').textContent")
                .get<std::string>());
        EXPECT_EQ(browser_.Evaluate(kFindUnreadable),
                  (Json{{"faults", Json::array()}, {"isDark", is_dark}}));
        ExpectCharts(data["timeline"]);
        const Json flame = browser_.Evaluate(kReadFlame);
        EXPECT_THAT(flame["drawn"].get<std::vector<double>>(),
                    testing::Pointwise(
                        testing::DoubleNear(flame["pixel"].is_null()
                                                ? 0
                                                : flame["pixel"].get<double>()),
                        flame["given"].get<std::vector<double>>()));
      }
    }
    EXPECT_THAT(browser_.Text("#date"),
                ContainsRegex("20[0-9-]+ [0-9:]+ JST .UTC.09:00"));
    return data;
  }

  void ExpectCharts(const Json& timeline) const {
    Json charts = timeline.is_null() ? Json::array() : timeline["growth"];
    if (!timeline.is_null()) charts.push_back(timeline["whole"]);
    const Json drawn = browser_.Evaluate(kReadCharts);
    ASSERT_EQ(drawn.size(), charts.size());
    for (size_t i = 0; i < charts.size(); ++i) ExpectChart(charts[i], drawn[i]);
  }

  static void ExpectChart(const Json& chart, const Json& drawn) {
    const double second = drawn["second"];
    const double byte = drawn["byte"];
    ASSERT_EQ(drawn["series"].size(), chart["series"].size());
    for (const Json& series : chart["series"]) {
      const Json& corners =
          drawn["series"].at(series["name"].get<std::string>());
      for (const Json& point : series["points"]) {
        const double bytes =
            std::max(point[1].get<double>(), drawn["floor"].get<double>());
        EXPECT_TRUE(std::ranges::any_of(
            corners,
            [&](const Json& corner) {
              return std::abs(corner[0].get<double>() -
                              point[0].get<double>()) <= second &&
                     std::abs(corner[1].get<double>() - bytes) <= byte;
            }))
            << series["name"] << " " << point;
      }
    }
    ASSERT_EQ(drawn["onset"].is_null(), chart["onset"].is_null());
    if (!chart["onset"].is_null()) {
      EXPECT_NEAR(drawn["onset"][0], chart["onset"], second);
    }
    ASSERT_EQ(drawn["limit"].is_null(), chart["limit"].is_null());
    if (!chart["limit"].is_null()) {
      EXPECT_NEAR(drawn["limit"][1], chart["limit"], byte);
    }
  }

  // In MiB.
  static double LevelAt(const Json& series, double time) {
    double bytes = 0;
    for (const Json& point : series["points"])
      bytes = point[0] <= time ? point[1].get<double>() : bytes;
    return bytes / kMebibyte;
  }

  const std::string page_ = directory_.Path("page.html");
  Browser browser_;
};

TEST_F(PageTest, AKilledServiceShowsItsLeakItsOnsetAndItsLimit) {
  const MemoryCgroup cgroup(256 << 20);
  const Command service = Sampled({changer_, "leak_beside_cache"}, "64K");
  Start(cgroup.limited() ? cgroup.Inside(service) : service, "10 s");
  Open("live", {pid_});
  EXPECT_THAT(browser_.Text("#holders"),
              ContainsRegex("held by audit[^\n]*\n[^\n]*from Audit"));
  process_->Signal(SIGKILL);
  process_->Wait();
  const Json timeline = Open("killed", {pid_})["timeline"];
  const Json why = Ask({"why", pid_});
  const auto audit =
      std::ranges::find(why["sites"], "growing",
                        [](const Json& site) { return site["verdict"]; });
  ASSERT_NE(audit, why["sites"].end());

  // The charts end at the figures of `why`, and say what its sentence says.
  EXPECT_THAT(browser_.Text("#growth"),
              ContainsRegex("^Audit .* had been growing"));
  const Json& growth = timeline["growth"].at(0);
  EXPECT_THAT(growth["title"], ContainsRegex("^Audit .* had been growing"));
  EXPECT_NEAR(growth["series"][0]["points"].back()[1], (*audit)["bytes"], 1024);
  EXPECT_NEAR(growth["onset"],
              why["age_seconds"].get<double>() -
                  (*audit)["growing_for_seconds"].get<double>(),
              0.2);
  const Json& whole = timeline["whole"];
  EXPECT_EQ(whole["series"][0]["points"].back()[1], why["last_seen"]["rss"]);
  EXPECT_NEAR(whole["series"][1]["points"].back()[1], why["malloc_requested"],
              1024);
  if (cgroup.limited()) {
    EXPECT_EQ(whole["limit"], 256 << 20);
  }
  EXPECT_EQ(browser_.Count("#timeline .rises[data-name^=Audit]"), 1);
  EXPECT_EQ(browser_.Count("#timeline .rises[data-name^=FillCache]"), 0);
  EXPECT_THAT(browser_.Text("#churn tbody tr"), HasSubstr("calls/s"));

  // First, since in some versions a scroll moves where Tab starts.
  browser_.Press(kTabKey);
  browser_.Press(kHomeKey);
  EXPECT_THAT(browser_.Text("#rising .legend"),
              ContainsRegex("At 0.0 s.*[^0-9]0 B"));
  browser_.Hover("#rising svg");
  const double moment =
      std::stod(browser_.Text("#rising .moment").substr(sizeof "At"));
  EXPECT_NEAR(moment, timeline["seconds"].get<double>() / 2,
              timeline["seconds"].get<double>() / 20);
  EXPECT_NEAR(std::stod(browser_.Text("#rising .legend b")),
              LevelAt(growth["series"][0], moment), 1.5);
}

TEST_F(PageTest, IdleTimeIsAStepAndNoSiteExceedsTheHeap) {
  for (const auto& [scene, level] : {std::pair("step", 140), {"spike", 60}}) {
    SCOPED_TRACE(scene);
    Start(Sampled({changer_, scene}, "512K"), "5 s");
    const Json timeline = Open(scene, {pid_})["timeline"];
    const Json& series = timeline["whole"]["series"];
    const double end = timeline["seconds"];
    for (int tenth = 0; tenth <= 10; ++tenth) {
      const double time = end - 0.4 * tenth;
      EXPECT_NEAR(LevelAt(series[0], time), level + 3, 3) << time;
      EXPECT_NEAR(LevelAt(series[1], time), level, 1) << time;
    }
    for (size_t site = 2; site < series.size(); ++site) {
      for (const Json& point : series[site]["points"])
        EXPECT_LE(LevelAt(series[site], point[0]),
                  LevelAt(series[1], point[0]));
    }
  }
}

TEST_F(PageTest, AServicesHeapHasWhatItsWorkersInheritedOnce) {
  Start(Sampled({changer_, "workers"}, "512K"), "6 s");
  const Json heap =
      Open("service", {pid_, "--tree"})["timeline"]["whole"]["series"][1];
  const double now = heap["points"].back()[1];
  EXPECT_NEAR(now / kMebibyte, 98 + 29, 25);
  for (const Json& point : heap["points"])
    EXPECT_LE(point[1], now + 2 * kMebibyte) << point;
}

TEST_F(PageTest, OneThreadsChartHasNoOtherThread) {
  Start(Sampled({changer_, "tenants"}, "64K"), "2 s");
  process_->Signal(SIGSTOP);
  const Json series =
      Open("label",
           {pid_, "--label", "thread=small"})["timeline"]["whole"]["series"];
  const double own =
      Ask({"top", pid_, "--label", "thread=small"})["malloc_requested"];
  EXPECT_NEAR(series[0]["points"].back()[1], own, 1024);
  for (const Json& one : series) {
    for (const Json& point : one["points"])
      EXPECT_LE(point[1], own + 1024) << one["name"];
  }
}

TEST_F(PageTest, AComparisonOpensWithTheSentenceOfDiff) {
  Start(Sampled(shop_, "128K"), "round 1");
  const std::string base = Dump("base");
  Await("round 6");
  const std::string next = Dump("next");
  const Json data = Open("comparison", {next, "--base", base});
  const Json diff = Ask({"diff", base, next});
  EXPECT_EQ(browser_.Text("main p"), diff["answer"].get<std::string>());
  EXPECT_EQ(browser_.Count("#changes tbody tr"), 1);
  EXPECT_THAT(browser_.Text("#changes tbody tr"),
              HasSubstr("handle (shop.py:11)"));
  EXPECT_THAT(browser_.Text("#sides"),
              ContainsRegex("Base: .* JST.*New: .* JST"));
  double grew = 0;
  for (const double own : data["flame"]["views"][0]["own"]) grew += own;
  EXPECT_NEAR(grew, diff["changes"][0]["bytes"], 16);
}

TEST_F(PageTest, TheFlameGraphHasLinesWorksByKeyboardAndSurvivesBack) {
  Start(Sampled(shop_, "128K"), "round 8");
  Open("python", {pid_});
  const auto detail = [&] { return browser_.Text("#detail"); };
  browser_.Type("#search", "shop.py:1");
  EXPECT_EQ(browser_.Text("#matched"), "No match.");
  browser_.Type("#search", "1");
  EXPECT_EQ(browser_.Text(".frame.match"), "handle (shop.py:11)");
  // Past the button that resets it.
  for (const char* key : {kTabKey, kTabKey, kDownKey, kDownKey})
    browser_.Press(key);
  const std::string first = detail();
  EXPECT_THAT(first, ContainsRegex("^handle .*/shop.py:1[01].: [0-9.]+ MiB"));
  browser_.Press(kRightKey);
  const std::string second = detail();
  EXPECT_NE(second, first);
  browser_.Press(kEnterKey);
  EXPECT_EQ(browser_.Count(".frame[title^=handle]"), 1);
  browser_.Press(kEscapeKey);
  EXPECT_EQ(browser_.Count(".frame[title^=handle]"), 2);

  browser_.Click("#view option:nth-child(4)");
  browser_.Type("#search", kEnterKey);
  const auto state = [&] {
    return std::pair(detail(),
                     browser_.Evaluate("return [view.value, search.value]"));
  };
  const auto before = state();
  EXPECT_THAT(before.first, HasSubstr("shop.py:11"));
  WriteFile(directory_.Path("other.html"), "<link rel=icon href=data:,>");
  browser_.Open(directory_.Path("other.html"));
  browser_.Back();
  EXPECT_EQ(state(), before);
  browser_.Evaluate("location.reload()");
  EXPECT_EQ(state(), before);
}

TEST_F(PageTest, AnEmptyHeapSaysWhatItLacks) {
  Open("empty", {ExitProfileOf(Sampled({changer_, "calls"}, "512K"))});
  EXPECT_THAT(browser_.Text("#sites"),
              HasSubstr("No site has a sampled block in use."));
  EXPECT_THAT(browser_.Text("#timeline"), HasSubstr("There is no chart"));
  EXPECT_THAT(browser_.Text("#churn tbody tr"),
              ContainsRegex("PassByValue.*100% temporary"));
}

}  // namespace
}  // namespace heapsift::test
