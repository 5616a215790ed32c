/* A replay's DSOs, as the symbolizer's images. */
#pragma once

#include "replay/replay.h"
#include "symbols/symbolizer.h"

/* Images are numbered as the DSOs are. It borrows both arguments. */
struct symbolizer replay_symbolizer(const struct replay *replay,
                                    const struct symbol_options *options);

static inline uint32_t image_of(const struct dso *dso)
{
    return dso ? dso->index : NO_IMAGE;
}

/* Without the kernel that it ran under. */
struct image dso_image(const struct dso *dso);
