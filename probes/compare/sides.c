/* Which stored results the two sides of a comparison are. */
#include <string.h>

#include "probes/compare/origin.h"
#include "probes/compare/report.h"

/* What an argument names. With neither it can only be a job. */
struct named {
    const char *text;
    const struct result *result;
    const char *commit;
};

static int look_up(struct result_folder *stored, bool in_repository, const char *text,
                   struct named *named, struct js_error *error)
{
    *named = (struct named){.text = text};
    int found = text ? result_folder_find(stored, text, &named->result, error) : 1;
    if (found)
        return found < 0 ? found : 0;
    named->result = NULL;
    if (in_repository && (found = git_resolve(text, &stored->arena, &named->commit, error)) < 0)
        return found;
    /* A job's id may happen to be the start of a commit's. */
    if (named->commit && !text[strspn(text, "0123456789")] &&
        !result_folder_has_commit(stored, named->commit))
        named->commit = NULL;
    return 0;
}

static bool is_unknown(const struct named *named)
{
    return named->text && !named->result && !named->commit;
}

static int take_side(struct result_folder *stored, const struct named *named,
                     const struct side *after, struct side *side, struct js_error *error)
{
    if (is_unknown(named))
        return error_set(error, ENOENT,
                         "%s is neither a result in %s nor a commit; for jobs, name two",
                         named->text, stored->path);
    return named->result   ? result_folder_take_result(named->result, side, error)
           : named->commit ? result_folder_take_commit(stored, named->commit, after, side, error)
           : after         ? result_folder_take_baseline(stored, after, side, error)
                           : result_folder_take_latest(stored, side, error);
}

static const char *label_of(const struct side *side, struct arena *arena)
{
    const struct result *result = side_result(side);
    bool several = side->measurements.items[side->measurements.count - 1]->result != result;
    return arena_printf(arena, "%s%.12s%s%sresult %s%s%s", result->commit ? "commit " : "",
                        result->commit ? result->commit : "", result->dirty ? " (dirty)" : "",
                        result->commit ? ", " : "", result->id, several ? " and others" : ": ",
                        several ? "" : result->command);
}

int compare_load_results(struct compared *compared, struct result_folder *stored,
                         bool in_repository, char *const *names, size_t count,
                         struct js_error *error)
{
    struct comparison *comparison = &compared->comparison;
    struct named before, after;
    int result = result_folder_read(stored, error);
    if (result < 0 ||
        (result = look_up(stored, in_repository, count == 2 ? names[0] : NULL, &before, error)) <
            0 ||
        (result = look_up(stored, in_repository, count ? names[count - 1] : NULL, &after, error)) <
            0)
        return result;
    if (is_unknown(&before) && is_unknown(&after))
        return 1;
    if ((!count && in_repository &&
         (result = git_resolve("HEAD", &stored->arena, &after.commit, error)) < 0) ||
        (result = take_side(stored, &after, NULL, &comparison->after, error)) < 0 ||
        (result = take_side(stored, &before, &comparison->after, &comparison->before, error)) < 0)
        return result;
    comparison->by_workload = before.result && after.result;
    compared->labels[0] = label_of(&comparison->before, &compared->arena);
    compared->labels[1] = label_of(&comparison->after, &compared->arena);
    return 0;
}
