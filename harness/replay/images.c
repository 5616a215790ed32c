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
