#include "daemon/sources/sources.h"

#include "base/text.h"

const struct source_class *const source_classes[] = {
#define SOURCE(descriptor) &(descriptor),
#include "daemon/sources/list.h"
#undef SOURCE
    NULL,
};

const struct source_class *source_class_named(const char *name)
{
    for (size_t i = 0; source_classes[i]; i++)
        if (text_equal(source_classes[i]->name, name))
            return source_classes[i];
    return NULL;
}
