/* Which of a command's variables a result may show. Results get published, and tokens must not. */
#pragma once

#include <stdbool.h>

#define HIDDEN_VALUE "(not recorded)"

/* Both take NAME=VALUE. */
bool setting_tunes_memory(const char *setting);

/* Whether it does, or its value is only a {VAR} and perhaps a unit. */
bool setting_is_public(const char *setting);
