#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

struct collector {
    struct demangled *out;
    jmp_buf too_long;
};

static int cxx_options = DMGL_NO_OPTS;

void demangle_keep_parameters(bool keeps)
{
    cxx_options = keeps ? DMGL_PARAMS : DMGL_NO_OPTS;
}

static bool append(struct demangled *out, const char *piece, size_t size)
{
    if (size >= sizeof out->text - out->length)
        return false;
    memcpy(out->text + out->length, piece, size);
    out->length += size;
    out->text[out->length] = '\0';
    return true;
}

/* Back-references let a short name expand without end. The callback API holds no heap to leak. */
static void collect(const char *piece, size_t size, void *opaque)
{
    struct collector *collector = opaque;
    if (!append(collector->out, piece, size))
        longjmp(collector->too_long, 1);
}

static bool expand(const char *name, struct demangled *out)
{
    struct collector collector = {.out = out};
    if (setjmp(collector.too_long))
        return false;
    /* Older Rust names are valid C++ names too, so Rust goes first. */
    out->length = 0;
    if (rust_demangle_callback(name, DMGL_NO_OPTS, collect, &collector))
        return out->length > 0;
    out->length = 0;
    return cplus_demangle_v3_callback(name, cxx_options, collect, &collector) && out->length > 0;
}

const char *demangle(const char *name, struct demangled *buffer)
{
    if (!starts_with(name, "_Z") && !starts_with(name, "_R") && !starts_with(name, "_GLOBAL_"))
        return name;
    /* The demangler ignores whatever follows the name, this suffix included. */
    bool fits =
        expand(name, buffer) &&
        (!ends_with(name, "@plt") || ends_with(buffer->text, "@plt") || append(buffer, "@plt", 4));
    return fits ? buffer->text : name;
}

struct path plain_function_name(const char *name)
{
    static const char *const marks[] = {"@",     ".isra",     ".part", ".constprop",
                                        ".cold", ".lto_priv", ".llvm."};
    struct demangled buffer;
    struct path bare = path_of("%.*s", (int)strcspn(name, "@"), name);
    struct path plain = path_of("%s", demangle(bare.text, &buffer));
    for (size_t i = 0; *plain.text && i < LENGTH(marks); i++) {
        char *mark = strstr(plain.text + 1, marks[i]);
        if (mark)
            *mark = '\0';
    }
    return plain;
}
