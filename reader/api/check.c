/* Damage, gaps and strays in a whole archive. It reads every file, and trusts no index. */
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/input/files.h"
#include "reader/runs/files.h"
#include "reader/runs/hosts.h"

struct js_check {
    struct js_check_info info;
    struct problems problems;
};

struct checked_section {
    const char *host;            /* its short name */
    struct host_section section; /* whose key is the name of its file */
};

struct checked_sections {
    ARRAY(struct checked_section) list;
    struct arena memory;
};

static bool take_source(struct js_check *check, const struct source *source,
                        struct checked_sections *all)
{
    check->info.n_files++;
    check->info.n_damaged_files += problems_lose_data(&source->problems);
    problems_append(&check->problems, &source->problems);
    for (size_t i = 0; i < source->sections.count; i++) {
        const struct file_section *found = source->sections.items[i];
        struct checked_section one = {arena_strdup(&all->memory, short_name(found->full_name).text),
                                      {.key = arena_strdup(&all->memory, source->name),
                                       .suffix = "",
                                       .full_name = arena_strdup(&all->memory, found->full_name),
                                       .first = found->first,
                                       .last = found->last,
                                       .interval = found->interval}};
        check->info.n_samples += found->n_samples;
        if (!one.host || !one.section.key || !one.section.full_name || !ARRAY_PUSH(all->list, one))
            return false;
    }
    return true;
}

static int by_host_and_time(const void *left, const void *right)
{
    const struct checked_section *a = left, *b = right;
    int order = strcmp(a->host, b->host);
    return order ? order : section_order(&a->section, &b->section);
}

static void find_gaps(struct js_check *check, const struct sections *node)
{
    const struct host_section *furthest = node->list.items[0];
    for (size_t i = 1; i < node->list.count; i++) {
        const struct host_section *section = node->list.items[i];
        int64_t interval =
            section->interval > furthest->interval ? section->interval : furthest->interval;
        int64_t pause = instant_elapsed(furthest->last, section->first);
        if (pause > 0 && spacing_is_gap(pause, interval))
            problems_add_gap(&check->problems, section->key, furthest->last, section->first);
        if (instant_order(section->last, furthest->last) > 0)
            furthest = section;
    }
}

static void find_namesakes(struct js_check *check, const struct sections *host)
{
    const struct host_section *furthest = host->list.items[0];
    for (size_t i = 1; i < host->list.count; i++) {
        const struct host_section *section = host->list.items[i];
        if (sections_clash(furthest, section) == CLASH_OF_BOOTS)
            problems_add(&check->problems, JS_PROBLEM_ODD, section->key, "",
                         "two nodes were named %s at the same time; the other wrote %s",
                         section->full_name, furthest->key);
        if (section_period(section).until > section_period(furthest).until)
            furthest = section;
    }
}

/* Hosts in different domains are checked apart. It empties the list. */
static bool check_host(struct js_check *check, struct sections *left)
{
    struct sections own = {0};
    bool is_split = sections_find_clash(left, ALL_TIME) == CLASH_OF_DOMAINS, good = true;
    while (good && left->list.count) {
        const char *name = left->list.items[0]->full_name;
        size_t n_others = own.list.count = 0;
        for (size_t i = 0; good && i < left->list.count; i++) {
            if (is_split && !text_equal(left->list.items[i]->full_name, name))
                left->list.items[n_others++] = left->list.items[i];
            else
                good = ARRAY_PUSH(own.list, left->list.items[i]);
        }
        left->list.count = n_others;
        if (good && own.list.count) {
            check->info.n_hosts++;
            find_gaps(check, &own);
            find_namesakes(check, &own);
        }
    }
    free(own.list.items);
    return good;
}

static bool check_between_files(struct js_check *check, struct checked_sections *all)
{
    struct sections host = {0};
    bool good = true;
    ARRAY_SORT(all->list, by_host_and_time);
    for (size_t i = 0; good && i < all->list.count; i++) {
        const struct checked_section *one = &all->list.items[i];
        good = ARRAY_PUSH(host.list, &one->section) &&
               ((i + 1 < all->list.count && text_equal(one[1].host, one->host)) ||
                check_host(check, &host));
    }
    free(host.list.items);
    return good;
}

static int check_files(struct js_check *check, const struct js_archive *archive,
                       const struct listing *listing, struct js_error *error)
{
    enum {
        AT_ONCE = 1024
    };
    struct checked_sections all = {0};
    int result = 0;
    for (size_t done = 0; !result && done < listing->files.count; done += AT_ONCE) {
        struct sources sources = {0};
        size_t left = listing->files.count - done;
        result = scan_files(listing->files.items + done, NULL, left < AT_ONCE ? left : AT_ONCE,
                            &(struct scan_options){.thorough = true}, archive, &sources, error);
        for (size_t i = 0; !result && i < sources.list.count; i++)
            result = take_source(check, sources.list.items[i], &all) ? 0 : error_no_memory(error);
        sources_free(&sources);
    }
    if (!result && (!check_between_files(check, &all) || check->problems.out_of_memory))
        result = error_no_memory(error);
    check->info.n_problems = check->problems.list.count;
    free(all.list.items);
    arena_free(&all.memory);
    return result;
}

int js_archive_check(struct js_archive *archive, struct js_check **check, struct js_error *error)
{
    struct listing listing = {0};
    struct js_check *made = calloc(1, sizeof *made);
    int result = made ? archive_require_whole(archive, "checking", error) : error_no_memory(error);
    if (!result && archive->path)
        result = archive_list(archive, archive->path, &listing, error);
    if (!result)
        result = check_files(made, archive, &listing, error);
    listing_free(&listing);
    if (result < 0)
        js_check_free(made);
    else
        *check = made;
    return result;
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
