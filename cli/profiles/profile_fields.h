// Field numbers of profile.proto.

#ifndef HEAPSIFT_CLI_PROFILES_PROFILE_FIELDS_H_
#define HEAPSIFT_CLI_PROFILES_PROFILE_FIELDS_H_

namespace heapsift::cli {

enum ProfileField {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kStringTable = 6,
  kPeriod = 12,
  kComment = 13,
};
enum ValueTypeField { kTypeName = 1 };
enum SampleField { kLocationIds = 1, kValues = 2, kLabel = 3 };
enum LabelField { kKey = 1, kText = 2, kNumber = 3 };
enum MappingField {
  kMemoryStart = 2,
  kMemoryLimit = 3,
  kFileOffset = 4,
  kFileName = 5,
  kBuildId = 6
};
enum MappingFlag { kHasFunctions = 7, kHasInlineFrames = 10 };
enum LocationField { kMappingId = 2, kAddress = 3, kLine = 4 };
enum LineField { kFunctionId = 1, kLineNumber = 2 };
enum FunctionField { kName = 2, kSystemName = 3, kSourceFile = 4 };
inline constexpr int kId = 1;  // In mappings, locations and functions alike.

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_PROFILES_PROFILE_FIELDS_H_
