/* Built twice, with different names for its site. */

#include "tests/hosts/portable.h"

SITE void* PLUGIN_SITE(void) { return Allocate(1000); }

void* PluginEntry(void) { return PLUGIN_SITE(); }

static void* volatile kept;
SITE __attribute__((constructor)) void PluginConstructor(void) {
  kept = Allocate(500);
}
SITE __attribute__((destructor)) void PluginDestructor(void) { free(kept); }
