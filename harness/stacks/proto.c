#include "stacks/proto.h"

#include "base/output.h"
#include "profile.pb.h"

#include <errno.h>
#include <pb_encode.h>
#include <unistd.h>
#include <zlib.h>

struct pair {
    uint32_t first, second;
};

struct writer {
    const struct call_tree *tree;
    pb_ostream_t stream; /* it takes the fields of the profile one at a time */
    /* Of pairs. An item's id is its position plus 1; a string's is its position. */
    struct table strings, mappings, functions, locations;
    ARRAY(uint32_t) node_locations;
    ARRAY(uint64_t) sample_locations;
    ARRAY(pprof_Line) lines;
    bool has_failed;
};

static bool write_bytes(pb_ostream_t *stream, const pb_byte_t *bytes, size_t count)
{
    return !count || gzfwrite(bytes, count, 1, stream->state) == 1;
}

static void put_text(struct writer *writer, const char *text)
{
    writer->has_failed |=
        !pb_encode_tag(&writer->stream, PB_WT_STRING, pprof_Profile_string_table_tag) ||
        !pb_encode_string(&writer->stream, (const pb_byte_t *)text, strlen(text));
}

static void put_message(struct writer *writer, uint32_t tag, const pb_msgdesc_t *fields,
                        const void *message)
{
    writer->has_failed |= !pb_encode_tag(&writer->stream, PB_WT_STRING, tag) ||
                          !pb_encode_submessage(&writer->stream, fields, message);
}

/* Returns whether the pair is new, and so has yet to be written. */
static bool intern(struct table *table, uint32_t first, uint32_t second, uint32_t *id)
{
    size_t known = table->count;
    *id = table_position(table, table_put(table, &(struct pair){first, second})) + 1;
    return table->count > known;
}

static uint32_t string_id(struct writer *writer, uint32_t name)
{
    uint32_t id;
    const char *text = names_text(&writer->tree->names, name);
    if (intern(&writer->strings, name, 0, &id))
        put_text(writer, text);
    return id - 1;
}

/* For a text that is not among the tree's names. */
static uint32_t new_string_id(struct writer *writer, const char *text)
{
    uint32_t id;
    intern(&writer->strings, 0, (uint32_t)writer->strings.count, &id);
    put_text(writer, text);
    return id - 1;
}

static uint32_t mapping_id(struct writer *writer, uint32_t module)
{
    uint32_t id;
    /* The flags keep pprof from going to look for the binary. */
    if (intern(&writer->mappings, module, 0, &id))
        put_message(writer, pprof_Profile_mapping_tag, pprof_Mapping_fields,
                    &(pprof_Mapping){id, string_id(writer, module), true, true, true, true});
    return id;
}

static uint32_t function_id(struct writer *writer, const struct frame *frame)
{
    uint32_t id;
    if (intern(&writer->functions, frame->function, frame->file, &id)) {
        pprof_Function function = {id, .name = string_id(writer, frame->function)};
        function.filename = string_id(writer, frame->file);
        put_message(writer, pprof_Profile_function_tag, pprof_Function_fields, &function);
    }
    return id;
}

/* The node that this one is inlined into, or NO_NODE. */
static uint32_t inliner_of(const struct call_tree *tree, uint32_t node)
{
    return call_tree_frame(tree, node)->kind == FRAME_INLINED ? call_tree_node(tree, node)->parent
                                                              : NO_NODE;
}

/* To pprof a location is a frame together with those that it is inlined into. */
static uint32_t location_id(struct writer *writer, uint32_t node)
{
    const struct call_tree *tree = writer->tree;
    uint32_t id, inliner = inliner_of(tree, node);
    if (!intern(&writer->locations, call_tree_node(tree, node)->frame,
                inliner == NO_NODE ? 0 : writer->node_locations.items[inliner], &id))
        return id;
    uint32_t mapping = mapping_id(writer, call_tree_frame(tree, node)->module);
    for (writer->lines.count = 0; node != NO_NODE; node = inliner_of(tree, node)) {
        const struct frame *frame = call_tree_frame(tree, node);
        *array_push(HEAP_ANALYSIS, &writer->lines) =
            (pprof_Line){function_id(writer, frame), frame->file ? frame->line : 0};
    }
    put_message(
        writer, pprof_Profile_location_tag, pprof_Location_fields,
        &(pprof_Location){id, mapping, (pb_size_t)writer->lines.count, writer->lines.items});
    return id;
}

