// A library whose constructor runs before the profiler's, and installs the kind
// of handler for SIGSEGV and SIGBUS that FAULT_HANDLER names, if any.

#ifndef TESTS_UNWINDERS_FAULT_HANDLER_H_
#define TESTS_UNWINDERS_FAULT_HANDLER_H_

// The handler reports whether the fault was at this address.
extern "C" void ExpectFaultAt(void* address);

#endif  // TESTS_UNWINDERS_FAULT_HANDLER_H_
