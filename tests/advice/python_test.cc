// Follows the advice on Python programs, and on the libraries that they load.

#include <cstdlib>

#include "tests/advice/patient.h"
#include "tests/harness/allocators.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

TEST(PythonTest, ArenasAreNotBlamedForWhatALibraryFreed) {
  for (const char* scene : {"tree", "contexts"}) {
    SCOPED_TRACE(scene);
    const Patient patient(PythonScene({scene}));
    const Why why = patient.Ask();
    EXPECT_THAT(why.FactIds(), Not(Contains("python_arenas_stay")));
    ExpectKept(Promise(why, "trim"), patient.Remedy());
  }
}

TEST(PythonTest, ArenasAreNotBlamedForLargeObjects) {
  const Patient patient(PythonScene(
      {"buffers"}, RecordEverything(Preload(ShimPath(), kTcmalloc))));
  const Why why = patient.Ask();
  EXPECT_THAT(why.FactIds(), Not(Contains("python_arenas_stay")));
  ExpectKept(Promise(why, "tcmalloc_release"), patient.Remedy());
}

TEST(PythonTest, SmallerBatchesLeaveFewerArenas) {
  for (const Environment& environment :
       {Environment(), Preload(ShimPath(), kTcmalloc)}) {
    const Patient patient(PythonScene({"records"}, environment));
    const Patient mended(PythonScene({"records", "100"}, environment));
    ExpectKept(Promise(patient.Ask(), "python_arenas_stay"),
               patient.Rss() - mended.Rss());
  }
}

TEST(PythonTest, ArenasCanBeLookedInto) {
  const Command command =
      PythonScene({"records"}, {{"HEAPSIFT_PYTHON", "frames"}});
  const Why why = Patient(command).Ask();
  EXPECT_GT(why.Part("mappings"), kWasted / 2);
  EXPECT_LT(Patient(Following(why, "python_mappings", command))
                .Ask()
                .Part("mappings"),
            kMebibyte);
}

Why AskAboutLibrary(const std::string& library, const std::string& function,
                    const std::string& mebibytes) {
  return Patient(PythonScene({"library", Runfile("tests/advice/" + library),
                              function, mebibytes}))
      .Ask();
}

TEST(LibraryTest, AnAllocatorIsKnownByItsCallsOrByItsReserve) {
  EXPECT_THAT(Sentence(AskAboutLibrary("libpool.so", "NewColumn", "4"),
                       "library_allocator"),
              HasSubstr("libpool.so"));
  EXPECT_THAT(AskAboutLibrary("libstripped.so", "NewColumn", "1024").FactIds(),
              Contains("library_allocator"));
}

TEST(LibraryTest, AFunctionThatOnlyMapsIsNoAllocator) {
  EXPECT_THAT(AskAboutLibrary("libpool.so", "NewBuffer", "16").FactIds(),
              Not(Contains("library_allocator")));
}

TEST(LibraryTest, ArrowsSystemPoolShowsWhoHoldsTheColumns) {
  const char* python = std::getenv("PYTHON_WITH_ARROW");
  if (python == nullptr) GTEST_SKIP() << "run scripts/matrix pyarrow";
  Command command = PythonScene({"columns"});
  command.argv[0] = python;
  const Why why = Patient(command).Ask();
  EXPECT_THAT(Sentence(why, "library_allocator"), HasSubstr("libarrow"));
  EXPECT_THAT(why.FactIds(), Not(Contains("unmap")));
  const Why inside =
      Patient(Following(why, "arrow_system_pool", command)).Ask();
  EXPECT_NEAR(inside.Under("remember_columns"), 200e6, 10e6);
}

}  // namespace
}  // namespace heapsift::test
