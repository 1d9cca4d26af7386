// A plugin whose builds differ only in one name.

#include "tests/harness/subject.h"

#ifndef PLUGIN_SITE
#define PLUGIN_SITE OlderSite
#endif

SITE void PLUGIN_SITE(size_t size) { heapsift::subject::Leak(size); }

SITE void PluginEntry(size_t size) { PLUGIN_SITE(size); }
