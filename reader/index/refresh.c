/* Scanning the files that have changed, and handing what they hold to hosts and jobs. */
#include "reader/index/refresh.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/core/stamp.h"
#include "reader/index/hosts.h"
#include "reader/index/nodes.h"
#include "reader/index/sources.h"
#include "reader/runs/files.h"

#define FRESH_FOR (600 * NS_PER_SECOND)

enum {
    LISTS_THOROUGHLY_BELOW = 1000,
    LARGE_REMOTE = 3000, /* files */
    FIRST_BATCH = 32,    /* files that are scanned at once */
    LARGEST_BATCH = 4096,
    PARTS_IN_A_BATCH = 1 << 14
};

struct scanned {
    struct index *index;
    struct known_folders *all;
    struct known_file *known;
    const char *key;
    ARRAY(struct problem_file) problem_files;
    size_t n_parts;
};

static void forget_samples(struct index *index, struct known_file *known)
{
    for (size_t i = 0; i < known->days.count; i++)
        hosts_remove_file(index, known->days.items[i].host, known->days.items[i].day,
                          known->number);
    known->days.count = 0;
    known->first = 0;
    known->last = (struct instant){0};
}

static void note_section(struct scanned *file, const struct host_section *section, const char *host)
{
    struct known_file *known = file->known;
    struct period period = section_period(section);
    struct instant last = section->last;
    last.wall = period.until > last.wall ? period.until : last.wall;
    known->first = known->first && known->first < period.since ? known->first : period.since;
    known->last = last.wall > known->last.wall ? last : known->last;
    for (size_t i = known->days.count; i-- > 0;)
        if (known->days.items[i].day == day_of(period.since) &&
            text_equal(known->days.items[i].host, host))
            return;
    struct file_day day = {arena_strdup(&file->all->memory, host), day_of(period.since)};
    index_note_memory(file->index, day.host && LIST_PUSH(&file->all->memory, known->days, day));
}

/* Slurm's hooks name the cluster for each job, and then the header need not. */
static const char *cluster_of_node(const struct file_section *section)
{
    const char *cluster = section->cluster;
    for (size_t i = section->job_sections.count; !cluster && i-- > 0;)
        cluster = rec_fact(section->job_sections.items[i].facts, "cluster");
    return cluster;
}

static void take_section(struct scanned *file, const struct source *source,
                         const struct file_section *found, bool may_grow)
{
    struct index *index = file->index;
    struct short_name host = short_name(found->full_name);
    struct host_section section = {.id = {file->known->number, source->member, found->number},
                                   .key = file->key,
                                   .suffix =
                                       source->member ? source->name + strlen(source->path) : "",
                                   .full_name = found->full_name,
                                   .cluster = found->cluster,
                                   .first = found->first,
                                   .last = found->last,
                                   .idle_until = found->idle_until,
                                   .starts_idle = found->starts_idle,
                                   .has_jobs = found->job_sections.count,
                                   .interval = found->interval,
                                   .n_samples = found->n_samples,
                                   .offset = found->offset,
                                   .first_position = found->first_position,
                                   .jobless = found->jobless.items,
                                   .n_jobless = found->jobless.count};
    hosts_add_section(index, &section, source->resumed, may_grow);
    note_section(file, &section, host.text);
    struct period period = section_period(&section);
    nodes_note(index, &(struct known_node){host.text,
                                           cluster_of_node(found),
                                           found->cpu_model,
                                           period.until,
                                           found->interval,
                                           {0, period, found->n_cpus}});
    file->n_parts += found->job_sections.count;
    for (size_t i = 0; i < found->job_sections.count; i++) {
        const struct job_section *job = &found->job_sections.items[i];
        if (index->only_jobs && names_find(index->only_jobs, job->job) < 0)
            continue;
        job_add_part(index, &(struct job_part){.job = job->job,
                                               .host = host.text,
                                               .id = section.id,
                                               .period = {section_time(found->first, job->first),
                                                          section_time(found->first, job->last)},
                                               .first = job->first,
                                               .last = job->last,
                                               .begin = job->begin,
                                               .begun = job->begun,
                                               .ended = job->ended,
                                               .carried = job->carried,
                                               .leads = job->leads,
                                               .facts = job->facts,
                                               .first_row = job->first_row,
                                               .last_row = job->last_row,
                                               .offset = job->offset});
    }
}

