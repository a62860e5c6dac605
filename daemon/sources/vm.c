/* /proc/vmstat. A site records more of it by adding keys to the type.
 *
 *   pgpgin 7344136
 *   pgpgout 1541180581
 */
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

struct vm {
    struct rec_rows *table;
    struct source_file *file;
    struct scan_layout layout;
};

static int vm_open(struct source *source, void *state)
{
    struct vm *vm = state;
    vm->table = source_table(source, "vm", NULL, 0);
    vm->file = source_file(source, SOURCE_FILE_LINES, "/proc/vmstat");
    return vm->table && vm->file ? 0 : -EINVAL;
}

static int vm_read(struct source *source, void *state)
{
    struct vm *vm = state;
    struct rec_row row;
    const char *text = source_file_read(vm->file);
    if (!text)
        return -errno;
    if (source_row(source, vm->table, "-", &row) &&
        !scan_named(&vm->layout, text, 0, vm->table->type, row))
        return source_fail(source, EBADMSG, "/proc/vmstat holds no known key");
    return 0;
}

const struct source_class vm_source = {
    .name = "vm",
    .about = "paging and memory reclaim",
    .state_size = sizeof(struct vm),
    .open = vm_open,
    .read = vm_read,
};
