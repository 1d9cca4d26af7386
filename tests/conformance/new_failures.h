#ifndef TESTS_CONFORMANCE_NEW_FAILURES_H_
#define TESTS_CONFORMANCE_NEW_FAILURES_H_

// Checks the new-handler and bad_alloc with every form of new, and ends the
// process on a fault. It has C linkage so that a C host can call it in a
// plugin.
extern "C" void CheckNewFailures();

#endif  // TESTS_CONFORMANCE_NEW_FAILURES_H_
