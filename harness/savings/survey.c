#include "savings/survey.h"

enum {
    /* Enough to reach past wrappers; too few for recursion to make a shape of each block. */
    SHAPE_FRAMES = 12
};

struct survey survey_new(void)
{
    return (struct survey){.owners = owners_new(),
                           TABLE_OF(HEAP_ANALYSIS, struct group, shape),
                           TABLE_OF(HEAP_ANALYSIS, struct shape, fields),
                           TABLE_OF(HEAP_ANALYSIS, struct page_savings, processes)};
}

void survey_free(struct survey *survey)
{
    for (size_t i = 0; i < survey->shapes.count; i++)
        fields_free(&((struct shape *)table_at(&survey->shapes, i))->fields);
    owners_free(&survey->owners);
    table_free(&survey->groups);
    table_free(&survey->shapes);
    table_free(&survey->pages);
}

static uint32_t shape_of(struct survey *survey, const struct owner *owner)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < MIN(owner->depth, SHAPE_FRAMES); i++)
        hash = hash_mix(hash, owner->frames[i]);
    size_t known = survey->shapes.count;
    struct shape *shape = table_put(&survey->shapes, &hash);
    if (survey->shapes.count > known)
        *shape = (struct shape){hash, .first_tail = UINT64_MAX, NO_COUNT};
    return table_position(&survey->shapes, shape);
}

bool survey_group(struct survey *survey, uint32_t owner, uint64_t size, uint64_t usable_size,
                  uint32_t *position)
{
    size_t known = survey->groups.count;
    if (known == 1 << GROUP_BITS)
        return false;
    struct group *group =
        table_put(&survey->groups, &(struct group){size, owner, (uint32_t)(usable_size - size)});
    if (survey->groups.count > known)
        group->shape = shape_of(survey, survey->owners.list.items[owner]);
    *position = table_position(&survey->groups, group);
    return true;
}

struct page_savings *survey_pages(struct survey *survey, uint32_t owner)
{
    return table_put(&survey->pages, &owner);
}
