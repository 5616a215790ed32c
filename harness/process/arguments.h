/* What a process is working on, as far as its command line may be shown. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Its program's name, and the first few arguments that name existing files. Others may be secret.
 */
void arguments_describe(pid_t tid, char *text, size_t size);
