#include "base/path.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

struct path path_of(const char *format, ...)
{
    struct path path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

struct path path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? path_of("%.*s", (int)MAX(slash - path, 1), path) : path_of(".");
}

struct path path_safe_name(const char *text)
{
    struct path name = path_of("%.100s", text);
    for (char *c = name.text; *c; c++)
        if (!isalnum((unsigned char)*c) && (c == name.text || !strchr(".-", *c)))
            *c = '_';
    return name;
}

struct path path_from_here(const char *path)
{
    struct path here;
    bool is_below = getcwd(here.text, sizeof here.text) && starts_with(path, here.text) &&
                    path[strlen(here.text)] == '/';
    return is_below ? path_of(".%s", path + strlen(here.text)) : path_of("%s", path);
}
