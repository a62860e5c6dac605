/* Libraries that are loaded only when they are needed. Find all the functions, then look at
 * `problem` once. */
#ifndef BASE_SHARED_LIBRARY_H
#define BASE_SHARED_LIBRARY_H

struct shared_library {
    void *handle;      /* NULL if it could not be loaded */
    char problem[512]; /* what the loader said of the first failure, or "" */
};

enum library_lifetime {
    LIBRARY_STAYS, /* until the program ends, so there is nothing to close */
    LIBRARY_CLOSES /* it is bound at once, so that a broken one fails here and not in a call */
};

struct shared_library shared_library_open(const char *name, enum library_lifetime lifetime);

/* NULL if the function, or the library, is missing. */
void *shared_library_find(struct shared_library *library, const char *name);

/* It may be zeroed, or have failed to load. */
void shared_library_close(struct shared_library *library);

/* Declares a struct's member that points to the function of the same name. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */
#define SHARED_LIBRARY_MEMBER(name) __typeof__(name) *(name)

#endif
