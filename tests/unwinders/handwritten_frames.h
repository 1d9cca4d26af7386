// Frames that a compiler cannot be relied on to make.

#ifndef TESTS_UNWINDERS_HANDWRITTEN_FRAMES_H_
#define TESTS_UNWINDERS_HANDWRITTEN_FRAMES_H_

extern "C" {

// Each returns a block from malloc, and leads an unwinder to `bait`.
void* BaitInFrameRegister(void* bait);  // Its table is right.
void* BaitAsFrameAddress(void* bait);
void* BaitAsReturnAddress(void* bait);

// Each calls `callee` from a frame that only its table explains.
void FrameFromRbx(void (*callee)());
void FrameFromR12(void (*callee)());
void FrameFromMemory(void (*callee)());

// Saves rbx and r12, and calls `callee` with other values in them.
void ClobberRegisters(void (*callee)());

// Code to copy, as a JIT would emit it. It calls its first argument.
extern const char kJitCode[];
extern const char kJitCodeEnd[];
}

#endif  // TESTS_UNWINDERS_HANDWRITTEN_FRAMES_H_
