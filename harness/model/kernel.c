#include "model/kernel.h"

#include "base/text.h"

#define IMAGE_BYTES_MAX (128 * MIB)

static const struct mapbench_storage *const storage = &copied_storage;

void kernel_free(struct kernel *kernel)
{
    storage->clear(NULL, &kernel->extras);
}

static struct mapbench_mapping mapping_of(uint64_t start, uint64_t length, struct dso *dso)
{
    return (struct mapbench_mapping){start, add_saturating(start, length), .dso = dso,
                                     .uses_addresses = true};
}

static void add_extra(struct kernel *kernel, struct mapbench_mapping mapping)
{
    uint64_t unused[MAPBENCH_COUNTERS] = {0};
    if (mapping.end > mapping.start)
        storage->map(unused, &kernel->extras, &mapping);
}

void kernel_map(struct kernel *kernel, const struct mmap_event *mmap, struct dso *dso)
{
    if (dso->kind != DSO_KERNEL) {
        add_extra(kernel, mapping_of(mmap->start, mmap->length, dso));
        return;
    }
    bool everywhere = !mmap->start && !mmap->length;
    kernel->image = mapping_of(mmap->start, everywhere ? UINT64_MAX : mmap->length, dso);
    const char *bracket = strchr(mmap->path, ']');
    text_format(kernel->reference_name, sizeof kernel->reference_name, "%s",
                bracket ? bracket + 1 : "");
    kernel->reference_address = mmap->pgoff;
}

void kernel_ksymbol(struct kernel *kernel, const struct ksymbol_event *ksymbol, struct dsos *dsos)
{
    const struct mapbench_mapping *found = kernel_find(kernel, ksymbol->start);
    if (!ksymbol->removed && !found) {
        add_extra(kernel, mapping_of(ksymbol->start, ksymbol->length,
                                     dsos_for_ksymbol(dsos, ksymbol->name)));
    } else if (ksymbol->removed && found && ((const struct dso *)found->dso)->kind == DSO_KSYMBOL) {
        /* A storage has no unmap, because user space has none; a map without a DSO is a hole. */
        add_extra(kernel, mapping_of(found->start, found->end - found->start, NULL));
    }
}

const struct mapbench_mapping *kernel_find(const struct kernel *kernel, uint64_t address)
{
    const struct mapbench_mapping *extra = storage->next(NULL, &kernel->extras, address);
    if (extra && extra->start <= address && extra->dso)
        return extra;
    return address >= kernel->image.start && address < kernel->image.end ? &kernel->image : NULL;
}

const struct mapbench_mapping *kernel_find_past_text(const struct kernel *kernel, uint64_t address)
{
    return kernel->image.dso && address - kernel->image.start < IMAGE_BYTES_MAX ? &kernel->image
                                                                                : NULL;
}
