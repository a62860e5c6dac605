#include "probes/profile/libdw.h"

int libdw_load(struct libdw *dw, struct js_error *error)
{
    struct shared_library library = shared_library_open("libdw.so.1", LIBRARY_STAYS);
#define LOOK_UP(name) (dw->name = shared_library_find(&library, #name))
    LIBDW_FUNCTIONS(LOOK_UP);
#undef LOOK_UP
    if (*library.problem)
        return error_set(error, ELIBACC, "profiling needs libdw, from elfutils: %s",
                         library.problem);
    dw->elf_version(EV_CURRENT);
    return 0;
}
