/* Writes live files of one type and one device, for tests of the reader. */
#ifndef TESTS_LIVE_ARCHIVE_H
#define TESTS_LIVE_ARCHIVE_H

#include <stdio.h>

#include "jobstats.h"
#include "record/writer.h"

#define TEST_EPOCH (INT64_C(1700000400) * NS_PER_SECOND)
#define NOT_READ (UINT64_MAX - 1)

/* Set the first four members. The rest may be changed between samples. */
struct test_host {
    const char *archive, *name;
    const struct rec_type *type;
    int64_t interval;

    const char *boot_id;
    int64_t clock_error; /* of wall time */
    struct rec_facts job_facts;
    const char *other_job;
    const char *const *devices; /* NULL for the one device "0"; else it ends with NULL */

    struct rec_header header;
    struct rec_writer *writer;
    struct rec_rows rows;
    FILE *file;
    int n_files;
};

/* A sample of job "1" at TEST_EPOCH + time. `mark` is a kind of mark, or NULL. */
void test_host_sample(struct test_host *host, int64_t time, const char *mark,
                      const uint64_t *values);

/* Ends the file. A later sample starts another. */
void test_host_close(struct test_host *host);

/* Job "1", with no index. The archive is released already, which the run must survive. */
struct js_run *test_find_run(const char *archive);

#endif
