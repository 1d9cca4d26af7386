// A library that old_timer loads again and again.

#include "tests/harness/subject.h"

SITE void PluginWork() { heapsift::subject::Churn(16 << 20); }
SITE void PluginLeak() { heapsift::subject::Leak(200 << 20); }
