#include "probes/profile/libdw.h"

#include <dlfcn.h>

int libdw_load(struct libdw *dw, struct js_error *error)
{
    void *handle = dlopen("libdw.so.1", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    bool complete = handle;
#define LOOK_UP(name) (complete = complete && (dw->name = dlsym(handle, #name)))
    LIBDW_FUNCTIONS(LOOK_UP);
#undef LOOK_UP
    if (!complete)
        return error_set(error, ELIBACC, "profiling needs libdw, from elfutils: %s", dlerror());
    dw->elf_version(EV_CURRENT);
    return 0;
}
