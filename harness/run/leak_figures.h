#pragma once

#include "results/result.h"
#include "run/command.h"

/* Adds one run of a server. `probed` is its execution with the probe, or NULL. */
void leak_figures_add(struct result *result, const struct watched *watched,
                      const struct command_outcome *probed);
