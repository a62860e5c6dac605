#include "reader/prune/holdings.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/input/segments.h"
#include "reader/runs/run.h"
#include "reader/summaries/entry.h"
#include "reader/summaries/inputs.h"
#include "record/packed.h"

#define DIGITS "0123456789"

/* The length of "HOST/START.", or of "HOST/START-N." for a further packed file; else 0. */
static size_t stem_length(const char *name)
{
    const char *file = strchr(name, '/');
    if (!file++ || text_starts(name, SUMMARIES_FOLDER "/"))
        return 0;
    const char *rest = file + strspn(file, DIGITS);
    if (rest > file && *rest == '-' && text_is_digit(rest[1]))
        rest += 1 + strspn(rest + 1, DIGITS);
    return rest > file && *rest == '.' ? (size_t)(rest + 1 - name) : 0;
}

/* ROLE_OTHER unless it is a name that we give. */
static enum family_role role_of(const char *name)
{
    size_t stem = stem_length(name);
    if (!stem || strchr(name + stem, '/'))
        return ROLE_OTHER;
    return text_equal(name + stem - 1, REC_PACKED_SUFFIX) ? ROLE_PACKED : family_name_of(name).role;
}

/* The name from the host's folder on. */
static const char *host_and_file(const char *path)
{
    const char *file = strrchr(path, '/');
    const char *host = file ? memrchr(path, '/', (size_t)(file - path)) : NULL;
    return host ? host + 1 : path;
}

static bool group_files(struct holdings *holdings, size_t root_length)
{
    struct listing *listing = &holdings->listing;
    size_t kept = 0;
    for (size_t i = 0; i < listing->files.count; i++) {
        enum family_role role = role_of(listing->files.items[i].path + root_length);
        if (role != ROLE_OTHER && role != ROLE_JOINED)
            listing->files.items[kept++] = listing->files.items[i];
    }
    listing->files.count = kept;

    for (size_t i = 0; i < kept; i++) {
        const struct stored_file *file = &listing->files.items[i];
        size_t stem = root_length + stem_length(file->path + root_length);
        if ((!i || strncmp(file[-1].path, file->path, stem) != 0) &&
            !ARRAY_PUSH(holdings->list, (struct holding){.files = file, .is_sound = true}))
            return false;
        struct holding *holding = &holdings->list.items[holdings->list.count - 1];
        holding->n_files++;
        holding->size += file->size;
    }
    return true;
}

static int compare_stem(const void *name, const void *holding)
{
    return strncmp(name, host_and_file(((const struct holding *)holding)->files->path),
                   stem_length(name));
}

/* NULL if the source is none of ours. One with the same name deeper in the tree only makes the
 * holding seem to be needed for longer. */
static struct holding *holding_of(const struct holdings *holdings, const struct source *source)
{
    const char *name = host_and_file(source->path);
    if (source->member || !holdings->list.count || role_of(name) == ROLE_OTHER)
        return NULL;
    return bsearch(name, holdings->list.items, holdings->list.count, sizeof(struct holding),
                   compare_stem);
}

static void note_source(struct holding *holding, const struct source *source)
{
    for (size_t i = 0; i < source->sections.count; i++)
        if (source->sections.items[i]->last.wall > holding->last)
            holding->last = source->sections.items[i]->last.wall;
    for (size_t i = 0; i < source->problems.list.count; i++) {
        enum js_problem_kind kind = source->problems.list.items[i].kind;
        holding->is_sound &= kind != JS_PROBLEM_UNREADABLE && kind != JS_PROBLEM_FOREIGN;
    }
}

static bool is_same_host(const struct holding *a, const struct holding *b)
{
    const char *one = host_and_file(a->files->path), *other = host_and_file(b->files->path);
    return strncmp(one, other, strcspn(one, "/") + 1) == 0;
}

static void settle(struct holdings *holdings, int64_t now)
{
    for (size_t i = 0; i < holdings->list.count; i++) {
        struct holding *holding = &holdings->list.items[i];
        if (!holding->size)
            holding->last = holding->files->modified;
        holding->is_sound &= holding->last || !holding->size;
        bool is_latest = i + 1 == holdings->list.count || !is_same_host(holding, holding + 1);
        bool may_grow = is_latest && holding->last > now - NS_PER_DAY &&
                        !text_ends(holding->files[holding->n_files - 1].path, REC_PACKED_SUFFIX);
        holding->needed = may_grow || !holding->is_sound ? INT64_MAX : holding->last;
    }
}

/* Beside each of the inventory's sections. */
struct section_note {
    struct holding *holding;
    int64_t reach; /* the latest sample of this and the host's earlier sections */
};

