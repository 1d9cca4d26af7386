#include "cli/commands/report/report.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cli/commands/report/assets.h"
#include "cli/commands/report/page_data.h"
#include "cli/exit_status.h"
#include "cli/profiles/profile_output.h"
#include "cli/service/progress.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<Reading> ReadTarget(const ReportOptions& options) {
  if (IsProfileFile(options.target))
    return ReadProfileFile(options.target, options);
  const absl::StatusOr<Service> service =
      Service::Open(options, /*needs_ledger=*/false);
  if (!service.ok()) return service.status();
  NameCache names(NamingFor(options));
  return service->ReadInFull(names);
}

std::string MakePage(const std::string& data) {
  const auto text = [](std::string_view view) {
    return absl::string_view(view.data(), view.size());
  };
  // With no <, no name can end the element that holds it.
  const std::string inert = absl::StrReplaceAll(data, {{"<", "\\u003c"}});
  return absl::StrReplaceAll(text(kPageHtml),
                             {{"@STYLE@", text(kPageStyle)},
                              {"@D3@", text(kD3)},
                              {"@DATA@", inert},
                              {"@SCRIPT@", text(kPageScript)}});
}

absl::Status CheckOutput(const std::string& output) {
  if (output.empty()) return BadValue("--output", "", "a path, or -");
  if (output.starts_with('~')) return UnexpandedTilde("--output", output);
  if (IsProfileFile(output))
    return BadValue("--output", output,
                    "the name of a web page, and not of a profile");
  return absl::OkStatus();
}

absl::Status Deliver(const std::string& page, const Reading& reading,
                     fs::path path) {
  if (path == "-") return PrintResult(page);
  if (std::error_code ignored;
      !path.has_filename() || fs::is_directory(path, ignored)) {
    path /= absl::StrCat(absl::StrReplaceAll(reading.program, {{"/", "_"}}),
                         ".", reading.pid, ".html");
  }
  const absl::Status status = WriteToPath(path, page);
  return status.ok() ? PrintResult(PlainText(path) + "\n") : status;
}

absl::Status WriteReport(const ReportOptions& options) {
  absl::StatusOr<Reading> base;
  if (options.base) {
    base = ReadProfileFile(*options.base, options);
    if (!base.ok()) return base.status();
  }
  const absl::StatusOr<Reading> reading = ReadTarget(options);
  ShowProgress("");
  if (!reading.ok()) return reading.status();
  const std::string data =
      PageData(*reading, options.base ? &*base : nullptr, AsArguments(options));
  return Deliver(MakePage(data), *reading, options.output.value_or(""));
}

}  // namespace

int Report(const ReportOptions& options) {
  if (const absl::Status status = CheckOutput(options.output.value_or("."));
      !status.ok())
    return Fail(status, kUsageError);
  const absl::Status status = WriteReport(options);
  return status.ok() ? 0 : Fail(status);
}

}  // namespace heapsift::cli
