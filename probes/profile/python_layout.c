#include "probes/profile/python_layout.h"

#include <stdio.h>

#include "base/array.h"
#include "base/text.h"
#include "record/schema_files.h"

static int take_offset(void *context, const struct ini_entry *entry, struct js_error *error)
{
#define ROW(name) {#name, offsetof(struct python_layout, name)},
    static const struct {
        const char *name;
        size_t place;
    } members[] = {PYTHON_OFFSETS(ROW)};
    struct python_layout *layout = context;
    char section[32];
    uint64_t offset;
    snprintf(section, sizeof section, "python 3.%u", layout->minor);
    if (!text_equal(entry->section, section))
        return 0;
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (text_equal(entry->name, members[i].name) && text_to_u64(entry->value, &offset) &&
            offset <= PYTHON_MAX_OFFSET) {
            *(unsigned *)((char *)layout + members[i].place) = (unsigned)offset;
            return 0;
        }
    }
    return error_set(error, EINVAL, "this is no offset");
}

int python_layout_find(unsigned minor, struct python_layout *layout)
{
    struct js_error error;
    *layout = (struct python_layout){.minor = minor};
    int result = schema_files_read("python", NULL, take_offset, layout, &error);
    return result < 0 ? result : layout->thread_id ? 0 : -ENOENT;
}
