/* Where each version of CPython keeps its frames. schemas/python/cpython.ini explains the names. */
#ifndef PROBES_PROFILE_PYTHON_LAYOUT_H
#define PROBES_PROFILE_PYTHON_LAYOUT_H

#include "base/error.h"

enum {
    PYTHON_MAX_OFFSET = 1024
};

#define PYTHON_OFFSETS(X)     \
    X(runtime_interpreter)    \
    X(runtime_threads_offset) \
    X(runtime_free_threaded)  \
    X(interpreter_threads)    \
    X(thread_next)            \
    X(thread_id)              \
    X(thread_c_frame)         \
    X(thread_frame)           \
    X(frame_caller)           \
    X(frame_code)             \
    X(frame_instruction)      \
    X(frame_is_entry)         \
    X(frame_owner)            \
    X(code_name)              \
    X(code_file)              \
    X(code_first_line)        \
    X(code_lines)             \
    X(code_instructions)      \
    X(ascii_text)             \
    X(wide_text)

/* An offset that a version does not have is 0. */
struct python_layout {
    unsigned minor;
#define MEMBER(name) unsigned name;
    PYTHON_OFFSETS(MEMBER)
#undef MEMBER
};

/* That of Python 3.`minor`. -ENOENT if there is none. */
int python_layout_find(unsigned minor, struct python_layout *layout);

#endif
