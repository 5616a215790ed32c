#pragma once

/* Makes lookups that start in libc, as under RTLD_DEEPBIND, find the probe too. */
void deepbind_redirect(void);
