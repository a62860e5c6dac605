#include "reader/core/allowed.h"

#include "base/text.h"
#include "record/catalog.h"
#include "record/schema_files.h"

struct loading {
    struct arena *memory;
    const struct allowed **allowed;
};

static int take_line(void *context, const struct ini_entry *entry, struct js_error *error)
{
    const struct loading *loading = context;
    if (!text_equal(entry->section, "allowed"))
        return error_set(error, EINVAL, "it must stand under the line [allowed]");
    struct allowed line = {arena_strdup(loading->memory, entry->name),
                           arena_strdup(loading->memory, entry->value), *loading->allowed};
    *loading->allowed = arena_copy(loading->memory, &line, 1, sizeof line);
    return line.types && line.devices && *loading->allowed ? 0 : error_no_memory(error);
}

int allowed_load(const char *config_dir, struct arena *memory, const struct allowed **allowed,
                 struct js_error *error)
{
    return schema_files_read("viewers", config_dir, take_line, &(struct loading){memory, allowed},
                             error);
}

bool allowed_has(const struct allowed *allowed, const char *type, const char *device)
{
    while (allowed && !(catalog_matches(allowed->types, type) &&
                        (!device || catalog_matches(allowed->devices, device))))
        allowed = allowed->next;
    return allowed;
}
