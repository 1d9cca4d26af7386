#include "benchmarks/configuration.h"

#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "benchmarks/dependency.h"

namespace heapsift {
namespace {

constexpr char kGperftools[] = "libtcmalloc.so.4";
constexpr char kJemalloc[] = "libjemalloc.so.2";

Configuration Preloading(const std::string& name, Role role,
                         const std::string& libraries,
                         test::Environment environment = {}) {
  environment["LD_PRELOAD"] = libraries;
  return {name, role, environment};
}

std::string OurLibrary(const std::string& name) {
  return Dependency("malloc_hooks/" + name);
}

}  // namespace

Configuration OwnAllocator() { return {"own allocator"}; }

Configuration Tcmalloc() {
  return Preloading("tcmalloc_minimal", Role::kUnprofiled,
                    "libtcmalloc_minimal.so.4");
}

Configuration Jemalloc() {
  return Preloading("jemalloc", Role::kUnprofiled, kJemalloc);
}

Configuration Forwarding(const Configuration& allocator) {
  Configuration configuration = allocator;
  configuration.name = "forwarding to " + allocator.name;
  std::string& libraries = configuration.environment["LD_PRELOAD"];
  libraries = Dependency("benchmarks/libforwarder.so") + " " + libraries;
  return configuration;
}

Configuration Shim() {
  return Preloading("heapsift shim", Role::kOurs, OurLibrary("libheapsift.so"));
}

Configuration Attached() { return {"attached", Role::kOurs, {}, {}, true}; }

Configuration Replacement() {
  return Preloading("heapsift replacement", Role::kOurs,
                    OurLibrary("libheapsift_tcmalloc.so"));
}

Configuration ShimOverJemalloc() {
  return Preloading("heapsift jemalloc shim", Role::kOurs,
                    OurLibrary("libheapsift.so") + ":" + kJemalloc);
}

Configuration GperftoolsSampling(const std::string& unwinder) {
  const bool complete = unwinder == "libgcc" || unwinder == "libunwind";
  return Preloading(
      "gperftools " + unwinder + (complete ? "" : " (loses callers)"),
      complete ? Role::kPeer : Role::kPeerThatLosesCallers, kGperftools,
      {{"TCMALLOC_SAMPLE_PARAMETER", "524288"},
       {"TCMALLOC_STACKTRACE_METHOD", unwinder}});
}

Configuration OtherGperftoolsSampling(const std::string& unwinder,
                                      const std::string& release,
                                      const std::string& library) {
  Configuration configuration = GperftoolsSampling(unwinder);
  configuration.name.insert(configuration.name.find(' '), " " + release);
  configuration.environment["LD_PRELOAD"] = library;
  return configuration;
}

Configuration JemallocSampling() {
  return Preloading("jemalloc prof:true", Role::kPeer, kJemalloc,
                    {{"MALLOC_CONF", "prof:true"}});
}

Configuration ReplacementHeapProfile() {
  Configuration configuration = Replacement();
  configuration.name = "heapsift HEAPPROFILE";
  configuration.environment["HEAPPROFILE"] = "profile";
  return configuration;
}

Configuration GperftoolsHeapProfile() {
  return Preloading("gperftools HEAPPROFILE", Role::kPeer, kGperftools,
                    {{"HEAPPROFILE", "profile"}});
}

Configuration Heaptrack() {
  // Its fastest mode, which leaves symbols for later.
  return {"heaptrack --raw", Role::kPeer, {}, {"heaptrack", "--raw"}};
}

Configuration AtDefaults(Configuration configuration) {
  configuration.is_at_defaults = true;
  return configuration;
}

Configuration WithVariables(Configuration configuration,
                            const test::Environment& variables) {
  for (const auto& [name, value] : variables) {
    absl::StrAppend(&configuration.name, " ", name, "=", value);
    configuration.environment[name] = value;
  }
  return configuration;
}

Configuration FromOtherBuild(Configuration configuration,
                             const std::string& directory) {
  std::string& library = configuration.environment["LD_PRELOAD"];
  library = std::filesystem::absolute(directory) /
            std::filesystem::path(library).filename();
  configuration.name += ", other build";
  return configuration;
}

Comparison GperftoolsWithCompleteStacks(const std::string& library) {
  if (library.empty()) return {GperftoolsSampling("libgcc"), Tcmalloc()};
  return {OtherGperftoolsSampling("libgcc", "2.18", library),
          Preloading("tcmalloc 2.18", Role::kUnprofiled, library)};
}

std::vector<Comparison> OurComparisons(const test::Environment& variables) {
  std::vector<Comparison> comparisons = {{Shim(), OwnAllocator()},
                                         {Replacement(), Tcmalloc()},
                                         {ShimOverJemalloc(), Jemalloc()}};
  if (variables.empty()) return comparisons;
  for (auto& [subject, baseline] : comparisons) {
    baseline = subject;
    subject = WithVariables(subject, variables);
  }
  return comparisons;
}

std::vector<Comparison> ControlAndOurComparisons(
    const test::Environment& variables) {
  std::vector<Comparison> comparisons = OurComparisons(variables);
  comparisons.insert(comparisons.begin(),
                     Comparison{{"control"}, OwnAllocator()});
  return comparisons;
}

std::vector<Configuration> ConfigurationsOf(
    const std::vector<Comparison>& comparisons) {
  std::vector<Configuration> configurations;
  std::set<std::string> seen;
  for (const auto& [subject, baseline] : comparisons) {
    if (seen.insert(subject.name).second) configurations.push_back(subject);
    if (seen.insert(baseline.name).second) configurations.push_back(baseline);
  }
  return configurations;
}

}  // namespace heapsift
