#include "cli/profiles.h"

#include "base/file.h"
#include "cli/console.h"
#include "measure/launch.h"
#include "symbols/elf_file.h"

#include <ctype.h>
#include <unistd.h>

#define PROFILES_FOLDER "profiles"

struct path safe_file_name(const char *text)
{
    struct path name = path_of("%.100s", text);
    for (char *c = name.text; *c; c++)
        if (!isalnum((unsigned char)*c) && (c == name.text || !strchr(".-", *c)))
            *c = '_';
    return name;
}

struct path profile_path(const char *folder, const char *label, const struct profiler *profiler)
{
    struct error error;
    struct path profiles = path_of("%s/" PROFILES_FOLDER, folder);
    must(file_make_folder(profiles.text, &error), &error);
    return path_of("%s/%s.%s.heap", profiles.text, label, profiler->name);
}

/* Results travel, so they should say no more of this machine's folders than they must. */
static struct path from_here(const char *path)
{
    struct path here;
    bool is_below = getcwd(here.text, sizeof here.text) && starts_with(path, here.text) &&
                    path[strlen(here.text)] == '/';
    return is_below ? path_of(".%s", path + strlen(here.text)) : path_of("%s", path);
}

static bool lacks_symbols(const char *program)
{
    struct elf_file file;
    if (!elf_file_open(&file, program))
        return false;
    struct build_id id = elf_file_build_id(&file);
    struct build_id_text text = build_id_format(&id);
    bool is_stripped = !elf_file_section_of_type(&file, SHT_SYMTAB).handle;
    elf_file_close(&file);
    return is_stripped &&
           access(path_of("/usr/lib/debug/.build-id/%.2s/%s.debug", text.hex, text.hex + 2).text,
                  R_OK) != 0;
}

void result_add_profile(json_t *result, const struct profiler *profiler, const char *dump,
                        const char *program, uint64_t total_bytes)
{
    json_t *profile = json_pack("{s:s, s:s, s:b, s:o, s:o}", "profiler", profiler->name, "pprof",
                                profiler->pprof, "sampled", profiler->is_sampled, "dump",
                                json_sprintf(PROFILES_FOLDER "/%s", base_name(dump)), "program",
                                json_name(from_here(program).text));
    json_object_set_new(profile, "stripped", json_boolean(lacks_symbols(program)));
    if (!profiler->is_sampled)
        json_object_set_new(profile, "dump_bytes", json_integer((json_int_t)total_bytes));
    json_append_to(result, "profiles", profile);
}

void require_pprof(const struct profiler *profiler)
{
    char line[64];
    launch_first_line((const char *[]){profiler->pprof, "--version", NULL}, line, sizeof line);
    if (!*line)
        die_with(ERROR_MEASUREMENT, "%s is missing; install %s", profiler->pprof,
                 profiler->pprof_package);
}
