/* js_archive_pack: lists the work, lays out the target, and spreads the files over threads. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "reader/accounting/host_files.h"
#include "reader/core/archive.h"
#include "reader/input/files.h"
#include "reader/input/pool.h"
#include "reader/input/segments.h"
#include "reader/pack/packing.h"
#include "reader/summaries/folder.h"

struct pack_work {
    struct packing packing;
    struct listing listing;
    ARRAY(size_t) starts; /* of each source among the files, and then their end */
    ARRAY(const char *) companions;
    struct arena memory;
};

const char *js_pack_state_name(enum js_pack_state state)
{
    static const char *const names[] = {
        [JS_PACK_PACKED] = "packed",   [JS_PACK_COPIED] = "copied",
        [JS_PACK_PRESENT] = "present", [JS_PACK_PASSED_OVER] = "passed_over",
        [JS_PACK_FAILED] = "failed",
    };
    return (size_t)state < COUNT_OF(names) ? names[state] : NULL;
}

int packing_report(struct packing *packing, struct pack_item *item, bool ends_task,
                   struct js_error *error)
{
    pthread_mutex_lock(&packing->lock);
    item->step.source = item->name;
    item->step.message = item->remark.message;
    item->step.n_done = packing->n_done += ends_task;
    item->step.n_total = packing->n_tasks;
    int result = packing->report ? packing->report(packing->context, &item->step) : 0;
    pthread_mutex_unlock(&packing->lock);
    return result < 0 ? error_set(error, -result, "packing was stopped") : 0;
}

/* For a live file or a segment, the length of FOLDER/START.; else 0. */
static size_t live_stem(const char *path, uint64_t *offset)
{
    struct group_member name = group_member_of(path);
    *offset = name.offset;
    return name.role == ROLE_LIVE || name.role == ROLE_SEGMENT ? name.stem_length : 0;
}

static int by_stem_and_offset(const void *left, const void *right)
{
    const char *a = ((const struct stored_file *)left)->path;
    const char *b = ((const struct stored_file *)right)->path;
    uint64_t a_offset, b_offset;
    size_t a_stem = live_stem(a, &a_offset), b_stem = live_stem(b, &b_offset);
    size_t a_length = a_stem ? a_stem : strlen(a), b_length = b_stem ? b_stem : strlen(b);
    int order = memcmp(a, b, a_length < b_length ? a_length : b_length);
    if (order || a_length != b_length || a_stem != b_stem)
        return order                  ? order
               : a_length != b_length ? ORDER(a_length, b_length)
                                      : ORDER(a_stem, b_stem);
    return a_offset != b_offset ? ORDER(a_offset, b_offset) : strcmp(a, b);
}

/* A live file and its segments are one source. */
static bool group_files(struct pack_work *work)
{
    ARRAY_SORT(work->listing.files, by_stem_and_offset);
    const struct stored_file *files = work->listing.files.items;
    for (size_t i = 0; i < work->listing.files.count; i++) {
        uint64_t offset;
        size_t stem = live_stem(files[i].path, &offset);
        bool continues = i && stem && stem == live_stem(files[i - 1].path, &offset) &&
                         memcmp(files[i].path, files[i - 1].path, stem) == 0;
        if (!continues && !ARRAY_PUSH(work->starts, i))
            return false;
    }
    return ARRAY_PUSH(work->starts, work->listing.files.count);
}

static int add_companion(void *context, const char *path, struct js_error *error)
{
    struct pack_work *work = context;
    const char *copy = arena_strdup(&work->memory, path);
    return copy && ARRAY_PUSH(work->companions, copy) ? 0 : error_no_memory(error);
}

static int add_host_lists(struct pack_work *work, const char *year, struct js_error *error)
{
    struct listing listing = {0};
    const char *path = arena_printf(&work->memory, "%s/%s", work->packing.source, year);
    int result = path ? folder_list(path, &listing, error) : error_no_memory(error);
    for (size_t i = 0; i < listing.files.count && !result; i++) {
        char job[64];
        if (host_file_job(listing.files.items[i].path, job, sizeof job))
            result = add_companion(work, listing.files.items[i].path, error);
    }
    listing_free(&listing);
    return result;
}

