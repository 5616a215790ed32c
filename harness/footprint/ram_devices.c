#include "footprint/ram_devices.h"

#include "base/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

struct device {
    uint64_t number;
    bool is_ram;
};

struct ram_devices ram_devices_new(void)
{
    struct stat status = {0};
    int fd = memfd_create("", MFD_CLOEXEC);
    fstat(fd, &status);
    file_close(fd);
    return (struct ram_devices){TABLE_OF(HEAP_ANALYSIS, struct device, is_ram), status.st_dev};
}

void ram_devices_free(struct ram_devices *devices)
{
    table_free(&devices->known);
}

void ram_devices_forget(struct ram_devices *devices)
{
    table_clear(&devices->known);
}

void ram_devices_add(struct ram_devices *devices, uint64_t device)
{
    ((struct device *)table_put(&devices->known, &device))->is_ram = true;
}

/* "id parent major:minor root place options... - type source options" */
static void read_mounts(struct ram_devices *devices, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        char *numbers = strchr(line, ':');
        const char *type = strstr(line, " - ");
        if (!numbers || !type)
            continue;
        bool is_ram = starts_with(type, " - tmpfs ") || starts_with(type, " - ramfs ") ||
                      starts_with(type, " - hugetlbfs ");
        if (is_ram && starts_with(numbers - 2, " 0:"))
            ram_devices_add(devices, makedev(0, (unsigned)strtoul(numbers + 1, NULL, 10)));
    }
    free(line);
    fclose(file);
}

bool ram_devices_include(struct ram_devices *devices, pid_t tid, uint64_t device)
{
    if (major(device) || device == devices->internal)
        return device == devices->internal;
    if (!table_find(&devices->known, &device)) {
        read_mounts(devices, path_of("/proc/%d/mountinfo", (int)tid).text);
        /* A task does not list the mount that it has been confined to a folder of. */
        read_mounts(devices, "/proc/self/mountinfo");
    }
    return ((const struct device *)table_put(&devices->known, &device))->is_ram;
}
