/*
 * Reads the stack of a CPython thread. It calls nothing of Python's, so it needs no GIL, and
 * mapbench can do the same from outside.
 */
#pragma once

#include "allocators/runtimes/places.h"

enum {
    PYTHON_DEPTH = 63, /* a frame for the rest, and as many native ones, make JOURNAL_DEPTH */
    PYTHON_OWNED_BY_C_STACK = 3
};

/* Offsets that differ between versions, in 64-bit builds. */
struct python_layout {
    uint8_t minor;
    uint8_t state_cframe;  /* 0 since there is none */
    uint8_t current_frame; /* in the _PyCFrame, or else in the state */
    uint8_t frame_code, frame_previous, frame_instruction, frame_owner;
    uint8_t code_first_line, code_first_traceable, code_instructions;
    uint8_t ascii_text, compact_text;
};

/* From Py_Version. NULL for one that is not known. */
const struct python_layout *python_layout_of(uint64_t version);

/* Gives zeros for what cannot be read. */
typedef void python_reader(void *context, uint64_t address, void *to, size_t size);

struct python_memory {
    const struct python_layout *layout;
    python_reader *read;
    void *context;
};

struct python_call {
    uint64_t code, instruction;
};

struct python_stack {
    uint32_t depth;    /* PYTHON_DEPTH + 1 if it goes on */
    uint64_t boundary; /* in the interpreter's innermost native frame; 0 if that is too far */
    struct python_call calls[PYTHON_DEPTH + 1]; /* innermost first */
};

static ALWAYS_INLINE uint64_t python_word(struct python_memory memory, uint64_t address)
{
    uint64_t word;
    memory.read(memory.context, address, &word, sizeof word);
    return word;
}

/* `state` is the address of a PyThreadState. */
static ALWAYS_INLINE void python_stack_read(struct python_memory memory, uint64_t state,
                                            struct python_stack *stack)
{
    const struct python_layout layout = *memory.layout;
    uint64_t boundary = layout.state_cframe ? python_word(memory, state + layout.state_cframe) : 0;
    uint64_t frame = python_word(memory, (boundary ? boundary : state) + layout.current_frame);
    uint32_t depth = 0;
    for (int steps = 0; frame && depth <= PYTHON_DEPTH && steps < 4 * PYTHON_DEPTH; steps++) {
        uint8_t owner;
        memory.read(memory.context, frame + layout.frame_owner, &owner, sizeof owner);
        if (owner != PYTHON_OWNED_BY_C_STACK)
            stack->calls[depth++] =
                (struct python_call){python_word(memory, frame + layout.frame_code),
                                     python_word(memory, frame + layout.frame_instruction)};
        else if (!boundary)
            boundary = frame;
        frame = python_word(memory, frame + layout.frame_previous);
    }
    stack->depth = depth;
    stack->boundary = boundary;
}

/* What a call comes to, which is worth keeping for as long as its code object lives. */
struct python_site {
    uint64_t frame; /* 0 for a call that has not begun: what it needs is its caller's */
    bool is_of_import;
};

/* `name` turns a place into a frame. */
struct python_site python_site_of(struct python_memory memory, struct python_call call,
                                  struct place *room,
                                  uint64_t (*name)(void *context, const struct place *place));

/* The frame that ends a stack which was cut. */
extern const struct place python_more_callers;

/*
 * Makes PYTHON_DEPTH frames of a stack at most, and one more if it is cut. Like a traceback, it
 * leaves out importlib's calls, unless one is the innermost.
 */
uint32_t python_stack_frames(const struct python_stack *stack, uint64_t *frames,
                             struct python_site (*site_of)(void *context, struct python_call call),
                             void *context);