/* It is listed under each host that it has samples of. Returns a hash of its problems. */
static uint64_t take_problems(struct scanned *file, const struct source *source, bool is_alone)
{
    const struct known_file *known = file->known;
    const struct problems *problems = &source->problems;
    struct problem_file problem_files = {{known->number, source->member, 0},
                                         file->key,
                                         "",
                                         source_period(source),
                                         problems->list.items,
                                         problems->list.count};
    size_t n_hosts = is_alone ? known->days.count : source->sections.count > 0;
    if (is_alone && n_hosts)
        period_widen(&problem_files.period, (struct period){known->first, known->last.wall});
    if (source->resumed && n_hosts)
        problem_files.period = (struct period){known->first, known->last.wall};
    if (problem_files.period.until == INT64_MAX)
        problem_files.host = NULL;
    for (size_t i = 0; problems->list.count && (i < n_hosts || !i); i++) {
        if (n_hosts)
            problem_files.host =
                is_alone ? known->days.items[i].host
                         : arena_strdup(&file->all->memory,
                                        short_name(source->sections.items[0]->full_name).text);
        problem_files.id.number = i;
        if (!i || !text_equal(problem_files.host, known->days.items[i - 1].host))
            index_note_memory(file->index, (problem_files.host || !n_hosts) &&
                                               ARRAY_PUSH(file->problem_files, problem_files));
    }
    uint64_t hash = 0;
    for (size_t i = 0; i < problems->list.count; i++) {
        const struct js_problem *problem = &problems->list.items[i];
        hash =
            hash_mix(hash_mix(hash + 1, names_hash(problem->place)), names_hash(problem->cause)) |
            1;
        file->known->is_foreign |=
            problem->kind == JS_PROBLEM_UNREADABLE || problem->kind == JS_PROBLEM_FOREIGN;
    }
    if (file->index->read_problems)
        problems_append(file->index->read_problems, problems);
    return hash;
}

static void set_resume(struct index *index, struct known_file *known, const char *key,
                       const struct bytes *resume)
{
    if (resume || known->has_resume)
        item_set(index, index_item(index, ITEM_RESUME, key, 0), resume ? resume->data : NULL,
                 resume ? resume->size : 0, true);
    known->has_resume = resume;
}

/* The sources are the file's own and its members'. Returns how many parts of jobs they had. */
static size_t take_scan(struct index *index, struct known_folders *all,
                        const struct changed_file *changed, struct source *const *sources,
                        size_t count)
{
    struct known_file *known = changed->known;
    const struct source *whole = sources[0];
    struct scanned file = {index, all, known, archive_key(index->archive, changed->found.path),
                           {0},   0};
    uint64_t old_number = known->number, problems_hash = 0;
    int64_t old_last = known->last.wall;
    if (!whole->resumed && (known->days.count || !known->number)) {
        forget_samples(index, known);
        known->number = ++index->manifest.last_number;
    }
    bool may_grow = whole->resume.size && !index->is_unsaveable &&
                    (whole->resumed || folder_ends_with(changed->folder, known) ||
                     source_period(whole).until > index->now - NS_PER_DAY);
    known->is_foreign = false;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < sources[i]->sections.count; j++)
            take_section(&file, sources[i], sources[i]->sections.items[j],
                         may_grow && j + 1 == sources[i]->sections.count);
        uint64_t own = take_problems(&file, sources[i], count == 1);
        problems_hash = own ? hash_mix(problems_hash, own) | 1 : problems_hash;
    }
    /* A stray file, or lost+found, gives nothing away. */
    if (known->days.count)
        store_limit_permissions(&index->permissions, &changed->found);
    if (known->days.count && !whole->resumed && !changed->folder->limits_permissions) {
        permissions_limit_by_folders(&index->permissions, changed->found.path);
        changed->folder->limits_permissions = true;
    }
    if (problems_hash || known->problems_hash)
        hosts_set_problem_files(
            index, old_number, file.problem_files.items, file.problem_files.count,
            whole->resumed && problems_hash == known->problems_hash ? old_last : 0);
    set_resume(index, known, file.key, may_grow ? &whole->resume : NULL);
    known->problems_hash = problems_hash;
    known->stamp = whole->stamp;
    known->size = changed->found.size;
    known->modified = changed->found.modified;
    free(file.problem_files.items);
    return file.n_parts;
}

