#pragma once

#include "results/result.h"
#include "watch/watch.h"

/* Adds one execution's footprint. Its parts, roles and timeline are those of the median run. */
void footprint_figures_add(struct result *result, const struct watched *watched);
