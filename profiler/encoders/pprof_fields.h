// The field numbers of profile.proto, for its writer and its reader.

#ifndef HEAPSIFT_PROFILER_ENCODERS_PPROF_FIELDS_H_
#define HEAPSIFT_PROFILER_ENCODERS_PPROF_FIELDS_H_

namespace heapsift {

struct ProfileField {
  enum {
    kSampleType = 1,
    kSample,
    kMapping,
    kLocation,
    kFunction,
    kString,
    kDropFrames,
    kTimeNanos = 9,
    kDurationNanos,
    kPeriodType,
    kPeriod,
    kComment,
    kDefaultSampleType
  };
};
struct ValueTypeField {
  enum { kType = 1, kUnit };
};
struct SampleField {
  enum {
    kLocations = 1,
    kValues,
    kLabel,
    // The rest are ours alone. A fifth sample type would break scrapers, and a
    // label would keep pprof from merging samples. Other readers skip a field
    // that they do not know, and drop it from a copy.
    kLifetimes = 2000,  // The counts, packed, up to the last that is not 0.
    kVariancePerByte,   // Plus one.
  };
};
struct LabelField {
  enum { kKey = 1, kText, kNumber, kUnit };
};
struct MappingField {
  enum {
    kId = 1,
    kStart,
    kLimit,
    kOffset,
    kFile,
    kBuildId,
    kHasFunctions,
    kHasFiles,
    kHasLines,
    kHasInlineFrames
  };
};
struct LocationField {
  enum { kId = 1, kMapping, kAddress, kLine };
};
struct LineField {
  enum { kFunction = 1, kNumber };
};
struct FunctionField {
  enum {
    kId = 1,
    kName,
    kSystemName,
    kFile,
    kRuntime = 2000,  // Ours alone: the RuntimeId of a script's function.
  };
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_ENCODERS_PPROF_FIELDS_H_
