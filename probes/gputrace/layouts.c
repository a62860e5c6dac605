#include "probes/gputrace/layouts.h"

#include <stdlib.h>

#include "record/schema_files.h"

static int take_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    struct gpu_layouts *layouts = context;
    const char *name = schema_section_name(entry, layouts->kind);
    if (!name)
        return 0;
    if (entry->opens_section && (!(name = arena_strdup(&layouts->text, name)) ||
                                 !ARRAY_PUSH(layouts->list, (struct gpu_layout){.name = name})))
        return error_no_memory(error);
    struct gpu_layout *last = &layouts->list.items[layouts->list.count - 1];
    if (last->count == GPU_MAX_LAYOUT)
        return error_set(error, E2BIG, "the section is too long");
    if (!(last->titles[last->count] = arena_strdup(&layouts->text, entry->name)) ||
        !(last->values[last->count++] = arena_strdup(&layouts->text, entry->value)))
        return error_no_memory(error);
    return 0;
}

int gpu_layouts_read(struct gpu_layouts *layouts, const char *kind, struct js_error *error)
{
    *layouts = (struct gpu_layouts){.kind = kind};
    return schema_files_read("gpu", NULL, take_entry, layouts, error);
}

void gpu_layouts_free(struct gpu_layouts *layouts)
{
    free(layouts->list.items);
    arena_free(&layouts->text);
}