static int find_companions(struct pack_work *work, struct js_error *error)
{
    DIR *folder = opendir(work->packing.source);
    if (!folder)
        return error_from_errno(error, work->packing.source);
    int result = accounting_each_file(work->packing.source, add_companion, work, error);
    for (const struct dirent *entry; !result && (entry = readdir(folder));)
        if (strlen(entry->d_name) == 4 && strspn(entry->d_name, "0123456789") == 4)
            result = add_host_lists(work, entry->d_name, error);
    closedir(folder);
    return result;
}

/* YYYY/MM/DD/, where `depth` counts the folders that have been entered. */
static int add_remote_host_lists(struct pack_work *work, const char *folder, int depth,
                                 struct js_error *error)
{
    struct listing listing = {0};
    char job[64];
    int result = archive_list_folder(work->packing.archive, folder, "", &listing, error);
    for (size_t i = 0; !result && depth < 3 && i < listing.folders.count; i++) {
        const char *path = listing.folders.items[i].path, *name = basename(path);
        if (!name[strspn(name, "0123456789")])
            result = add_remote_host_lists(work, path, depth + 1, error);
    }
    for (size_t i = 0; !result && depth && i < listing.files.count; i++)
        if (host_file_job(listing.files.items[i].path, job, sizeof job))
            result = add_companion(work, listing.files.items[i].path, error);
    listing_free(&listing);
    return result;
}

static int find_remote_companions(struct pack_work *work, struct js_error *error)
{
    const char *source = work->packing.source;
    int result = accounting_each_url(work->packing.archive, source, add_companion, work, error);
    return result ? result : add_remote_host_lists(work, source, 0, error);
}

/* They are all that is left of pruned jobs. */
static int add_summaries(struct pack_work *work, struct js_error *error)
{
    struct listing listing = {0};
    int result = summaries_list(work->packing.archive, &listing, error);
    for (size_t i = 0; !result && i < listing.files.count; i++) {
        const char *key = listing.files.items[i].path;
        if (!is_day_file(key, SUMMARIES_SUFFIX) && !is_day_file(key, KEPT_ACCOUNTING_SUFFIX) &&
            !is_day_file(key, KEPT_NODES_SUFFIX) && !pruning_cut_of(key))
            continue;
        const char *path = arena_printf(&work->memory, "%s/%s", work->packing.source, key);
        result = path && ARRAY_PUSH(work->companions, path) ? 0 : error_no_memory(error);
    }
    listing_free(&listing);
    return result;
}

static bool is_empty(const char *path)
{
    DIR *folder = opendir(path);
    const struct dirent *entry = NULL;
    while (folder && (entry = readdir(folder)) &&
           (*entry->d_name == '.' || text_equal(entry->d_name, "lost+found")))
        continue;
    bool empty = folder && !entry;
    if (folder)
        closedir(folder);
    return empty;
}

static int leave_companions(struct pack_work *work, struct js_error *error)
{
    struct packing *packing = &work->packing;
    struct stored_file above = stored_file_examine(packing->source);
    struct stat parent;
    work->companions.count = 0;
    if (fstatat(packing->target_fd, "..", &parent, 0) == 0 && parent.st_ino == above.inode &&
        parent.st_dev == above.device && text_equal(basename(packing->target), "archive"))
        return 0;
    struct pack_item item = {.name = packing->source, .step = {.state = JS_PACK_PASSED_OVER}};
    item_remark(&item,
                "its accounting and host lists are not copied, since %s is a folder of hosts; "
                "--accounting can name them",
                packing->target);
    return packing_report(packing, &item, false, error);
}

