#pragma once

#include "heap/accounts.h"
#include "watch/observers.h"

/* Keeps open accounts in step with a watched tree. */
struct observer accounts_observer(struct accounts *accounts);
