#include "stacks/proto.h"

#include "base/output.h"

#include <errno.h>
#include <pb_encode.h>
#include <unistd.h>
#include <zlib.h>

/* Field numbers, by message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,
    ID = 1,
    TYPE_NAME = 1,
    TYPE_UNIT,
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINE_FRAMES = 10,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
};

struct message {
    ARRAY(pb_byte_t) bytes;
};

struct pair {
    uint32_t first, second;
};

struct writer {
    const struct call_tree *tree;
    struct message profile;
    /* Of pairs. An item's id is its position plus 1; a string's is its position. */
    struct table strings, mappings, functions, locations;
    ARRAY(uint32_t) node_locations;
};

static bool append(pb_ostream_t *stream, const pb_byte_t *bytes, size_t count)
{
    struct message *message = stream->state;
    if (count)
        memcpy(array_extend(HEAP_ANALYSIS, &message->bytes, count), bytes, count);
    return true;
}

static pb_ostream_t start_field(struct message *message, uint32_t field, pb_wire_type_t type)
{
    pb_ostream_t stream = {.callback = append, .state = message, .max_size = SIZE_MAX};
    pb_encode_tag(&stream, type, field);
    return stream;
}

static void put_number(struct message *message, uint32_t field, uint64_t value)
{
    pb_ostream_t stream = start_field(message, field, PB_WT_VARINT);
    pb_encode_varint(&stream, value);
}

static void put_bytes(struct message *message, uint32_t field, const void *bytes, size_t size)
{
    pb_ostream_t stream = start_field(message, field, PB_WT_STRING);
    pb_encode_string(&stream, bytes, size);
}

/* Frees `inner`. */
static void put_message(struct message *message, uint32_t field, struct message *inner)
{
    put_bytes(message, field, inner->bytes.items, inner->bytes.count);
    array_free(HEAP_ANALYSIS, &inner->bytes);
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
        put_bytes(&writer->profile, PROFILE_STRING, text, strlen(text));
    return id - 1;
}

/* For a text that is not among the tree's names. */
static uint32_t new_string_id(struct writer *writer, const char *text)
{
    uint32_t id;
    intern(&writer->strings, 0, (uint32_t)writer->strings.count, &id);
    put_bytes(&writer->profile, PROFILE_STRING, text, strlen(text));
    return id - 1;
}

static uint32_t mapping_id(struct writer *writer, uint32_t module)
{
    uint32_t id;
    if (intern(&writer->mappings, module, 0, &id)) {
        struct message mapping = {0};
        put_number(&mapping, ID, id);
        put_number(&mapping, MAPPING_FILE, string_id(writer, module));
        /* So that pprof does not go looking for the binary. */
        for (uint32_t flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINE_FRAMES; flag++)
            put_number(&mapping, flag, true);
        put_message(&writer->profile, PROFILE_MAPPING, &mapping);
    }
    return id;
}

static uint32_t function_id(struct writer *writer, const struct frame *frame)
{
    uint32_t id;
    if (intern(&writer->functions, frame->function, frame->file, &id)) {
        struct message function = {0};
        put_number(&function, ID, id);
        put_number(&function, FUNCTION_NAME, string_id(writer, frame->function));
        put_number(&function, FUNCTION_FILE, string_id(writer, frame->file));
        put_message(&writer->profile, PROFILE_FUNCTION, &function);
    }
    return id;
}

/* The node that this one is inlined into, or NO_NODE. */
static uint32_t inliner_of(const struct call_tree *tree, uint32_t node)
{
    return call_tree_frame(tree, node)->is_inlined ? call_tree_node(tree, node)->parent : NO_NODE;
}

/* To pprof a location is a frame together with those that it is inlined into. */
static uint32_t location_id(struct writer *writer, uint32_t node)
{
    const struct call_tree *tree = writer->tree;
    uint32_t id, inliner = inliner_of(tree, node);
    if (!intern(&writer->locations, call_tree_node(tree, node)->frame,
                inliner == NO_NODE ? 0 : writer->node_locations.items[inliner], &id))
        return id;
    struct message location = {0};
    put_number(&location, ID, id);
    put_number(&location, LOCATION_MAPPING,
               mapping_id(writer, call_tree_frame(tree, node)->module));
    for (; node != NO_NODE; node = inliner_of(tree, node)) {
        struct message line = {0};
        put_number(&line, LINE_FUNCTION, function_id(writer, call_tree_frame(tree, node)));
        if (call_tree_frame(tree, node)->file)
            put_number(&line, LINE_NUMBER, call_tree_frame(tree, node)->line);
        put_message(&location, LOCATION_LINE, &line);
    }
    put_message(&writer->profile, PROFILE_LOCATION, &location);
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
    struct message sample = {0};
    for (uint32_t node = leaf; node != NO_NODE; node = call_tree_node(tree, node)->parent) {
        put_number(&sample, SAMPLE_LOCATION, writer->node_locations.items[node]);
        while (inliner_of(tree, node) != NO_NODE)
            node = inliner_of(tree, node);
    }
    for (size_t type = 0; type < tree->type_count; type++)
        put_number(&sample, SAMPLE_VALUE, amounts[type]);
    put_message(&writer->profile, PROFILE_SAMPLE, &sample);
}

static void put_types(struct writer *writer)
{
    const struct call_tree *tree = writer->tree;
    string_id(writer, 0); /* the first string must be empty */
    for (size_t i = 0; i < tree->type_count; i++) {
        struct message type = {0};
        uint32_t name = new_string_id(writer, tree->types[i].name);
        put_number(&type, TYPE_NAME, name);
        put_number(&type, TYPE_UNIT, new_string_id(writer, tree->types[i].unit));
        put_message(&writer->profile, PROFILE_SAMPLE_TYPE, &type);
        if (i == tree->main_type)
            put_number(&writer->profile, PROFILE_DEFAULT_SAMPLE_TYPE, name);
    }
}

static bool drain(struct message *message, gzFile file)
{
    size_t size = message->bytes.count;
    message->bytes.count = 0;
    return !size || gzfwrite(message->bytes.items, size, 1, file) == 1;
}

static bool write_profile(const struct call_tree *tree, gzFile file)
{
    struct table pairs = {
        .kind = HEAP_ANALYSIS, .key_size = sizeof(struct pair), .item_size = sizeof(struct pair)};
    struct writer writer = {tree, .strings = pairs, .mappings = pairs, .functions = pairs,
                            .locations = pairs};
    put_types(&writer);
    bool written = drain(&writer.profile, file);
    for (uint32_t node = 0; written && node < tree->nodes.count; node++) {
        uint32_t location = location_id(&writer, node);
        *array_push(HEAP_ANALYSIS, &writer.node_locations) = location;
        put_sample(&writer, node);
        written = drain(&writer.profile, file);
    }
    table_free(&writer.strings);
    table_free(&writer.mappings);
    table_free(&writer.functions);
    table_free(&writer.locations);
    array_free(HEAP_ANALYSIS, &writer.node_locations);
    array_free(HEAP_ANALYSIS, &writer.profile.bytes);
    return written;
}

bool proto_save(const struct call_tree *tree, const char *path, struct error *error)
{
    struct output output;
    if (!output_open(&output, path, error))
        return false;
    gzFile file = gzdopen(dup(fileno(output.file)), "wb1");
    bool written = file && write_profile(tree, file);
    if (gzclose(file) == Z_OK && written)
        return output_commit(&output, error);
    error_set(error, ERROR_INPUT, "cannot write %s: %s", path, strerror(errno));
    output_abandon(&output);
    return false;
}
