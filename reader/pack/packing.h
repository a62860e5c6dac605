/* What the parts of js_archive_pack share. */
#ifndef READER_PACK_PACKING_H
#define READER_PACK_PACKING_H

#include <limits.h>
#include <pthread.h>

#include "reader/pack/feed.h"
#include "reader/pack/output.h"
#include "store/folder.h"

struct packing {
    const struct js_archive *archive;
    const char *source, *target; /* the paths that were given */
    const char *hosts_path;      /* the target's folder of hosts */
    int target_fd, hosts_fd;
    bool remove;
    js_pack_fn *report;
    void *context;
    pthread_mutex_t lock; /* for the report, and n_done */
    size_t n_done, n_tasks;
};

/* One file of samples on its way into the target. */
struct pack_item {
    const char *name;   /* for messages */
    const char *base;   /* its own name, with no folders */
    const char *folder; /* the host folder that it lies in, or NULL */
    struct permissions permissions;
    struct stat home; /* of the folder that it lies in; zeroed for a member of a tar file */
    bool is_written;  /* a daemon has it open */
    struct pack_source source;

    struct js_pack_step step;
    struct packed_outcome outcome;
    char target[PATH_MAX];
    struct js_error remark; /* step.message */
};

/* Packs what is in loader->stored, unless the target has it already, and fills in item->step.
 * It fails only for what must stop all the work, such as a full disk. */
int item_pack(const struct packing *packing, struct pack_item *item, struct loader *loader,
              struct js_error *error);

/* Whether the target holds all of it, as reading back has shown. */
bool item_is_safe(const struct pack_item *item);

#define item_remark(item, ...) error_format(&(item)->remark, 0, __VA_ARGS__)

/* Passes the step to the caller. */
int packing_report(struct packing *packing, struct pack_item *item, bool ends_task,
                   struct js_error *error);

/* A file, a tar file, or a live file's segments in order of offset. */
int pack_files(struct packing *packing, const struct stored_file *files, size_t n_files,
               struct loader *loader, struct js_error *error);

/* Copies accounting, a host list or stored summaries to the same place under the target. */
int pack_companion(struct packing *packing, const char *path, struct loader *loader,
                   struct js_error *error);

#endif
