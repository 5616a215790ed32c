#include "symbols/block_types.h"

#include <dwarf.h>

enum {
    FIELD_DEPTH = 4, /* of structures within structures */
    SCOPE_DEPTH = 32,
    FIELDS_MAX = 4096
};

struct search {
    uint64_t address, size;
    Dwarf_Die found;
    const char *name; /* of what was found, or NULL */
    bool is_ambiguous;
};

void block_type_free(struct block_type *type)
{
    array_free(HEAP_ANALYSIS, &type->fields);
    words_free(&type->texts);
    *type = (struct block_type){0};
}

static bool declared_type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type);
}

/* Without typedefs and qualifiers. */
static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    return declared_type_of(die, type) && dwarf_peel_type(type, type) == 0;
}

static uint64_t size_of(Dwarf_Die *type)
{
    Dwarf_Word size;
    return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

static bool is_structure(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_structure_type || dwarf_tag(type) == DW_TAG_class_type;
}

static bool is_stored(Dwarf_Die *member)
{
    return dwarf_tag(member) == DW_TAG_inheritance ||
           (dwarf_tag(member) == DW_TAG_member && !dwarf_hasattr(member, DW_AT_declaration));
}

static bool last_array_of(Dwarf_Die *structure, Dwarf_Die *array)
{
    Dwarf_Die member;
    bool is_array = false;
    for (int end = dwarf_child(structure, &member); !end; end = dwarf_siblingof(&member, &member))
        if (is_stored(&member))
            is_array = type_of(&member, array) && dwarf_tag(array) == DW_TAG_array_type;
    return is_array;
}

static bool fits(Dwarf_Die *structure, uint64_t block_size)
{
    Dwarf_Die array;
    uint64_t size = size_of(structure);
    return size == block_size ||
           (size && size < block_size && last_array_of(structure, &array) && !size_of(&array));
}

/* `die` is a variable or a function. */
static void consider(struct search *search, Dwarf_Die *die)
{
    Dwarf_Die pointer, declared, target;
    if (!type_of(die, &pointer) || dwarf_tag(&pointer) != DW_TAG_pointer_type ||
        !declared_type_of(&pointer, &declared) || dwarf_peel_type(&declared, &target) != 0 ||
        !is_structure(&target) || !fits(&target, search->size))
        return;
    const char *name = dwarf_diename(&target) ? dwarf_diename(&target) : dwarf_diename(&declared);
    search->is_ambiguous |= search->name && search->found.addr != target.addr;
    search->found = target;
    search->name = name ? name : "(unnamed)";
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than SCOPE_DEPTH
static void consider_variables(struct search *search, Dwarf_Die *scope, unsigned depth)
{
    Dwarf_Die die;
    for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_variable)
            consider(search, &die);
        else if (dwarf_tag(&die) == DW_TAG_lexical_block && depth < SCOPE_DEPTH &&
                 dwarf_haspc(&die, search->address) > 0)
            consider_variables(search, &die, depth + 1);
    }
}

/* One without a name goes by its largest member that has one. */
static const char *union_name(Dwarf_Die *type)
{
    Dwarf_Die member, member_type;
    const char *name = NULL;
    uint64_t largest = 0;
    for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
        if (dwarf_diename(&member) && type_of(&member, &member_type) &&
            size_of(&member_type) > largest) {
            name = dwarf_diename(&member);
            largest = size_of(&member_type);
        }
    }
    return name;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than FIELD_DEPTH
static void add_fields(struct block_type *type, Dwarf_Die *structure, struct block_field outer,
                       unsigned depth)
{
    Dwarf_Die member, member_type;
    for (int end = dwarf_child(structure, &member); !end && type->fields.count < FIELDS_MAX;
         end = dwarf_siblingof(&member, &member)) {
        Dwarf_Attribute attribute;
        Dwarf_Word offset;
        if (!is_stored(&member) || dwarf_hasattr(&member, DW_AT_bit_size) ||
            !type_of(&member, &member_type) ||
            dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute), &offset))
            continue;
        struct block_field field = {outer.name, outer.offset + offset, size_of(&member_type)};
        const char *name = dwarf_diename(&member);
        if (!name && dwarf_tag(&member_type) == DW_TAG_union_type)
            name = union_name(&member_type);
        if (name)
            field.name =
                words_format(&type->texts, "%s%s%s", outer.name, *outer.name ? "." : "", name);
        if (name && field.size)
            *array_push(HEAP_ANALYSIS, &type->fields) = field;
        if (is_structure(&member_type) && depth < FIELD_DEPTH)
            add_fields(type, &member_type, field, depth + 1);
    }
}

bool block_type_find(struct block_type *type, struct source_lines *lines, uint64_t address,
                     uint64_t size)
{
    Dwarf_Die functions[INLINE_DEPTH_MAX], array;
    struct search search = {address, size};
    for (size_t i = source_lines_functions(lines, address, functions); i-- && !search.name;) {
        consider(&search, &functions[i]);
        if (!search.name)
            consider_variables(&search, &functions[i], 0);
    }
    if (!search.name || search.is_ambiguous)
        return false;
    type->name = words_add(&type->texts, search.name);
    type->size = size_of(&search.found);
    type->ends_in_array = last_array_of(&search.found, &array);
    add_fields(type, &search.found, (struct block_field){""}, 0);
    return true;
}
