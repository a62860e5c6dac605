#include "reader/core/exposure.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "store/store.h"

static bool go_up(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    return slash && *path;
}

bool exposure_start(struct exposure *exposure, const char *folder, struct arena *memory)
{
    *exposure = (struct exposure){0644, getegid(), NULL};
    if (!folder || store_is_url(folder))
        return true;
    char path[PATH_MAX], real[PATH_MAX] = "/";
    snprintf(path, sizeof path, "%s", folder);
    while (!realpath(path, real) && go_up(path))
        continue;
    struct stored_file found = stored_file_examine(real);
    if (found.mode & S_ISGID)
        exposure->group = found.group;
    return (exposure->folder = arena_printf(memory, "%s/", real));
}

/* A folder need only be searchable for its files to be read. */
void exposure_limit(struct exposure *exposure, const struct stored_file *file)
{
    mode_t allowed = S_ISDIR(file->mode) ? file->mode << 2 : file->mode;
    if (exposure->folder && !file->failure && !store_is_url(file->path) && !(allowed & S_IROTH))
        exposure->mode &= (allowed & S_IRGRP) && file->group == exposure->group ? 0640 : 0600;
}

void exposure_limit_by_folders(struct exposure *exposure, const char *path)
{
    char real[PATH_MAX];
    if (!exposure->folder || store_is_url(path) || !realpath(path, real))
        return;
    while (go_up(real) &&
           !(text_starts(exposure->folder, real) && exposure->folder[strlen(real)] == '/')) {
        struct stored_file folder = stored_file_examine(real);
        exposure_limit(exposure, &folder);
    }
}
