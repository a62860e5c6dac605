#include "daemon/sampling/self.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/common/scan.h"

#define STATM "/proc/self/statm"

enum {
    MISSED,
    LOST,
    LATE,
    CPU_TIME,
    RESIDENT
};

static const char *const names[] = {"missed", "lost", "late", "cpu_time", "resident"};

bool self_open(struct self *self, const struct catalog *catalog, struct arena *arena, bool one_shot)
{
    self->statm = one_shot ? -1 : open(STATM, O_RDONLY | O_CLOEXEC);
    self->page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    const struct catalog_type *type = catalog_type(catalog, "jobstatsd");
    if (!type || !(self->table.type = catalog_schema(type, arena)))
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if ((self->keys[i] = rec_key_index(self->table.type, names[i])) < 0)
            return false;
    return true;
}

void self_follow_fork(struct self *self)
{
    if (self->statm >= 0)
        close(self->statm);
    self->statm = open(STATM, O_RDONLY | O_CLOEXEC);
}

void self_close(struct self *self)
{
    if (self->statm >= 0)
        close(self->statm);
    rec_rows_free(&self->table);
}

static void read_memory(struct self *self, struct rec_row row)
{
    char text[128] = "";
    const char *at = text;
    uint64_t size, pages;
    if (pread(self->statm, text, sizeof text - 1, 0) > 0 && scan_u64(&at, &size) &&
        scan_u64(&at, &pages)) {
        self->resident = pages * self->page_size;
        rec_row_set(row, self->keys[RESIDENT], self->resident);
    }
}

void self_read(struct self *self, const struct loss_counts *losses)
{
    struct rec_row row;
    rec_rows_begin(&self->table);
    if (rec_rows_add(&self->table, "-", 1, &row) < 0)
        return;
    rec_row_set(row, self->keys[MISSED], losses->missed);
    rec_row_set(row, self->keys[LOST], losses->lost);
    rec_row_set(row, self->keys[LATE], losses->late);
    if (self->statm >= 0) {
        self->cpu_time = (uint64_t)clock_read(CLOCK_PROCESS_CPUTIME_ID) / 1000;
        rec_row_set(row, self->keys[CPU_TIME], self->cpu_time);
        read_memory(self, row);
    }
    rec_rows_end(&self->table);
}
