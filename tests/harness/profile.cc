#include "tests/harness/profile.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "tests/harness/files.h"

namespace heapsift::test {
namespace {

std::vector<std::string> Words(const std::string& text) {
  return absl::StrSplit(text, ' ', absl::SkipEmpty());
}

// Removes the text up to the first `separator`, and returns it.
std::string TakeFirst(std::string& text, std::string_view separator) {
  const size_t position = text.find(separator);
  std::string first = text.substr(0, position);
  text.erase(0, position == std::string::npos ? position
                                              : position + separator.size());
  return first;
}

// Removes the text after the last `separator`, and returns it.
std::string TakeLast(std::string& text, std::string_view separator) {
  const size_t position = text.rfind(separator);
  if (position == std::string::npos) return "";
  std::string last = text.substr(position + separator.size());
  text.erase(position);
  return last;
}

uint64_t Hex(const std::string& text) { return std::stoull(text, nullptr, 16); }

// Parses the output of `pprof -raw`.
class RawParser {
 public:
  Profile Parse(const std::string& text) {
    auto parse_line = &RawParser::ParseHeader;
    for (const std::string& line : Lines(text)) {
      if (line == "Samples:") {
        parse_line = &RawParser::ParseSample;
      } else if (line == "Locations") {
        parse_line = &RawParser::ParseLocation;
      } else if (line == "Mappings") {
        parse_line = &RawParser::ParseMapping;
      } else {
        (this->*parse_line)(line);
      }
    }
    for (size_t i = 0; i < stacks_.size(); ++i) {
      for (const int id : stacks_[i]) {
        for (const Frame& frame : locations_.at(id)) {
          profile_.samples[i].frames.push_back(frame);
        }
      }
    }
    return profile_;
  }

 private:
  void ParseHeader(std::string line) {
    const std::string key = TakeFirst(line, ": ");
    if (key == "Comment") profile_.comments.push_back(line);
    if (key == "PeriodType") profile_.period_type = line;
    if (key == "Period") profile_.period = std::stoll(line);
  }

  // The types, then for each sample "VALUES: LOCATIONS" and its label lines.
  void ParseSample(std::string line) {
    if (profile_.sample_types.empty()) {
      profile_.sample_types = Words(line);
    } else if (line.find(":[") != std::string::npos) {
      ParseLabels(line);
    } else {
      Values& values = profile_.samples.emplace_back().values;
      std::istringstream(TakeFirst(line, ":")) >> values.alloc_objects >>
          values.alloc_space >> values.inuse_objects >> values.inuse_space;
      std::vector<int>& stack = stacks_.emplace_back();
      for (const std::string& id : Words(line)) stack.push_back(std::stoi(id));
    }
  }

  // "KEY:[VALUE UNIT] KEY:[VALUE] ..."
  void ParseLabels(std::string line) {
    while (!line.empty()) {
      std::string key = TakeFirst(line, ":[");
      absl::StripAsciiWhitespace(&key);
      std::string value = TakeFirst(line, "] ");
      if (line.empty() && value.ends_with(']')) value.pop_back();
      const bool has_unit = value.ends_with(" bytes") || value.ends_with(" ");
      profile_.samples.back().labels[key] =
          has_unit ? TakeFirst(value, " ") : value;
    }
  }

  // "ID: 0xADDRESS M=MAPPING FUNCTION FILE:LINE s=START", where the functions
  // that it is inlined into follow on lines of their own.
  void ParseLocation(std::string line) {
    absl::StripLeadingAsciiWhitespace(&line);
    Frame frame;
    if (absl::ascii_isdigit(line[0])) {
      location_id_ = std::stoi(TakeFirst(line, ": "));
      frame.address = Hex(TakeFirst(line, " "));
      if (line.starts_with("M=")) {
        frame.mapping_id = std::stoi(TakeFirst(line, " ").substr(2));
      }
    } else {
      frame = locations_.at(location_id_).back();
    }
    if (!TakeLast(line, " s=").empty()) {
      std::string position = TakeLast(line, " ");
      frame.function = line;
      frame.file = TakeFirst(position, ":");
      // addr2line gives "?" for an unknown line.
      frame.line = std::atoi(position.c_str());
    }
    locations_[location_id_].push_back(frame);
  }

