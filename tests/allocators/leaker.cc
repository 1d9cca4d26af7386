// Leaks one block. With -DIMPORT=NAME it also imports that function.

#include "tests/harness/subject.h"

#ifdef IMPORT
extern "C" void IMPORT();
#endif

SITE void LeakBlock() { heapsift::subject::Leak(64 << 20); }

int main() {
#ifdef IMPORT
  heapsift::subject::Opaque(&IMPORT);
#endif
  LeakBlock();
}
