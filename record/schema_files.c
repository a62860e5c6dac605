#include "record/schema_files.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

static int is_ini_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && text_ends(entry->d_name, ".ini");
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int read_site_files(const char *folder, ini_entry_fn *take, void *context,
                           struct js_error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_ini_file, by_name), result = 0;
    if (count < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : error_from_errno(error, folder);
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX + NAME_MAX + 2];
        snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
        if (!result)
            result = inifile_read(path, take, context, error);
        free(entries[i]);
    }
    free(entries);
    return result;
}

int schema_files_read(const char *group, const char *config_dir, ini_entry_fn *take, void *context,
                      struct js_error *error)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "schemas/%s/", group);
    for (const struct schema_file *file = schema_builtin_files; file->path; file++) {
        if (!text_starts(file->path, folder))
            continue;
        int result = inifile_parse(file->path, file->text, take, context, error);
        if (result < 0)
            return result;
    }
    return schema_site_files_read(group, config_dir, take, context, error);
}

int schema_site_files_read(const char *group, const char *config_dir, ini_entry_fn *take,
                           void *context, struct js_error *error)
{
    char folder[PATH_MAX];
    if (!config_dir)
        return 0;
    snprintf(folder, sizeof folder, "%s/schemas/%s", config_dir, group);
    return read_site_files(folder, take, context, error);
}

const char *schema_section_name(const struct ini_entry *entry, const char *kind)
{
    size_t length = strlen(kind);
    if (!text_starts(entry->section, kind) || entry->section[length] != ' ')
        return NULL;
    const char *name = entry->section + length + strspn(entry->section + length, " ");
    return *name ? name : NULL;
}