static void put_sample(struct writer *writer, uint32_t leaf)
{
    const struct call_tree *tree = writer->tree;
    uint64_t *amounts = call_tree_amounts(tree, leaf), any = 0;
    for (size_t type = 0; type < tree->type_count; type++)
        any |= amounts[type];
    if (!any)
        return;
    writer->sample_locations.count = 0;
    for (uint32_t node = leaf; node != NO_NODE; node = call_tree_node(tree, node)->parent) {
        *array_push(HEAP_ANALYSIS, &writer->sample_locations) = writer->node_locations.items[node];
        while (inliner_of(tree, node) != NO_NODE)
            node = inliner_of(tree, node);
    }
    put_message(writer, pprof_Profile_sample_tag, pprof_Sample_fields,
                &(pprof_Sample){(pb_size_t)MIN(writer->sample_locations.count, PB_SIZE_MAX),
                                writer->sample_locations.items, (pb_size_t)tree->type_count,
                                (int64_t *)amounts});
}

static void put_types(struct writer *writer)
{
    const struct call_tree *tree = writer->tree;
    string_id(writer, 0); /* the first string must be empty */
    for (size_t i = 0; i < tree->type_count; i++) {
        uint32_t name = new_string_id(writer, tree->types[i].name);
        put_message(writer, pprof_Profile_sample_type_tag, pprof_ValueType_fields,
                    &(pprof_ValueType){name, new_string_id(writer, tree->types[i].unit)});
        if (i == tree->main_type)
            writer->has_failed |= !pb_encode(&writer->stream, pprof_Profile_fields,
                                             &(pprof_Profile){.default_sample_type = name});
    }
}

static bool write_profile(const struct call_tree *tree, gzFile file)
{
    struct table pairs = {
        .kind = HEAP_ANALYSIS, .key_size = sizeof(struct pair), .item_size = sizeof(struct pair)};
    struct writer writer = {tree,
                            {write_bytes, file, SIZE_MAX},
                            .strings = pairs,
                            .mappings = pairs,
                            .functions = pairs,
                            .locations = pairs};
    put_types(&writer);
    if (tree->program) /* pprof takes the first mapping for it */
        mapping_id(&writer, tree->program);
    for (uint32_t node = 0; !writer.has_failed && node < tree->nodes.count; node++) {
        uint32_t location = location_id(&writer, node);
        *array_push(HEAP_ANALYSIS, &writer.node_locations) = location;
        put_sample(&writer, node);
    }
    table_free(&writer.strings);
    table_free(&writer.mappings);
    table_free(&writer.functions);
    table_free(&writer.locations);
    array_free(HEAP_ANALYSIS, &writer.node_locations);
    array_free(HEAP_ANALYSIS, &writer.sample_locations);
    array_free(HEAP_ANALYSIS, &writer.lines);
    return !writer.has_failed;
}

bool proto_save(const struct call_tree *tree, const char *path, struct error *error)
{
    struct output output;
    if (!output_open(&output, path, error))
        return false;
    gzFile file = gzdopen(dup(output.sink.fd), "wb1");
    bool written = file && write_profile(tree, file);
    if (gzclose(file) == Z_OK && written)
        return output_commit(&output, error);
    error_set(error, ERROR_INPUT, "cannot write %s: %s", path, strerror(errno));
    output_abandon(&output);
    return false;
}

/* Ours start with two entries of the string table, of which the first is empty. */
static bool is_own_profile(const char *path)
{
    const unsigned char entry = pprof_Profile_string_table_tag << 3 | PB_WT_STRING;
    unsigned char head[3];
    gzFile file = gzopen(path, "rbe");
    bool is_own = file && gzread(file, head, sizeof head) == sizeof head && !gzdirect(file) &&
                  head[0] == entry && head[1] == 0 && head[2] == entry;
    gzclose(file);
    return is_own;
}

const struct output_kind pprof_profile = {"a profile that mapbench wrote", is_own_profile};