static void hold_for_span(const struct inventory *inventory, const struct section_note *notes,
                          const struct span *span, int64_t until)
{
    struct section_range host = inventory_host(inventory, span->info.name);
    if (!host.count)
        return;
    notes += host.items - inventory->sections.items;
    size_t first = 0;
    for (size_t end = host.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (notes[middle].reach < span->first.wall)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first; i < host.count && host.items[i]->first.wall <= span->last.wall; i++)
        if (notes[i].holding && host.items[i]->last.wall >= span->first.wall &&
            notes[i].holding->needed < until)
            notes[i].holding->needed = until;
}

/* After damage the older summary is the better one, unless more of the run has arrived since. */
static bool has_better_summary(const struct js_run *run)
{
    const struct summary_entry *entry = run->stored;
    return entry && entry->n_losses < run_count_losses(run) &&
           entry->info.n_hosts >= run->info.n_hosts && entry->info.start <= run->info.start &&
           entry->info.end >= run->info.end;
}

/* 1, 0 or -errno. */
static int is_summarized(struct js_archive *archive, struct inventory *inventory,
                         const struct outline *outline, struct js_error *error)
{
    struct js_run *run = NULL;
    int result = outline->info.pruned ? 1 : run_new(archive, inventory, outline, &run, error);
    if (!result)
        result = run_has_current_summary(run) || has_better_summary(run);
    js_run_unref(run);
    return result;
}

static int hold_for_runs(struct js_archive *archive, int64_t summarized_before,
                         const struct holdings *holdings, struct inventory *inventory,
                         const struct outlines *outlines, struct js_error *error)
{
    struct section_note *notes = calloc(inventory->sections.count + 1, sizeof *notes);
    if (!notes)
        return error_no_memory(error);
    for (size_t i = 0; i < inventory->sections.count; i++) {
        struct file_section *const *section = &inventory->sections.items[i];
        notes[i] =
            (struct section_note){holding_of(holdings, section[0]->source), section[0]->last.wall};
        if (i && text_equal(section[-1]->host, section[0]->host) &&
            notes[i - 1].reach > notes[i].reach)
            notes[i].reach = notes[i - 1].reach;
    }
    int result = 0;
    for (size_t i = 0; result >= 0 && i < outlines->list.count; i++) {
        const struct outline *run = &outlines->list.items[i];
        if (!run->spans || !run->info.n_hosts)
            continue;
        result = run->info.running ? 0
                 : run->info.end >= summarized_before
                     ? 1
                     : is_summarized(archive, inventory, run, error);
        for (size_t j = 0; j < run->info.n_hosts; j++)
            hold_for_span(inventory, notes, &run->spans[j], result > 0 ? run->info.end : INT64_MAX);
    }
    free(notes);
    return result;
}

/* It may tell of runs that nothing else does, and a summary made without it is never mended. */
static int check_accounting(const struct inventory *inventory, struct js_error *error)
{
    const struct js_problem *problem;
    for (size_t i = 0; (problem = problems_get(&inventory->ledger.problems, i)); i++)
        if (problem->kind == JS_PROBLEM_UNREADABLE)
            return error_set(error, EIO, "nothing was pruned, since %s cannot be read: %s",
                             problem->file, problem->cause);
    return 0;
}

static int find_needs(struct js_archive *archive, int64_t now, int64_t summarized_before,
                      struct holdings *holdings, struct js_error *error)
{
    struct inventory *inventory = NULL;
    struct outlines outlines = {0};
    int result = outlines_select(archive, &(struct selection){.period = ALL_TIME}, &inventory,
                                 &outlines, error);
    if (result >= 0)
        result = check_accounting(inventory, error);
    for (size_t i = 0; result >= 0 && i < inventory->sources.list.count; i++) {
        struct holding *holding = holding_of(holdings, inventory->sources.list.items[i]);
        if (holding)
            note_source(holding, inventory->sources.list.items[i]);
    }
    settle(holdings, now);
    if (result >= 0)
        result = hold_for_runs(archive, summarized_before, holdings, inventory, &outlines, error);
    outlines_free(&outlines);
    inventory_unref(inventory);
    return result < 0 ? result : 0;
}

/* The listing comes first: a file that arrives later is then not in it, and so is left alone. */
int holdings_find(struct js_archive *archive, int64_t now, int64_t summarized_before,
                  struct holdings *holdings, struct js_error *error)
{
    const char *root = archive->holds_archive ? "archive/" : "";
    int result = store_list(archive->store, root, STORE_DEEP, &holdings->listing, error);
    if (!result && !group_files(holdings, strlen(root)))
        result = error_no_memory(error);
    return result < 0 ? result : find_needs(archive, now, summarized_before, holdings, error);
}

void holdings_free(struct holdings *holdings)
{
    free(holdings->list.items);
    listing_free(&holdings->listing);
    *holdings = (struct holdings){0};
}