static void make_room(struct index *index, struct known_folders *all)
{
    if (!index_is_full(index))
        return;
    index_commit(index);
    if (index_is_heavy(index)) {
        folders_store(index, all);
        index_commit(index);
        index_save(index);
    }
}

static size_t scan_batch(struct index *index, struct known_folders *all,
                         const struct changed_file *batch, size_t count,
                         const struct names *keep_jobs)
{
    struct arena memory = {0};
    struct stored_file *files = arena_alloc(&memory, count, sizeof *files);
    struct bytes *resumes = arena_alloc(&memory, count, sizeof *resumes);
    struct sources sources = {0};
    size_t n_parts = 0;
    for (size_t i = 0; i < count && index_note_memory(index, files && resumes); i++) {
        files[i] = batch[i].found;
        struct item resume =
            batch[i].known->has_resume
                ? index_fetch(index, ITEM_RESUME, archive_key(index->archive, files[i].path), 0,
                              &memory)
                : (struct item){0};
        resumes[i] = (struct bytes){.data = (char *)resume.data, .size = resume.size};
    }
    if (index_is_good(index))
        index_note(index,
                   scan_files(files, resumes, count, &(struct scan_options){keep_jobs, false},
                              index->archive, &sources, &index->cause));
    for (size_t i = 0, first = 0, end = 1; i < count && index_is_good(index); i++, first = end++) {
        while (end < sources.list.count && sources.list.items[end]->member)
            end++;
        n_parts += take_scan(index, all, &batch[i], sources.list.items + first, end - first);
        make_room(index, all);
    }
    sources_free(&sources);
    arena_free(&memory);
    return n_parts;
}

static void drop_gone(struct index *index, struct known_folders *all, struct known_folder *folder)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < folder->files.count; i++) {
        struct known_file *known = folder->files.items[i];
        if (!known->is_gone) {
            folder->files.items[n_kept++] = known;
            continue;
        }
        forget_samples(index, known);
        if (known->problems_hash)
            hosts_set_problem_files(index, known->number, NULL, 0, 0);
        set_resume(index, known, folder_file_key(index, all, folder, known->name), NULL);
        index->n_gone++;
    }
    folder->files.count = n_kept;
    make_room(index, all);
}

/* So that a job's files come together. */
static int by_name(const void *left, const void *right)
{
    const struct changed_file *a = left, *b = right;
    int order = strcmp(a->known->name, b->known->name);
    return order ? order : strcmp(a->folder->key, b->folder->key);
}

void samples_refresh(struct index *index, const struct refresh_scope *scope)
{
    struct known_folders all = {0};
    struct changed_files changed = {0};

    folders_load(index, &all);
    changes_find(index, &all, scope, &changed);
    ARRAY_SORT(changed.list, by_name);
    for (size_t done = 0, size = FIRST_BATCH; done < changed.list.count && index_is_good(index);) {
        size_t count = changed.list.count - done < size ? changed.list.count - done : size;
        size_t n_parts = scan_batch(index, &all, changed.list.items + done, count,
                                    index->only_jobs ? index->only_jobs : scope->jobs);
        size = n_parts > 2 * PARTS_IN_A_BATCH                           ? size / 2 + 1
               : n_parts < PARTS_IN_A_BATCH / 2 && size < LARGEST_BATCH ? 2 * size
                                                                        : size;
        done += count;
    }
    for (size_t i = 0; i < all.list.count && index_is_good(index); i++)
        drop_gone(index, &all, all.list.items[i]);
    index->n_read += changed.list.count;
    index->n_files = folders_count_files(&all);
    folders_store(index, &all);
    free(changed.list.items);
    folders_free(&all);
}

