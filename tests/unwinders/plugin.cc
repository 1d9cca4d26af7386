// A plugin whose builds differ only in one local name and one frame's size.

#include "tests/harness/subject.h"

#ifndef PLUGIN_SITE
#define PLUGIN_SITE OlderSite
#define PLUGIN_FRAME_BYTES 256
#endif

SITE __attribute__((visibility("hidden"))) void PLUGIN_SITE(size_t size) {
  char frame[PLUGIN_FRAME_BYTES];
  heapsift::subject::Opaque(&frame[0]);
  heapsift::subject::Leak(size);
}

SITE void PluginEntry(size_t size) { PLUGIN_SITE(size); }
