#include "base/libarchive.h"

#include "base/shared_library.h"

bool libarchive_load(struct libarchive *functions)
{
    struct shared_library library = shared_library_open(LIBARCHIVE_NAME, LIBRARY_STAYS);
#define FIND(name) (functions->name = shared_library_find(&library, "archive_" #name))
    LIBARCHIVE_FUNCTIONS(FIND);
#undef FIND
    return !*library.problem;
}
