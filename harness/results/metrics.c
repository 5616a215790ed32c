#include "results/metrics.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define AS_FORM(name, unit, reducer, is_noisy) {#name, UNIT_##unit, REDUCER_##reducer, is_noisy},

const struct metric_form metric_forms[METRIC_END] = {METRICS(AS_FORM)};

enum metric metric_named(const char *format, ...)
{
    char name[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    for (enum metric metric = 0; metric < METRIC_END; metric++)
        if (same_text(metric_forms[metric].name, name))
            return metric;
    abort();
}
