/* The model's DSOs, as the symbolizer's images. */
#pragma once

#include "model/dsos.h"
#include "symbols/symbolizer.h"

static inline uint32_t image_of(const struct dso *dso)
{
    return dso ? dso->index : NO_IMAGE;
}

/* Without the kernel that it ran under. */
struct image dso_image(const struct dso *dso);
