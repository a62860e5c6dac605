/* CPython's objects, read from a process that runs on meanwhile. So any of it may be rubbish. */
#ifndef PROBES_PROFILE_PYTHON_OBJECTS_H
#define PROBES_PROFILE_PYTHON_OBJECTS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "probes/profile/python_layout.h"

enum {
    PYTHON_MAX_FRAMES = 500,
    PYTHON_MAX_TEXT = 1024 /* bytes of a name or a path */
};

struct python_reader {
    const struct python_layout *layout;
    pid_t tid;
    bool was_refused;
};

struct python_frame {
    uint64_t code, instruction;
    bool is_entry; /* the outermost of one call of the interpreter's loop */
};

struct python_stack {
    struct python_frame frames[PYTHON_MAX_FRAMES]; /* innermost first */
    size_t count;
    bool is_whole;
};

struct python_code {
    uint64_t name, file, lines; /* the addresses of other objects */
    int32_t first_line;
};

/* 0 if it cannot be read. */
uint64_t python_word(struct python_reader *reader, uint64_t address);

/* Whether it is an object of the type of that name, such as "str". */
bool python_has_type(struct python_reader *reader, uint64_t address, const char *type);

/* The state of the thread whose native stack has reached `stack`, or 0. Sets its *id. */
uint64_t python_find_thread(struct python_reader *reader, uint64_t runtime, uint64_t stack,
                            uint64_t *id);

/* These give false if there is no such object at the address. */
bool python_read_stack(struct python_reader *reader, uint64_t thread, uint64_t id,
                       struct python_stack *stack);
bool python_read_code(struct python_reader *reader, uint64_t address, struct python_code *code);
bool python_read_text(struct python_reader *reader, uint64_t address, char out[PYTHON_MAX_TEXT]);

/* Python works out that of each name that it compiles. */
uint64_t python_text_hash(struct python_reader *reader, uint64_t address);

/* The line that a frame has reached. */
int64_t python_line(struct python_reader *reader, const struct python_frame *frame,
                    const struct python_code *code);

#endif
