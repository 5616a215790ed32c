#include "savings/estimates.h"

enum {
    MANY_BLOCKS = 64, /* among fewer, a field may be constant by chance, and packing is no remedy */
    JUST_PAST_SHARE = 8, /* of its size, that a block could lose without a redesign */
};

void block_class_free(struct block_class *class)
{
    fields_free(&class->fields);
    block_type_free(&class->type);
    array_free(HEAP_ANALYSIS, &class->constants);
}

static double unwritten_share(struct write_sample sample)
{
    return sample.followed ? 1 - (double)sample.written / sample.followed : 1;
}

void block_class_add(struct block_class *class, const struct group *group,
                     const struct shape *shape)
{
    bool is_first = !class->blocks;
    class->least_size = is_first ? group->size : MIN(class->least_size, group->size);
    class->first_tail = is_first ? shape->first_tail : MIN(class->first_tail, shape->first_tail);
    class->most_size = MAX(class->most_size, group->size);
    class->blocks += group->blocks;
    class->all_bytes += group->blocks * group->size;
    class->repeats += group->repeats;
    class->indirect_repeats += group->indirect_repeats;
    write_sample_add(&class->earlier_copies, group->earlier_copies);
    write_sample_add(&class->earlier_tails, group->earlier_tails);
    write_sample_add(&class->later_copies, group->later_copies);
    write_sample_add(&class->later_tails, group->later_tails);
    class->tailed += group->tailed;
    class->tail_bytes += group->tail_bytes;
    if (group->size <= RECORD_BYTES_MAX)
        class->records += group->blocks - group->repeats - group->blanks;
    fields_merge(&class->fields, &shape->fields);
}

bool block_class_has_records(const struct block_class *class)
{
    return class->records >= MANY_BLOCKS;
}

static uint64_t constant_words_in(const struct fields *fields, struct range offsets)
{
    uint64_t bytes = 0;
    for (uint64_t i = offsets.start / WORD_BYTES;
         i < MIN(offsets.end / WORD_BYTES, fields->words.count); i++)
        bytes += fields->words.items[i].varying ? 0 : WORD_BYTES;
    return bytes;
}

/* An array that no block uses is one more constant field, and so are those before it. */
static bool ends_in_constant_field(const struct block_class *class)
{
    const struct block_type *type = &class->type;
    if (!type->fields.count || class->most_size != type->size)
        return false;
    const struct block_field *last = &type->fields.items[type->fields.count - 1];
    return fields_are_constant(&class->fields, last->offset, last->size);
}

/* Zeros at the end of a structure are fields. At the end of an array they are room to spare. */
static bool has_arrays(const struct block_class *class)
{
    if (!block_class_has_records(class))
        return true;
    if (class->type.name)
        return class->type.ends_in_array && !ends_in_constant_field(class);
    uint64_t before = constant_words_in(&class->fields, (struct range){0, class->first_tail});
    uint64_t after =
        constant_words_in(&class->fields, (struct range){class->first_tail, UINT64_MAX});
    return !before || class->tail_bytes > class->records * (after + WORD_BYTES);
}

static void add_constant(struct block_class *class, struct block_field field)
{
    struct block_field *last =
        class->constants.count ? &class->constants.items[class->constants.count - 1] : NULL;
    for (uint64_t at = field.offset; at < field.offset + field.size; at++)
        class->are_zero &=
            !((const uint8_t *)&class->fields.words.items[at / WORD_BYTES].value)[at % WORD_BYTES];
    class->constant_bytes += field.size;
    if (last && !last->name && !field.name && last->offset + last->size == field.offset)
        last->size += field.size;
    else
        *array_push(HEAP_ANALYSIS, &class->constants) = field;
}

/* Only whole words, since the upper half of any number or pointer tends to be constant. */
static void add_constant_words(struct block_class *class, uint64_t start, uint64_t end)
{
    for (uint64_t at = round_up(start, WORD_BYTES); at + WORD_BYTES <= end; at += WORD_BYTES)
        if (fields_are_constant(&class->fields, at, WORD_BYTES))
            add_constant(class, (struct block_field){NULL, at, WORD_BYTES});
}

static void find_constants(struct block_class *class, uint64_t end)
{
    uint64_t done = 0;
    class->are_zero = true;
    array_for_each(const struct block_field, field, &class->type.fields) {
        if (field->offset < done || field->offset > end || field->size > end - field->offset ||
            !fields_are_constant(&class->fields, field->offset, field->size))
            continue;
        add_constant_words(class, done, field->offset);
        add_constant(class, *field);
        done = field->offset + field->size;
    }
    add_constant_words(class, done, end);
}

void block_class_decide(struct block_class *class)
{
    uint64_t reach = class->fields.words.count * WORD_BYTES;
    class->trims = class->tailed && has_arrays(class);
    if (block_class_has_records(class))
        find_constants(class, class->trims ? MIN(reach, class->first_tail) : reach);
}

void block_class_estimate(const struct block_class *class, const struct group *group,
                          const struct heap_layout *layout, double bytes[SAVING_KINDS])
{
    /* What remains is padded to a word again. */
    uint64_t dropped = group->size <= RECORD_BYTES_MAX
                           ? MIN(class->constant_bytes / WORD_BYTES * WORD_BYTES, group->size)
                           : 0;
    double gain = (double)(layout->cost_of(group->size) - layout->cost_of(group->size - dropped));
    double trimmed = class->trims ? group->trimmed_weight : 0, whole = group->weight - trimmed;
    double overhead =
        (double)(class->trims ? group->trimmed_overhead_bytes : group->overhead_bytes) +
        whole * ((double)dropped - gain);
    bytes[SAVING_DUPLICATES] = (double)group->repeat_bytes *
                               unwritten_share(class->earlier_copies) *
                               unwritten_share(class->later_copies);
    bytes[SAVING_NEVER_WRITTEN] = class->trims ? (double)group->trimmed_bytes *
                                                     unwritten_share(class->earlier_tails) *
                                                     unwritten_share(class->later_tails)
                                               : 0;
    bytes[SAVING_CONSTANT_FIELDS] = whole * gain + trimmed * (double)dropped;
    bytes[SAVING_OVERHEAD] = class->blocks - class->repeats >= MANY_BLOCKS ? MAX(overhead, 0) : 0;
}

uint64_t block_class_fitting_size(const struct block_class *class, const struct heap_layout *layout)
{
    uint64_t size = class->most_size, least = size - size / JUST_PAST_SHARE;
    if (class->least_size != size || class->trims || class->constant_bytes >= WORD_BYTES ||
        layout->cost_of(least) == layout->cost_of(size))
        return 0;
    while (least + 1 < size) {
        uint64_t middle = least + (size - least) / 2;
        *(layout->cost_of(middle) < layout->cost_of(size) ? &least : &size) = middle;
    }
    return least;
}
