/* What is known of the code that the processes have mapped. A file is read when a sample first
 * falls in it, and once for all processes. */
#ifndef PROBES_PROFILE_CODE_H
#define PROBES_PROFILE_CODE_H

#include "base/lookup.h"
#include "base/names.h"
#include "probes/profile/elf_files.h"
#include "probes/profile/rules.h"

#define CODE_NO_FILE "[generated code]"

enum {
    CODE_MAX_FILES = 65535,
    CODE_MAX_OPEN_FILES = 2048,
    CODE_MAX_PLACES = 1000000,
    CODE_MAX_CACHE = 32 << 20, /* bytes of locations, which are then worked out anew */
};

struct mapping {
    uint64_t start, end, offset;
    uint32_t file; /* from code_add_file */
};

enum code_role {
    CODE_NATIVE,
    CODE_PYTHON,     /* part of CPython's interpreter */
    CODE_PYTHON_LOOP /* the part that runs Python's frames */
};

/* A source line, or the offset of a function that has no name. */
struct place {
    uint32_t text; /* its number in code->places, + 1; or 0 */
    uint32_t function;
    bool is_line;
};

/* One instruction. */
struct location {
    uint32_t function;       /* its number in code->functions */
    const uint32_t *inlined; /* those that were inlined into it here, outermost first */
    uint32_t n_inlined;
    enum code_role role;
    struct place place;
    struct rules rules;
};

/* Start with a zeroed one, and code_open. */
struct code {
    struct libdw dw;
    const char *debug_folder;
    bool wants_lines;  /* and inlined functions */
    bool hides_python; /* so the interpreter's lines are not wanted */
    struct names places;
    struct names functions;          /* as the files spell them */
    ARRAY(const char *) file_names;  /* for each function: the first file seen to have it */
    struct names keys;               /* of files */
    ARRAY(struct code_file *) files; /* in the same order */
    size_t n_open;
    struct lookup locations;
    struct arena cache;
};

int code_open(struct code *code, const char *debug_folder, struct js_error *error);
void code_close(struct code *code);

/* The number of the file in a new mapping, whose path is as the kernel spells it. Or -ENOMEM. */
int code_add_file(struct code *code, uint64_t device, uint64_t inode, const char *path);

/* The number of a function, or of another frame if `file_name` is NULL. Or -ENOMEM. */
int code_add_function(struct code *code, const char *name, const char *file_name);

/* Sets the place's text, unless there are too many. 0 or -ENOMEM. */
int code_add_place(struct code *code, struct place *place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A mapping's file: its name; what to add to its addresses to get the process's; and the address
 * of a variable. The last two are 0 if there is none, or if no sample has been located in it. */
const char *code_file_name(const struct code *code, const struct mapping *mapping);
uint64_t code_base(const struct code *code, const struct mapping *mapping);
uint64_t code_find_variable(const struct code *code, const struct mapping *mapping,
                            const char *name);

/* Fills *out, whose lists last until the next call. 0 or -ENOMEM. */
int code_locate(struct code *code, const struct mapping *mapping, uint64_t address, pid_t tid,
                struct location *out);

/* Adds the paths of files that were sampled while they could not be read. 0 or -ENOMEM. */
int code_list_unreadable(const struct code *code, struct names *paths);

#endif
