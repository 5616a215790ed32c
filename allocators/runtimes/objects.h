/*
 * Small objects in a runtime's own arenas, noted one by one in the shadow. They are no part of the
 * heap that the accounts count, which must be the same with and without a profile.
 */
#pragma once

#include "allocators/probe/state.h"

/* False if there is no room. `slack` is what its size was rounded up by. */
bool objects_note(const void *object, size_t size, uint32_t slack, uint32_t stack);

/* Call it before the runtime reuses the object's memory. Anything but an object is ignored. */
void objects_forget(const void *object);
