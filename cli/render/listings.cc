#include "cli/render/listings.h"

#include <algorithm>
#include <functional>
#include <map>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "absl/time/time.h"
#include "base/system.h"
#include "cli/render/json.h"
#include "cli/text.h"
#include "profiler/format/header.h"

namespace heapsift::cli {
namespace {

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

std::string SizeOr(uint64_t bytes, const char* if_zero) {
  return bytes == 0 ? if_zero : FormatBytes(static_cast<double>(bytes));
}

uint64_t IntervalOf(const SamplingSettings& settings) {
  return settings.interval != 0 ? settings.coarser_interval() : 0;
}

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

constexpr size_t kMostKilledPrograms = 100;

std::string ServiceLabel(const std::string& program) {
  return absl::StrFormat(
      R"(service_name="%s")",
      absl::StrReplaceAll(program, {{"\\", "\\\\"}, {"\"", "\\\""}}));
}

std::string Head(const std::string& name, const char* help) {
  return absl::StrFormat("# HELP heapsift_%s %s\n# TYPE heapsift_%s %s\n", name,
                         help, name,
                         name.ends_with("_total") ? "counter" : "gauge");
}

std::string Series(const std::string& name, const std::string& labels,
                   double value) {
  return absl::StrFormat("heapsift_%s%s %.0f\n", name,
                         labels.empty() ? "" : "{" + labels + "}", value);
}

const char* StateOf(const ListedProcess& process) {
  return process.live ? "live" : process.is_copy ? "copy" : "dead";
}

// By program, so that a loop of crashes adds no series.
std::string FormatKilled(const std::vector<ListedProcess>& processes) {
  struct Kills {
    std::string labels;
    double count = 0;
    double last_seconds = 0;
    double last_heap = 0;
  };
  std::map<std::string, Kills> by_program;
  for (const ListedProcess& process : processes) {
    if (!process.was_killed()) continue;
    const LedgerHeader& header = *process.header;
    const double seconds =
        static_cast<double>(header.LastSeenNanos()) / kNanosPerSecond;
    Kills& kills = by_program[process.program];
    ++kills.count;
    if (seconds < kills.last_seconds) continue;
    kills = {ServiceLabel(process.program), kills.count, seconds,
             static_cast<double>(header.totals.live_bytes)};
  }
  std::vector<Kills> latest;
  for (const auto& [program, kills] : by_program) {
    if (!kills.labels.empty()) latest.push_back(kills);
  }
  std::ranges::stable_sort(latest, std::greater(), &Kills::last_seconds);
  latest.resize(std::min(latest.size(), kMostKilledPrograms));
  std::string text;
  const auto add = [&](const std::string& name, const char* help,
                       double Kills::*value) {
    text += Head(name, help);
    for (const Kills& kills : latest)
      text += Series(name, kills.labels, kills.*value);
  };
  add("killed_processes",
      "Processes that were killed or crashed, and whose ledgers remain.",
      &Kills::count);
  add("killed_last_seen_timestamp_seconds",
      "The last sample of the latest of them.", &Kills::last_seconds);
  add("killed_heap_bytes", "The heap that it left.", &Kills::last_heap);
  return text;
}

}  // namespace

std::string ProcessTable(const std::vector<ListedProcess>& processes) {
  int width = sizeof "PROGRAM" - 1;
  for (const ListedProcess& process : processes) {
    width = std::max(width, static_cast<int>(process.program.size()));
  }
  constexpr char kRow[] =
      "%7s  %-5s  %-*s  %10s  %10s  %10s  %10s  %-16s  %7s  %-13s  %s\n";
  std::string table = absl::StrFormat(kRow, "PID", "STATE", width, "PROGRAM",
                                      "HEAP", "PEAK", "RSS", "INTERVAL",
                                      "STARTED", "PPID", "ENDED BY", "LEDGER");
  for (const ListedProcess& process : processes) {
    const std::optional<LedgerHeader>& header = process.header;
    const std::string ended_by = EndedBy(process);
    absl::StrAppendFormat(
        &table, kRow, std::to_string(process.pid), StateOf(process), width,
        process.program,
        header ? SizeOr(header->totals.live_bytes, "0 B") : "-",
        header ? SizeOr(header->totals.peak_bytes, "0 B") : "-",
        SizeOr(process.resident_bytes, "-"),
        header ? SizeOr(IntervalOf(header->settings), "paused") : "-",
        absl::FormatTime("%Y-%m-%d %H:%M",
                         absl::FromUnixNanos(process.start_nanos),
                         absl::LocalTimeZone()),
        process.parent_pid != 0 ? std::to_string(process.parent_pid) : "-",
        ended_by.empty() ? "-" : ended_by,
        header ? PlainText(process.path) : "none");
  }
  const auto live = std::ranges::count(processes, true, &ListedProcess::live);
  if (live < 2) return table;
  uint64_t heap = 0;
  bool has_heap = false;
  uint64_t resident = 0;
  for (const ListedProcess& process : processes) {
    if (process.live) heap += process.totals().live_bytes;
    has_heap |= process.live && process.header.has_value();
    resident += process.resident_bytes;
  }
  absl::StrAppendFormat(
      &table,
      "%7s  %-5s  %-*s  %10s  %10s  %10s  (%d processes; `why --tree` counts "
      "what they share once)\n",
      "total", "live", width, "", SizeOr(heap, has_heap ? "0 B" : "-"), "",
      SizeOr(resident, "-"), live);
  return table;
}

std::string ProcessesAsJson(const std::vector<ListedProcess>& processes) {
  Json list = Json::array();
  for (const ListedProcess& process : processes) {
    const bool has_ledger = process.header.has_value();
    const LedgerHeader header = process.header.value_or(LedgerHeader());
    list.push_back(
        {{"pid", process.pid},
         {"parent_pid", If(process.parent_pid != 0, process.parent_pid)},
         {"program", process.program},
         {"live", process.live},
         {"ended_by", If(!process.live && !process.is_copy, EndedBy(process))},
         {"started", process.start_nanos / kNanosPerSecond},
         {"heap", If(has_ledger, header.totals.live_bytes)},
         {"peak", If(has_ledger, header.totals.peak_bytes)},
         {"rss", If(process.resident_bytes != 0, process.resident_bytes)},
         {"sample_bytes", If(has_ledger, header.settings.interval)},
         {"ledger", If(has_ledger, process.path)}});
  }
  return Print(list);
}

std::string IndexPage(const std::vector<ListedProcess>& processes,
                      uint64_t most_seconds) {
  std::string items;
  for (const ListedProcess& process : processes) {
    absl::SubstituteAndAppend(
        &items, process.header ? kProcessItem : kItemWithoutLedger, process.pid,
        EscapeHtml(process.program),
        process.live || process.is_copy ? StateOf(process)
                                        : "dead (" + EndedBy(process) + ")");
  }
  return absl::Substitute(kPage,
                          items.empty()
                              ? "<p>No profiled process is in sight."
                              : absl::StrCat("<ul>\n", items, "</ul>"),
                          most_seconds);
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

std::string FormatMetrics(const std::vector<WatchedProcess>& live,
                          const std::vector<ListedProcess>& all) {
  using Value = std::optional<double>;
  std::string text;
  const auto add = [&](const std::string& name, const char* help,
                       absl::FunctionRef<Value(const WatchedProcess&)> of) {
    text += Head(name, help);
    for (const WatchedProcess& watched : live) {
      const Value value = of(watched);
      if (!value) continue;
      text += Series(name,
                     absl::StrFormat(R"(pid="%d",%s)", watched.process.pid,
                                     ServiceLabel(watched.process.program)),
                     *value);
    }
  };
  add("heap_live_bytes", "Estimated bytes in use from malloc.",
      [](const WatchedProcess& one) {
        return Value(one.process.totals().live_bytes);
      });
  add("heap_peak_bytes", "The highest that those have been.",
      [](const WatchedProcess& one) {
        return Value(one.process.totals().peak_bytes);
      });
  add("heap_allocated_bytes_total", "Estimated bytes ever allocated.",
      [](const WatchedProcess& one) {
        return Value(one.process.totals().allocated_bytes);
      });
  add("resident_bytes", "Resident memory (RSS).",
      [](const WatchedProcess& one) {
        return one.process.resident_bytes != 0
                   ? Value(one.process.resident_bytes)
                   : Value();
      });
  add("growth_bytes_per_second",
      "How fast its memory grows, by RSS or else by its heap and sites.",
      [](const WatchedProcess& one) { return one.growth_per_second; });
  add("time_to_limit_seconds", "Until the memory limit, at that pace.",
      [](const WatchedProcess& one) { return one.seconds_to_limit; });
  return text + FormatKilled(all);
}

std::string FormatOmissions(size_t processes, size_t ledgers) {
  const auto gauge = [](const std::string& name, const char* help,
                        size_t value) {
    return Head(name, help) + Series(name, "", static_cast<double>(value));
  };
  return gauge("omitted_processes",
               "Live processes with the smallest heaps, past the limit on "
               "series.",
               processes) +
         gauge("unreadable_ledgers", "Ledgers that could not be read.",
               ledgers);
}

}  // namespace heapsift::cli
