#pragma once

#include "base/text.h"

struct short_text installed_perf_version(void); /* such as "6.1.195", or "" */
