// Debian builds Abseil's demangler with exception tables, which name these two.
// Nothing in it throws, so hidden definitions spare us a C++ runtime.

extern "C" {

void __gxx_personality_v0() { __builtin_trap(); }
void _Unwind_Resume() { __builtin_trap(); }

}  // extern "C"

// Since 2024 its object file also holds DemangleString, which we never call.
// These are what that one names.
#define HEAPSIFT_NEVER_CALLED(name) \
  extern "C" void name() { __builtin_trap(); }

HEAPSIFT_NEVER_CALLED(__cxa_demangle)
HEAPSIFT_NEVER_CALLED(_ZSt20__throw_length_errorPKc)
HEAPSIFT_NEVER_CALLED(
    _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE10_M_disposeEv)
HEAPSIFT_NEVER_CALLED(
    _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_appendEPKcm)
