// Debian builds Abseil's demangler with exception tables, which name these two.
// Nothing in it throws, so hidden definitions spare us a C++ runtime.

extern "C" {

void __gxx_personality_v0() { __builtin_trap(); }
void _Unwind_Resume() { __builtin_trap(); }

}  // extern "C"
