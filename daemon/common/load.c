#include "daemon/common/load.h"

#include "base/array.h"

struct load *user_load(struct user_loads *loads, uint64_t user)
{
    struct user_load *least = loads->items;
    for (struct user_load *item = least; item < loads->items + COUNT_OF(loads->items); item++) {
        if (item->user == user)
            return &item->load;
        if (item->load.busy_until < least->load.busy_until)
            least = item;
    }
    *least = (struct user_load){.user = user};
    return &least->load;
}
