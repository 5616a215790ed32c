/* Loads more storages, and sees to it that all their memory is counted. */
#pragma once

#include "base/error.h"

/* Registers a strategy for each of its storages. Loading one twice does nothing. Errors name it. */
bool plugin_load(const char *path, struct error *error);

/* The path of the plug-in whose code is running, or NULL. Safe in a signal handler. */
const char *plugin_running(void);
