#include "base/shared_library.h"

#include <dlfcn.h>
#include <stdio.h>

static void note_problem(struct shared_library *library)
{
    const char *problem = dlerror();
    if (!*library->problem)
        snprintf(library->problem, sizeof library->problem, "%s", problem ? problem : "not found");
}

struct shared_library shared_library_open(const char *name, enum library_lifetime lifetime)
{
    int flags = lifetime == LIBRARY_STAYS ? RTLD_LAZY | RTLD_NODELETE : RTLD_NOW;
    struct shared_library library = {.handle = dlopen(name, flags | RTLD_LOCAL)};
    if (!library.handle)
        note_problem(&library);
    return library;
}

void *shared_library_find(struct shared_library *library, const char *name)
{
    void *function = library->handle ? dlsym(library->handle, name) : NULL;
    if (!function)
        note_problem(library);
    return function;
}

void shared_library_close(struct shared_library *library)
{
    if (library->handle)
        dlclose(library->handle);
    library->handle = NULL;
}
