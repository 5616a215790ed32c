#include "base/names.h"

#include "base/hash.h"

struct name {
    struct digest digest;
    uint32_t id;
};

struct names names_new(enum heap_kind kind)
{
    return (struct names){.ids = TABLE_OF(kind, struct name, id)};
}

void names_free(struct names *names)
{
    array_free(names->ids.kind, &names->text);
    table_free(&names->ids);
}

uint32_t names_add(struct names *names, const char *text)
{
    struct digest digest = digest_of(text);
    size_t known = names->ids.count;
    struct name *name = table_put(&names->ids, &digest);
    if (names->ids.count > known) {
        size_t size = strlen(text) + 1;
        if (names->text.count + size > UINT32_MAX)
            heap_checked(NULL);
        name->id = (uint32_t)names->text.count;
        memcpy(array_extend(names->ids.kind, &names->text, size), text, size);
    }
    return name->id;
}
