#include "process/resources.h"

#include "process/proc.h"

#include <unistd.h>

static struct path own_program(void)
{
    struct path path;
    proc_program(getpid(), path.text);
    return path;
}

bool resource_find(const char *name, struct path *path, struct error *error)
{
    struct path program = own_program(), folder = path_parent(program.text);
    if (!*program.text)
        return fail_measurement(error, "cannot read /proc/self/exe; is /proc mounted?");
    /* build/lib lies beside build/mapbench; PREFIX/lib lies beside PREFIX/bin. */
    *path = path_of("%s/lib/mapbench/%s", folder.text, name);
    if (access(path->text, R_OK) != 0)
        *path = path_of("%s/lib/mapbench/%s", path_parent(folder.text).text, name);
    return access(path->text, R_OK) == 0 ||
           fail_measurement(error, "%s is missing; run make, or install mapbench again",
                            path->text);
}

struct path resource_worker(void)
{
#ifdef __SANITIZE_ADDRESS__
    /* A sanitizer needs malloc for itself, so a sanitized build measures through the plain one. */
    return path_of("%s/mapbench", path_parent(path_parent(own_program().text).text).text);
#else
    return own_program();
#endif
}