/* Accounting lies beside archive/, but making that folder would hide hosts that are there. */
static int open_target(struct pack_work *work, struct js_error *error)
{
    struct packing *packing = &work->packing;
    if (file_make_folders(packing->target, 0777) < 0 ||
        (packing->target_fd = open(packing->target, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_from_errno(error, packing->target);
    bool nested = folder_holds_archive(packing->target) ||
                  (work->companions.count && is_empty(packing->target));
    packing->hosts_path =
        nested ? arena_printf(&work->memory, "%s/archive", packing->target) : packing->target;
    if (!packing->hosts_path)
        return error_no_memory(error);
    if (file_make_folders(packing->hosts_path, 0777) < 0 ||
        (packing->hosts_fd = open(packing->hosts_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_from_errno(error, packing->hosts_path);
    if (packing->remove) /* the folders that were just made must outlast the sources */
        syncfs(packing->hosts_fd);
    return nested || !work->companions.count ? 0 : leave_companions(work, error);
}

static int run_task(void *context, size_t task, struct loader *loader, void **product,
                    struct js_error *error)
{
    (void)product;
    struct pack_work *work = context;
    size_t n_sources = work->starts.count - 1;
    if (task >= n_sources)
        return pack_companion(&work->packing, work->companions.items[task - n_sources], loader,
                              error);
    size_t start = work->starts.items[task];
    return pack_files(&work->packing, work->listing.files.items + start,
                      work->starts.items[task + 1] - start, loader, error);
}

static int read_options(struct packing *packing, const char *const *options, struct js_error *error)
{
    for (; options && options[0]; options += 2) {
        if (!text_equal(options[0], "remove"))
            return error_set(error, EINVAL, "there is no option '%s'", options[0]);
        if (!options[1] || (!text_equal(options[1], "yes") && !text_equal(options[1], "no")))
            return error_set(error, EINVAL, "the option 'remove' is yes or no");
        packing->remove = text_equal(options[1], "yes");
    }
    return 0;
}

static int run(const struct js_archive *archive, struct pack_work *work, struct js_error *error)
{
    bool is_remote = archive_is_remote(archive); /* then segments are joined as they are read */
    if (is_remote && work->packing.remove)
        return error_set(error, ENOTSUP,
                         "%s: packing removes nothing from a server; see `jobstats prune`",
                         archive->path);
    int result = is_remote ? archive_list(archive, archive->path, &work->listing, error)
                           : folder_list(archive->path, &work->listing, error);
    if (!result && !group_files(work))
        result = error_no_memory(error);
    if (!result && archive->holds_archive)
        result = (is_remote ? find_remote_companions : find_companions)(work, error);
    if (result < 0 || (result = open_target(work, error)) < 0 ||
        (result = add_summaries(work, error)) < 0)
        return result;
    work->packing.n_tasks = work->starts.count - 1 + work->companions.count;
    struct pool_job job = {.n_tasks = work->packing.n_tasks, .context = work, .work = run_task};
    return pool_run(&job, archive->n_threads, error);
}

int js_archive_pack(struct js_archive *archive, const char *folder, const char *const *options,
                    js_pack_fn *report, void *context, struct js_error *error)
{
    if (archive_require_whole(archive, "packing", error) < 0)
        return -EPERM;
    if (!archive->path || store_is_url(folder))
        return error_set(error, ENOTSUP,
                         "packing writes to a folder, not to a URL; `jobstats ship` uploads");
    struct pack_work work = {.packing = {.archive = archive,
                                         .source = archive->path,
                                         .target = folder,
                                         .target_fd = -1,
                                         .hosts_fd = -1,
                                         .report = report,
                                         .context = context,
                                         .lock = PTHREAD_MUTEX_INITIALIZER}};
    int result = read_options(&work.packing, options, error);
    if (!result)
        result = run(archive, &work, error);
    if (work.packing.target_fd >= 0)
        close(work.packing.target_fd);
    if (work.packing.hosts_fd >= 0)
        close(work.packing.hosts_fd);
    listing_free(&work.listing);
    free(work.starts.items);
    free(work.companions.items);
    arena_free(&work.memory);
    return result;
}
