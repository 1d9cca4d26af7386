// Makes the rates of the heap and its sites add up to the kernel's, where their
// errors allow it. The kernel's rate is exact, and theirs are from samples.
//
// The rate at the very end of a curve is far less sure than its rise over a
// long stretch. So one whose rise matches all that is unexplained of the
// kernel's is the cause of that, and has its present rate. Several estimates
// that match it together are adjusted by least squares. Where they do not
// match, all stay as they are, and the answer tells the difference.

#ifndef HEAPSIFT_CLI_ANALYSIS_RECONCILER_H_
#define HEAPSIFT_CLI_ANALYSIS_RECONCILER_H_

#include <span>

#include "cli/analysis/findings.h"
#include "cli/analysis/fit.h"

namespace heapsift::cli {

// What headers and rounding add to the bytes of blocks, and how far that may be
// off, at two deviations.
inline constexpr double kUsualOverhead = 1.08;
inline constexpr double kErrorOfOverhead = 0.16;

class Reconciler {
 public:
  // `kernel` is the trend of `curve`, and is growing.
  Reconciler(const Trend& kernel, const Curve& curve);

  void FitSites(const Capture& capture, std::span<Finding> findings) const;
  void FitHeap(const Curve& curve, std::span<const Finding> findings,
               Trend& heap) const;

 private:
  // If `curve` accounts for `rest` of the kernel's rate, this makes `trend` so.
  // Each of its bytes makes `cost` resident.
  bool Match(const Curve& curve, double cost, double rest, Trend& trend) const;
  double ErrorOfKernel() const;

  Trend kernel_;
  double seconds_;  // Over which rises are compared.
  Estimate rise_;   // As fitted.
  double gain_;     // From end to end.
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_RECONCILER_H_