  // "ID: 0xSTART/0xLIMIT/0xOFFSET FILE BUILD_ID FLAGS"
  void ParseMapping(std::string line) {
    Mapping& mapping = profile_.mappings[std::stoi(TakeFirst(line, ": "))];
    mapping.start = Hex(TakeFirst(line, "/"));
    mapping.limit = Hex(TakeFirst(line, "/"));
    mapping.offset = Hex(TakeFirst(line, " "));
    mapping.flags = TakeLast(line, " ");
    mapping.build_id = TakeLast(line, " ");
    mapping.file = line;
  }

  Profile profile_;
  std::vector<std::vector<int>> stacks_;
  std::map<int, std::vector<Frame>> locations_;
  int location_id_ = 0;
};

Values Sum(const std::vector<Sample>& samples) {
  Values sum;
  for (const Sample& sample : samples) sum += sample.values;
  return sum;
}

}  // namespace

Values& Values::operator+=(const Values& other) {
  alloc_objects += other.alloc_objects;
  alloc_space += other.alloc_space;
  inuse_objects += other.inuse_objects;
  inuse_space += other.inuse_space;
  return *this;
}

std::ostream& operator<<(std::ostream& stream, const Values& values) {
  return stream << "{allocated " << values.alloc_objects << " objects, "
                << values.alloc_space << " bytes; in use "
                << values.inuse_objects << " objects, " << values.inuse_space
                << " bytes}";
}

std::vector<std::string> Sample::Functions() const {
  std::vector<std::string> functions;
  functions.reserve(frames.size());
  for (const Frame& frame : frames) functions.push_back(frame.function);
  return functions;
}

bool Sample::Has(const std::string& function) const {
  return std::any_of(frames.begin(), frames.end(), [&](const Frame& frame) {
    return frame.function == function;
  });
}

std::string Profile::Comment(const std::string& key) const {
  for (std::string comment : comments) {
    if (TakeFirst(comment, ": ") == key) return comment;
  }
  return "";
}

Values Profile::Total() const { return Sum(samples); }

std::vector<Sample> Profile::SamplesUnder(const std::string& function) const {
  std::vector<Sample> matches;
  for (const Sample& sample : samples) {
    if (sample.Has(function)) matches.push_back(sample);
  }
  return matches;
}

Values Profile::Under(const std::string& function) const {
  return Sum(SamplesUnder(function));
}

Values Profile::AtLeaf(const std::string& function) const {
  Values sum;
  for (const Sample& sample : samples) {
    if (!sample.frames.empty() && sample.frames[0].function == function) {
      sum += sample.values;
    }
  }
  return sum;
}

std::vector<std::string> FindProfiles(const std::string& directory,
                                      const std::string& reason, pid_t pid) {
  std::vector<std::string> paths;
  for (const std::string& path : ListDirectory(directory)) {
    if (!path.ends_with("." + reason + ".pb.gz")) continue;
    // PROGRAM.PID.START.SEQUENCE.REASON.pb.gz, where PROGRAM may have dots.
    constexpr size_t kFieldsFromPid = 6;
    const std::string name = std::filesystem::path(path).filename();
    const std::vector<std::string> fields = absl::StrSplit(name, '.');
    if (pid == 0 ||
        fields.at(fields.size() - kFieldsFromPid) == std::to_string(pid)) {
      paths.push_back(path);
    }
  }
  return paths;
}

Command Pprof(const std::vector<std::string>& arguments) {
  Command command = {.argv = arguments};
  command.argv.insert(command.argv.begin(), Runfile("tests/bin/pprof"));
  // pprof saves the profiles that it fetches, and its settings, under HOME.
  const char* home = std::getenv("TEST_TMPDIR");
  if (home != nullptr) command.environment["HOME"] = home;
  return command;
}

Profile ReadProfile(const std::string& source, std::vector<std::string> flags) {
  flags.insert(flags.begin(), "-raw");
  flags.push_back(source);
  return RawParser().Parse(OutputOf(Pprof(flags)));
}

}  // namespace heapsift::test
