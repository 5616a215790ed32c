/* Needs no libc, so it links as ELF32 without any 32-bit library installed. */
extern int elsewhere(void);

const char *const names[] = {"one", "two", "three"};

int call(void)
{
    return elsewhere();
}
