// Calls gperftools' profiling API through gperftools' own headers.

#include <gperftools/heap-profiler.h>
#include <gperftools/malloc_extension.h>

#include <cfenv>
#include <fstream>
#include <string>

#include "tests/harness/subject.h"

using heapsift::subject::Churn;
using heapsift::subject::Leak;
using heapsift::subject::Opaque;

SITE void* AllocateBefore() { return Opaque(std::malloc(4 << 20)); }

SITE void KeepDuring() {
  for (int i = 0; i < 100; ++i) Leak(50);
}

SITE void ChurnDuring() {
  for (int i = 0; i < 30; ++i) Churn(70);
}

SITE void KeepMany() {
  for (int i = 0; i < 40000; ++i) Leak(1000);
}

namespace {

std::string CurrentProfile() {
  char* text = GetHeapProfile();
  REQUIRE(text != nullptr);
  std::string copy = text;
  std::free(text);
  return copy;
}

void Session() {
  REQUIRE(AllocateBefore() != nullptr);
  void* freed_during = AllocateBefore();
  HeapProfilerStart("api");
  std::free(freed_during);
  KeepDuring();
  ChurnDuring();
  HeapProfilerDump("test");
  REQUIRE(access("api.0001.heap", F_OK) == 0);
  std::ofstream("returned") << CurrentProfile();
  HeapProfilerStop();
}

void States() {
  REQUIRE(!IsHeapProfilerRunning());
  REQUIRE(CurrentProfile().empty());
  HeapProfilerDump("before the start");
  HeapProfilerStop();
  HeapProfilerStart("first");
  REQUIRE(IsHeapProfilerRunning());
  HeapProfilerStart("ignored");
  KeepDuring();
  HeapProfilerDump("first");
  feclearexcept(FE_ALL_EXCEPT);
  HeapProfilerStop();
  REQUIRE(fetestexcept(FE_ALL_EXCEPT) == 0);
  REQUIRE(!IsHeapProfilerRunning());
  REQUIRE(CurrentProfile().empty());
  HeapProfilerDump("after the stop");
  HeapProfilerStart("second");
  ChurnDuring();
  HeapProfilerDump("second");
  HeapProfilerStop();
}

void NeverStop() {
  HeapProfilerStart("api");
  KeepDuring();
  ChurnDuring();
}

void StartedByVariable() {
  REQUIRE(IsHeapProfilerRunning());
  KeepDuring();
  ChurnDuring();
  HeapProfilerDump("test");
  HeapProfilerStop();
  REQUIRE(!IsHeapProfilerRunning());
}

void HeapSample() {
  KeepMany();
  for (int i = 0; i < 10; ++i) Churn(1 << 20);
  const std::string kept = "kept";
  std::string text = kept;
  MallocExtension::instance()->GetHeapSample(&text);
  REQUIRE(text.starts_with(kept));
  std::ofstream("returned") << text.substr(kept.size());
}

// Prints whether gperftools' own sampler has recorded anything.
void AskGperftoolsSampler() {
  KeepMany();
  int period = 0;
  void** traces = MallocExtension::instance()->ReadStackTraces(&period);
  std::printf("%d", traces != nullptr && traces[0] != nullptr);
  delete[] traces;
}

}  // namespace

int main(int argc, char** argv) {
  return heapsift::subject::RunScenario(
      argc, argv,
      {{"session", Session},
       {"states", States},
       {"never_stop", NeverStop},
       {"started_by_variable", StartedByVariable},
       {"heap_sample", HeapSample},
       {"ask_gperftools_sampler", AskGperftoolsSampler}});
}