/* ---- For whole questions ---- */

bool index_is_fresh(const struct index *index)
{
    return index->published && llabs(index->now - index->published) < FRESH_FOR;
}

void index_settle(struct index *index)
{
    index_commit(index);
    if (index->n_read || index->n_gone || index->has_other_changes || index->publishes)
        index_save(index);
    sources_add_piped(index);
    index_commit(index);
}

/* Listing each host of a large server takes longer than its writer's next round. */
static bool is_left_to_writer(struct index *index)
{
    struct known_folders all = {0};
    if (archive_is_remote(index->archive) && index_is_fresh(index))
        folders_load(index, &all);
    bool is_large = folders_count_files(&all) >= LARGE_REMOTE;
    folders_free(&all);
    return is_large;
}

static void ask_sacct_for(struct index *index, const struct filter *filter, const struct view *view,
                          struct period period)
{
    const struct names *users = &filter->sets[FILTER_USER],
                       *clusters = &filter->sets[FILTER_CLUSTER];
    const char *list = NULL;
    for (size_t i = 0;
         index->archive->accounting.ask_sacct && i < users->list.count && index_is_good(index); i++)
        index_note_memory(index, (list = arena_printf(&index->lasting, "%s%s%s", i ? list : "",
                                                      i ? "," : "", users->list.items[i])));
    /* Otherwise each user's question would have Slurm send the whole site's jobs. */
    if (view->user && !*view->accounts)
        list = view->user;
    char array[32];
    sqlite3_snprintf(sizeof array, array, "%lld", (long long)filter->array);
    for (size_t i = 0; i < clusters->list.count || !i; i++) {
        const char *cluster = clusters->list.count ? clusters->list.items[i] : view->cluster;
        if (filter->array)
            sacct_ask_array(index, array, cluster);
        else
            sacct_ask_period(index, period, list, cluster);
    }
}

void index_add_file_problems(struct index *index, struct period period, struct problems *problems)
{
    const struct problem_files *all = hosts_problem_files(index);
    for (size_t i = 0; all && i < all->list.count; i++) {
        const struct problem_file *file = &all->list.items[i];
        if (!file->id.number && periods_touch(period_pad(file->period, NS_PER_DAY), period))
            problems_add_all(problems, file->problems, file->n_problems);
    }
}

void index_refresh_for(struct index *index, const struct filter *filter, const struct view *view,
                       struct problems *problems)
{
    struct period period = filter->period;
    if (filter->hides_ended && period.since < index->now)
        period = (struct period){index->now - NS_PER_SECOND, INT64_MAX};
    sources_refresh(index, false);
    ask_sacct_for(index, filter, view, period);
    if (!is_left_to_writer(index))
        samples_refresh(index, &(struct refresh_scope){.thorough_below = LISTS_THOROUGHLY_BELOW});
    index_commit(index);
    jobs_find_host_lists(index);
    index_settle(index);
    if (view->user)
        return;
    sources_add_problems(index, problems);
    index_add_file_problems(index, period, problems);
}

void index_refresh_to_write(struct index *index, struct period period, size_t thorough_below)
{
    sources_refresh(index, thorough_below == SIZE_MAX);
    samples_refresh(
        index, &(struct refresh_scope){.thorough_below = thorough_below > LISTS_THOROUGHLY_BELOW
                                                             ? thorough_below
                                                             : LISTS_THOROUGHLY_BELOW});
    index_commit(index);
    struct known_folders all = {0};
    int64_t first = index->now;
    if (index->archive->accounting.ask_sacct)
        folders_load(index, &all);
    for (size_t i = 0; i < all.list.count; i++)
        first = folder_first(all.list.items[i]) < first ? folder_first(all.list.items[i]) : first;
    folders_free(&all);

    sacct_keep_period(index,
                      (struct period){period.since > first ? period.since : first, period.until});
    index_commit(index);
    jobs_find_host_lists(index);
    index_commit(index);
}
