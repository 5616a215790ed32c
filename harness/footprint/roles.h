#pragma once

#include "footprint/meter.h"
#include "footprint/record.h"
#include "process/tree.h"

/* Makes the record's roles those of the members now, by their shares of the latest reading. */
void roles_list(const struct tree *tree, const struct meter *meter,
                struct footprint_record *record);
