/*
 * Clears what an earlier block has left in a new one, so that from outside whatever is not zero is
 * the program's own writing. It writes only over what is not zero, and so brings in no page.
 */
#pragma once

#include "allocators/probe/state.h"

extern const struct wiper zero_wiper;
