#include "base/libarchive.h"

#include <dlfcn.h>

bool libarchive_load(struct libarchive *library)
{
    void *handle = dlopen(LIBARCHIVE_NAME, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    bool complete = handle;
#define LOOK_UP(name) (complete = complete && (library->name = dlsym(handle, "archive_" #name)))
    LIBARCHIVE_FUNCTIONS(LOOK_UP);
#undef LOOK_UP
    return complete;
}
