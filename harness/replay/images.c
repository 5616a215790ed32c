#include "replay/images.h"

struct image dso_image(const struct dso *dso)
{
    static const enum image_kind kinds[] = {
        [DSO_FILE] = IMAGE_FILE,       [DSO_ANONYMOUS] = IMAGE_NAMELESS,
        [DSO_JIT] = IMAGE_JIT,         [DSO_VDSO] = IMAGE_VDSO,
        [DSO_KERNEL] = IMAGE_KERNEL,   [DSO_MODULE] = IMAGE_MODULE,
        [DSO_KSYMBOL] = IMAGE_FUNCTION};
    return (struct image){
        .kind = kinds[dso->kind],
        .path = dso->path,
        .short_name = dso->short_name,
        .id = dso->build_id,
        .pid = dso->first_pid,
        .is_32_bit = dso_is_32_bit_vdso(dso),
        .kernel.release = "",
    };
}

static struct image describe(const void *replay, uint32_t number)
{
    struct image image = dso_image(replay_dso(replay, number));
    const struct kernel *kernel = replay_kernel(replay);
    const struct dso *vmlinux = kernel->image.dso;
    image.kernel = (struct recorded_kernel){vmlinux ? vmlinux->build_id : (struct build_id){0},
                                            replay_header(replay)->kernel_release,
                                            {kernel->reference_name, kernel->reference_address}};
    return image;
}

struct symbolizer replay_symbolizer(const struct replay *replay,
                                    const struct symbol_options *options)
{
    return (struct symbolizer){options, describe, .owner = replay};
}
