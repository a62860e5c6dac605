#include "cli/sibling.h"

#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

char *sibling_path(const char *name, char out[PATH_MAX])
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) <= 0 ||
        snprintf(out, PATH_MAX, "%s/%s", dirname(self), name) >= PATH_MAX || access(out, X_OK) < 0)
        snprintf(out, PATH_MAX, JS_BIN_DIR "/%s", name);
    return out;
}
