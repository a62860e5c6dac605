#include "reader/runs/spill.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "reader/input/files.h"
#include "reader/runs/run.h"

struct spilled_member {
    const struct source *source;
    bool copied;
    uint64_t offset;
    size_t size;
};

struct pass {
    struct spill *spill;
    const char *path;
};

static int list_members(struct js_run *run, struct js_error *error)
{
    for (size_t i = 0; i < run->info.n_hosts; i++) {
        struct section_range sections = inventory_host(run->inventory, run->spans[i].info.name);
        for (size_t j = 0; j < sections.count; j++) {
            const struct source *source = sections.items[j]->source;
            if (source->member && span_overlaps(&run->spans[i], sections.items[j]) &&
                !ARRAY_PUSH(run->spill.members, (struct spilled_member){.source = source}))
                return error_no_memory(error);
        }
    }
    return 0;
}

static int start(struct js_run *run, struct js_error *error)
{
    run->spill.members.count = 0;
    int result = list_members(run, error);
    if (result < 0)
        return result;
    run->spill.fd = file_open_nameless(error);
    return run->spill.fd < 0 ? run->spill.fd : 0;
}

static struct spilled_member *find_member(const struct spill *spill, const char *path,
                                          size_t number)
{
    for (size_t i = 0; i < spill->members.count; i++) {
        const struct source *source = spill->members.items[i].source;
        if (source->member == number && text_equal(source->path, path))
            return &spill->members.items[i];
    }
    return NULL;
}

static int copy_member(void *context, size_t number, const char *name, struct loader *loader)
{
    (void)name;
    const struct pass *pass = context;
    struct spill *spill = pass->spill;
    struct spilled_member *member = find_member(spill, pass->path, number);
    if (!member || member->copied)
        return 0;
    if (lseek(spill->fd, (off_t)spill->size, SEEK_SET) < 0)
        return -errno;
    int result = file_write_all(spill->fd, loader->stored.data, loader->stored.size);
    if (result < 0)
        return result;
    *member = (struct spilled_member){member->source, true, spill->size, loader->stored.size};
    spill->size += member->size;
    return 0;
}

static int locate(struct js_run *run, const struct source *source, struct loader *loader,
                  struct spilled_member *found, struct js_error *error)
{
    int result = run->spill.fd < 0 ? start(run, error) : 0;
    if (result < 0)
        return result;
    const struct spilled_member *member = find_member(&run->spill, source->path, source->member);
    if (member && !member->copied) {
        struct problems reported_already = {0};
        result =
            archive_tar_each(run->archive, source->path, loader, copy_member,
                             &(struct pass){&run->spill, source->path}, &reported_already, error);
        problems_free(&reported_already);
    }
    if (result == -EREMOTEIO)
        return result;
    if (result < 0) {
        errno = -result;
        return error_set(error, -result, "%s: cannot copy it to a temporary file (see TMPDIR): %m",
                         source->name);
    }
    if (!member || !member->copied)
        return error_set(error, ESTALE, "%s: it changed while it was being read", source->name);
    *found = *member;
    return 0;
}

int spill_read(struct js_run *run, const struct source *source, struct loader *loader,
               struct js_error *error)
{
    struct spilled_member member = {0};
    pthread_mutex_lock(&run->spill.lock);
    int result = locate(run, source, loader, &member, error);
    pthread_mutex_unlock(&run->spill.lock);
    if (result < 0)
        return result;
    if (bytes_reserve(&loader->stored, member.size) < 0)
        return error_no_memory(error);
    for (size_t done = 0; done < member.size;) {
        ssize_t got = pread(run->spill.fd, loader->stored.data + done, member.size - done,
                            (off_t)(member.offset + done));
        if (got <= 0)
            return error_set(error, EIO, "%s: cannot read its temporary copy", source->name);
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
