/* Damage, gaps and strays in a whole archive. */
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "reader/runs/inventory.h"

struct js_check {
    struct js_check_info info;
    struct problems problems;
};

static void check_between_files(struct js_check *check, const struct inventory *inventory)
{
    const struct file_section *furthest = NULL;
    for (size_t i = 0; i < inventory->sections.count; i++) {
        const struct file_section *section = inventory->sections.items[i];
        check->info.n_samples += section->n_samples;
        if (!furthest || !text_equal(furthest->host, section->host)) {
            check->info.n_hosts++;
            furthest = section;
        }
        int64_t interval =
            section->interval > furthest->interval ? section->interval : furthest->interval;
        int64_t pause = instant_elapsed(furthest->last, section->first);
        if (pause > 0 && spacing_is_gap(pause, interval))
            problems_add_gap(&check->problems, section->source->name, furthest->last,
                             section->first);
        if (instant_order(section->last, furthest->last) > 0)
            furthest = section;
    }
}

int js_archive_check(struct js_archive *archive, struct js_check **check, struct js_error *error)
{
    struct inventory *inventory;
    int result = inventory_check(archive, &inventory, error);
    if (result < 0)
        return result;
    struct js_check *made = calloc(1, sizeof *made);
    for (size_t i = 0; made && i < inventory->troubled.count; i++) {
        const struct problems *problems = &inventory->troubled.items[i]->problems;
        made->info.n_damaged_files += problems_lose_data(problems);
        problems_append(&made->problems, problems);
    }
    if (made) {
        check_between_files(made, inventory);
        made->info.n_files = inventory->sources.list.count;
        made->info.n_problems = made->problems.list.count;
    }
    inventory_unref(inventory);
    if (!made || made->problems.out_of_memory) {
        js_check_free(made);
        return error_no_memory(error);
    }
    *check = made;
    return 0;
}

const struct js_check_info *js_check_get_info(const struct js_check *check)
{
    return &check->info;
}

const struct js_problem *js_check_problem(const struct js_check *check, size_t index)
{
    return problems_get(&check->problems, index);
}

void js_check_free(struct js_check *check)
{
    if (check)
        problems_free(&check->problems);
    free(check);
}
