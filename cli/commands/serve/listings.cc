#include "cli/commands/serve/listings.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "cli/commands/serve/request.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kPage = R"(<!DOCTYPE html>
<meta charset="utf-8">
<title>heapsift</title>
<h1>Heap profiles</h1>
$0
<p>Give a profile's address to <code>pprof</code>. With <code>seconds=N</code>,
up to $1, heap and allocs show the change over that time. With
<code>debug=1</code> a profile is text.
<p><a href="/targets">/targets</a> lists the live processes for scrapers,
and <a href="/metrics">/metrics</a> is for Prometheus.
)";

constexpr const char* kProcessItem = R"(<li>$1, pid $0, $2:
<a href="/debug/pprof/heap?pid=$0">heap</a>
<a href="/debug/pprof/allocs?pid=$0">allocs</a>
<a href="/debug/pprof/peak?pid=$0">peak</a>
<a href="/debug/pprof/mappings?pid=$0">mappings</a>
<a href="/debug/pprof/heap?pid=$0&amp;debug=1">text</a>
)";

// The link leads to the reason.
constexpr const char* kItemWithoutLedger = R"(<li>$1, pid $0, $2:
<a href="/debug/pprof/heap?pid=$0&amp;debug=1">no ledger</a>
)";

std::string EscapeHtml(const std::string& text) {
  return absl::StrReplaceAll(PlainText(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

// As people write it, with a space after each comma and colon. The library adds
// spaces only when it also breaks lines, which it never does inside a string.
std::string OnOneLine(const Json& value) {
  return absl::StrReplaceAll(value.dump(/*indent=*/0),
                             {{",\n", ", "}, {"\n", ""}});
}

}  // namespace

std::string IndexPage(const std::vector<ListedProcess>& processes) {
  std::string items;
  for (const ListedProcess& process : processes) {
    absl::SubstituteAndAppend(
        &items, process.header ? kProcessItem : kItemWithoutLedger, process.pid,
        EscapeHtml(process.program),
        process.live ? "live" : "dead (" + EndedBy(process) + ")");
  }
  return absl::Substitute(kPage,
                          items.empty()
                              ? "<p>No profiled process is in sight."
                              : absl::StrCat("<ul>\n", items, "</ul>"),
                          kMaxSeconds);
}

std::string DiscoveryTargets(const std::vector<ListedProcess>& processes,
                             const std::string& address) {
  std::vector<std::string> targets;
  for (const ListedProcess& process : processes) {
    if (!process.live || !process.header) continue;
    const std::string pid = absl::StrCat(process.pid);
    // Scrapers turn __param_pid into ?pid=. Pyroscope groups by service_name.
    const Json labels = {
        {"__param_pid", pid}, {"pid", pid}, {"service_name", process.program}};
    targets.push_back(OnOneLine(
        {{"targets", Json::array({PlainText(address)})}, {"labels", labels}}));
  }
  return absl::StrCat("[", absl::StrJoin(targets, ",\n "), "]\n");
}

}  // namespace heapsift::cli
