#include "reader/runs/spill.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "reader/input/files.h"
#include "reader/runs/run.h"

struct spilled_member {
    const struct span_file *file;
    bool copied;
    uint64_t offset;
    size_t size;
};

struct spill_pass {
    struct spill *spill;
    const char *path;
};

static int by_place(const void *left, const void *right)
{
    const struct span_file *a = ((const struct spilled_member *)left)->file,
                           *b = ((const struct spilled_member *)right)->file;
    return a->member != b->member ? ORDER(a->member, b->member) : strcmp(a->path, b->path);
}

static bool list_members(struct spill *spill, const struct js_run *run)
{
    for (size_t i = 0; i < run->info.n_hosts; i++)
        for (size_t j = 0; j < run->spans[i].n_files; j++)
            if (run->spans[i].files[j].member &&
                !ARRAY_PUSH(spill->members,
                            (struct spilled_member){.file = &run->spans[i].files[j]}))
                return false;
    return true;
}

static int start(struct spilled_runs runs, struct js_error *error)
{
    struct spill *spill = runs.spill;
    spill->members.count = 0;
    for (size_t i = 0; i < runs.n_runs; i++)
        if (!list_members(spill, runs.runs[i]))
            return error_no_memory(error);
    ARRAY_SORT(spill->members, by_place);
    size_t n_kept = 0;
    for (size_t i = 0; i < spill->members.count; i++)
        if (!n_kept || by_place(&spill->members.items[n_kept - 1], &spill->members.items[i]))
            spill->members.items[n_kept++] = spill->members.items[i];
    spill->members.count = n_kept;
    spill->fd = file_open_nameless(NULL, error);
    return spill->fd < 0 ? spill->fd : 0;
}

static struct spilled_member *find_member(const struct spill *spill, const char *path,
                                          size_t number)
{
    struct spilled_member wanted = {.file = &(struct span_file){.path = path, .member = number}};
    return bsearch(&wanted, spill->members.items, spill->members.count, sizeof wanted, by_place);
}

static int copy_member(void *context, size_t number, const char *name, struct loader *loader)
{
    (void)name;
    const struct spill_pass *pass = context;
    struct spill *spill = pass->spill;
    struct spilled_member *member = find_member(spill, pass->path, number);
    if (!member || member->copied)
        return 0;
    if (lseek(spill->fd, (off_t)spill->size, SEEK_SET) < 0)
        return -errno;
    int result = file_write_all(spill->fd, loader->stored.data, loader->stored.size);
    if (result < 0)
        return result;
    *member = (struct spilled_member){member->file, true, spill->size, loader->stored.size};
    spill->size += member->size;
    return 0;
}

static int locate(struct spilled_runs runs, const struct span_file *file, struct loader *loader,
                  struct spilled_member *found, struct js_error *error)
{
    int result = runs.spill->fd < 0 ? start(runs, error) : 0;
    if (result < 0)
        return result;
    const struct spilled_member *member = find_member(runs.spill, file->path, file->member);
    if (member && !member->copied) {
        struct problems reported_already = {0};
        result = archive_tar_each(runs.runs[0]->archive, file->path, loader, copy_member,
                                  &(struct spill_pass){runs.spill, file->path}, &reported_already,
                                  error);
        problems_free(&reported_already);
    }
    if (result == -EREMOTEIO)
        return result;
    if (result < 0) {
        errno = -result;
        return error_set(error, -result, "%s: cannot copy it to a temporary file (see TMPDIR): %m",
                         file->name);
    }
    if (!member || !member->copied)
        return error_set(error, ESTALE, "%s: it changed while it was being read", file->name);
    *found = *member;
    return 0;
}

int spill_read(struct spilled_runs runs, const struct span_file *file, struct loader *loader,
               struct js_error *error)
{
    struct spilled_member member = {0};
    pthread_mutex_lock(&runs.spill->lock);
    int result = locate(runs, file, loader, &member, error);
    pthread_mutex_unlock(&runs.spill->lock);
    if (result < 0)
        return result;
    if (bytes_reserve(&loader->stored, member.size) < 0)
        return error_no_memory(error);
    for (size_t done = 0; done < member.size;) {
        ssize_t got = pread(runs.spill->fd, loader->stored.data + done, member.size - done,
                            (off_t)(member.offset + done));
        if (got <= 0)
            return error_set(error, EIO, "%s: cannot read its temporary copy", file->name);
        done += (size_t)got;
    }
    bytes_finish(&loader->stored, member.size);
    return 0;
}

void spill_free(struct spill *spill)
{
    if (spill->fd >= 0)
        close(spill->fd);
    free(spill->members.items);
    pthread_mutex_destroy(&spill->lock);
}
