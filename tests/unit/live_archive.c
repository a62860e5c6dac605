#include "tests/unit/live_archive.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/text.h"
#include "tests/unit/harness.h"

static void open_file(struct test_host *host)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", host->archive, host->name);
    mkdir(path, 0700);
    /* The names fall, so that only the contents can put the files in order. */
    snprintf(path, sizeof path, "%s/%s/%d" REC_LIVE_SUFFIX, host->archive, host->name,
             9999 - host->n_files++);
    host->file = fopen(path, "wbe");
    host->writer = rec_writer_new();
    REQUIRE(host->file && host->writer);
    host->header = (struct rec_header){
        host->name, host->boot_id ? host->boot_id : "boot", host->interval, {0}};
    host->rows = (struct rec_rows){.type = host->type};
}

static void fill_rows(struct test_host *host, const uint64_t *values)
{
    static const char *const one_device[] = {"0", NULL};
    rec_rows_begin(&host->rows);
    for (const char *const *device = host->devices ? host->devices : one_device; *device;
         device++) {
        struct rec_row row;
        REQUIRE(rec_rows_add(&host->rows, *device, strlen(*device), &row) == 0);
        for (size_t key = 0; key < host->type->n_keys; key++, values++)
            if (*values != NOT_READ)
                rec_row_set(row, key, *values);
    }
    rec_rows_end(&host->rows);
}

void test_host_sample(struct test_host *host, int64_t time, const char *mark,
                      const uint64_t *values)
{
    if (!host->file)
        open_file(host);
    fill_rows(host, values);
    struct rec_rows *tables[] = {&host->rows};
    struct rec_job jobs[] = {{"1", host->job_facts}, {host->other_job, {0}}};
    struct rec_mark marks[] = {
        {mark, mark && text_equal(mark, REC_MARK_PROGRAMMED) ? host->type->name : "1", ""}};
    struct rec_sample sample = {&host->header,
                                TEST_EPOCH + time + host->clock_error,
                                1000 * NS_PER_SECOND + time,
                                jobs,
                                host->other_job ? 2 : 1,
                                marks,
                                mark != NULL,
                                tables,
                                1,
                                false};
    const void *bytes;
    size_t size;
    REQUIRE(rec_writer_encode(host->writer, &sample, &bytes, &size) == 0);
    REQUIRE(fwrite(bytes, 1, size, host->file) == size);
}

void test_host_close(struct test_host *host)
{
    if (!host->file)
        return;
    CU_ASSERT(fclose(host->file) == 0);
    host->file = NULL;
    rec_writer_free(host->writer);
    rec_rows_free(&host->rows);
}

struct js_run *test_find_run(const char *archive)
{
    struct js_archive *opened = NULL;
    struct js_run *run = NULL;
    struct js_error error = {0};
    REQUIRE(js_archive_open(archive, (const char *[]){"threads", "3", NULL}, &opened, &error) == 0);
    js_archive_find(opened, "1", &run, &error);
    js_archive_unref(opened);
    CHECK_TEXT(error.message, "");
    REQUIRE(run);
    return run;
}
