// Interrupts the calling thread after each instruction that it runs in the
// profiler, with the processor's trap flag.

#ifndef TESTS_INTERRUPTIONS_SINGLE_STEP_H_
#define TESTS_INTERRUPTIONS_SINGLE_STEP_H_

namespace heapsift::subject {

struct Step {
  unsigned char* instruction;
  // Whether no call has been at this instruction before.
  bool is_first_visit;
  // False where the profiler blocks signals, so that no real handler could run.
  bool takes_signals;
};

// `on_step` runs in a signal handler, and returns whether to go on stepping.
void RunStepped(void (*operation)(), bool (*on_step)(const Step&));

// Runs at full speed, with a breakpoint at `instruction` for its first visit.
// RunStepped must have been called before.
void RunUntil(unsigned char* instruction, void (*operation)(),
              bool (*on_step)(const Step&));

}  // namespace heapsift::subject

#endif  // TESTS_INTERRUPTIONS_SINGLE_STEP_H_
