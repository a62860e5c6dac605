/* Which files' problems could bear on a run. What is lost may lie past a file's last sample. */
#include <stdlib.h>

#include "base/text.h"
#include "reader/runs/match.h"

static bool loses_data(const struct problem_file *file)
{
    for (size_t i = 0; i < file->n_problems; i++)
        if (file->problems[i].loses_data)
            return true;
    return false;
}

static bool concerns(const struct js_run_info *run, const struct span *span,
                     const struct problem_file *file)
{
    for (size_t i = 0; i < span->n_files; i++)
        if (span->files[i].file == file->id.file && span->files[i].member == file->id.member)
            return true;
    struct period own = file->period;
    bool cut_before = own.until < run->end && own.until > run->start - NS_PER_DAY;
    bool cut_after = own.since > run->start && own.since < run->end + NS_PER_DAY;
    return ((cut_before && !span->info.has_begin) || (cut_after && !span->info.has_end)) &&
           loses_data(file);
}

static int by_key(const void *left, const void *right)
{
    const struct problem_file *a = *(const struct problem_file *const *)left,
                              *b = *(const struct problem_file *const *)right;
    int order = strcmp(a->key, b->key);
    return order ? order : ORDER(a->id.member, b->id.member);
}

bool run_find_problems(const struct hosts *hosts, struct run_record *run, struct arena *memory)
{
    const struct problem_files *all = &hosts->problem_files;
    const struct problem_file *files = all->list.items;
    ARRAY(const struct problem_file *) found = {0};
    struct period near = {run->info.start - NS_PER_DAY, run->info.end};
    bool good = true;
    for (size_t i = 0; good && i < all->list.count && !*files[i].host; i++)
        if (periods_touch(files[i].period, near))
            good = ARRAY_PUSH(found, &files[i]);
    for (const struct span *span = run->spans;
         good && span && span < run->spans + run->info.n_hosts; span++) {
        struct short_name host = short_name(span->info.full_name);
        for (size_t i = problem_files_find(all, host.text);
             good && i < all->list.count && text_equal(files[i].host, host.text); i++)
            if (concerns(&run->info, span, &files[i]))
                good = ARRAY_PUSH(found, &files[i]);
        if (good && span->has_namesake)
            good = run_warn(run, span->info.name,
                            "two nodes had this host name at once, so each boot is read alone; "
                            "give each node its own name",
                            memory);
    }

    ARRAY_SORT(found, by_key);
    for (size_t i = 0; good && i < found.count; i++)
        for (size_t j = 0; good && j < found.items[i]->n_problems &&
                           (!i || by_key(&found.items[i - 1], &found.items[i]));
             j++)
            good = run_add_problem(run, found.items[i]->problems[j], memory);
    free(found.items);
    return good;
}
