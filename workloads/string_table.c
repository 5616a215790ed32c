/*
 * A program with one table of 10,000 strings, for `mapbench elf`. As an array of pointers, a PIE
 * must relocate every entry at start-up. With -DAS_OFFSETS it holds offsets into one block instead.
 */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

// clang-format off
#define TEN(F, n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7) F(n##8) F(n##9)
#define HUNDRED(F, n) TEN(F, n##0) TEN(F, n##1) TEN(F, n##2) TEN(F, n##3) TEN(F, n##4) \
                      TEN(F, n##5) TEN(F, n##6) TEN(F, n##7) TEN(F, n##8) TEN(F, n##9)
#define THOUSAND(F, n) HUNDRED(F, n##0) HUNDRED(F, n##1) HUNDRED(F, n##2) HUNDRED(F, n##3) \
                       HUNDRED(F, n##4) HUNDRED(F, n##5) HUNDRED(F, n##6) HUNDRED(F, n##7) \
                       HUNDRED(F, n##8) HUNDRED(F, n##9)
#define EVENTS(F) THOUSAND(F, event_0) THOUSAND(F, event_1) THOUSAND(F, event_2) \
                  THOUSAND(F, event_3) THOUSAND(F, event_4) THOUSAND(F, event_5) \
                  THOUSAND(F, event_6) THOUSAND(F, event_7) THOUSAND(F, event_8) \
                  THOUSAND(F, event_9)
// clang-format on

#define TEXT(name) #name,

#ifdef AS_OFFSETS
#define MEMBER(name) char name[sizeof #name]; // NOLINT(bugprone-macro-parentheses)
#define OFFSET(name) offsetof(struct block, name),
static const struct block {
    EVENTS(MEMBER)
} block = {EVENTS(TEXT)};
static const unsigned event_names[] = {EVENTS(OFFSET)};
#define NAME_AT(i) ((const char *)&block + event_names[i])
#else
static const char *const event_names[] = {EVENTS(TEXT)};
#define NAME_AT(i) event_names[i]
#endif

int main(int argc, char **argv)
{
    size_t wanted = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    return puts(NAME_AT(wanted % (sizeof event_names / sizeof *event_names))) == EOF;
}
