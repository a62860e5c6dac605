/* Scans that go on where an earlier one stopped add up to one scan. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory_stream.h"
#include "base/text.h"
#include "reader/runs/files.h"
#include "tests/unit/harness.h"
#include "tests/unit/simulated_host.h"

/* What scans have said, as an index would hold it: a later line replaces one with its key. */
struct findings {
    struct names keys;
    ARRAY(char *) lines;
    struct bytes resume;
    bool resumed;
    char *problems;
};

static void forget(struct findings *findings)
{
    while (findings->lines.count)
        free(findings->lines.items[--findings->lines.count]);
    free(findings->lines.items);
    free(findings->resume.data);
    free(findings->problems);
    names_free(&findings->keys);
    *findings = (struct findings){0};
}

/* Takes over the line, whose key ends at its colon. */
static void note(struct findings *findings, char *line)
{
    char key[100];
    snprintf(key, sizeof key, "%.*s", (int)strcspn(line, ":"), line);
    ssize_t number = names_add(&findings->keys, key);
    REQUIRE(number >= 0 &&
            ((size_t)number < findings->lines.count || ARRAY_PUSH(findings->lines, NULL)));
    free(findings->lines.items[number]);
    findings->lines.items[number] = line;
}

static void note_section(struct findings *findings, const struct file_section *section)
{
    char *line;
    REQUIRE(asprintf(&line, "%zu: %s %" PRId64 " %" PRId64 " %zu %" PRIu64 " %d %" PRId64,
                     section->number, section->full_name, section->first.wall,
                     section->last.monotonic, section->n_samples, section->offset,
                     section->starts_idle, section->interval) > 0);
    note(findings, line);
    for (size_t i = 0; i < section->job_sections.count; i++) {
        const struct job_section *job = &section->job_sections.items[i];
        const char *cpus = rec_fact(job->facts, "cpus");
        REQUIRE(asprintf(&line, "%zu %s %zu: %zu %" PRId64 " %" PRId64 " %" PRIu64 " %d%d%d%d %s",
                         section->number, job->job, job->first_row, job->last_row, job->last.wall,
                         job->begin.wall, job->offset, job->begun, job->ended, job->carried,
                         job->leads, cpus ? cpus : "") > 0);
        note(findings, line);
    }
}

static void scan(const char *folder, struct findings *findings)
{
    struct js_archive *archive = NULL;
    struct listing listing = {0};
    struct sources sources = {0};
    REQUIRE(js_archive_open(folder, (const char *[]){"index", "none", NULL}, &archive, NULL) == 0);
    REQUIRE(archive_list(archive, folder, &listing, NULL) == 0 && listing.files.count == 1);
    REQUIRE(scan_files(listing.files.items, &findings->resume, 1, &(struct scan_options){0},
                       archive, &sources, NULL) == 0);
    struct source *source = sources.list.items[0];
    if (!source->resumed)
        forget(findings);
    for (size_t i = 0; i < source->sections.count; i++)
        note_section(findings, source->sections.items[i]);
    size_t size;
    free(findings->problems);
    FILE *out = memory_stream_open(&findings->problems, &size);
    for (const struct js_problem *problem = source->problems.list.items;
         problem && problem < source->problems.list.items + source->problems.list.count; problem++)
        fprintf(out, "%d %s %s\n", problem->kind, problem->place, problem->cause);
    REQUIRE(fclose(out) == 0);
    struct bytes earlier = findings->resume;
    findings->resume = source->resume;
    findings->resumed = source->resumed;
    source->resume = earlier;
    sources_free(&sources);
    listing_free(&listing);
    js_archive_unref(archive);
}

static void check_against_one_scan(const char *folder, const struct findings *findings)
{
    struct findings whole = {0};
    scan(folder, &whole);
    CHECK_TEXT(findings->problems, whole.problems);
    REQUIRE(findings->lines.count == whole.lines.count);
    for (size_t i = 0; i < whole.lines.count; i++) {
        ssize_t number = names_find(&findings->keys, whole.keys.list.items[i]);
        REQUIRE(number >= 0);
        CHECK_TEXT(findings->lines.items[number], whole.lines.items[i]);
    }
    forget(&whole);
}

TEST(resumed_scans_add_up_wherever_the_file_is_cut)
{
    size_t n_resumed = 0, n_scans = 0;
    for (uint64_t seed = 1; seed <= 8; seed++) {
        const char *folder = test_folder();
        uint64_t random = seed;
        struct bytes file = simulate_host(seed, 0, 300, 30).file;
        for (size_t i = 0; i < seed / 2 % 4 * 4; i++)
            file.data[test_random(&random) % file.size] ^= 1;
        struct findings findings = {0};
        for (size_t size = 0, before = 0; size < file.size; before = size, n_scans++) {
            size += 1 + test_random(&random) % (test_random(&random) % 3 ? file.size / 12 : 300);
            size = size < file.size ? size : file.size;
            char name[64];
            snprintf(name, sizeof name, "1700006400.%zu.jsl", before);
            write_part(folder, 0, seed % 2 ? name : "1700006400.jsl", &file, seed % 2 ? before : 0,
                       size);
            scan(folder, &findings);
            n_resumed += findings.resumed;
            check_against_one_scan(folder, &findings);
        }
        forget(&findings);
        free(file.data);
    }
    CU_ASSERT(10 * n_resumed > 9 * n_scans);
}

TEST(a_scan_goes_on_only_in_the_same_bytes)
{
    const char *folder = test_folder();
    struct bytes file = simulate_host(1, 0, 100, 0).file, other = simulate_host(2, 0, 100, 0).file;
    struct findings findings = {0};
    const struct {
        const char *name;
        const struct bytes *file;
        size_t size;
        bool resumes;
    } steps[] = {{"1.jsl", &file, 50000, false},  {"1.jsl", &file, 60000, true},
                 {"1.jsl", &file, 60000, false},  {"1.jsl", &file, 55000, false},
                 {"1.jsl", &other, 70000, false}, {"1.0.jsl", &other, 70000, true},
                 {"1.0.jsl", &other, 90000, true}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        const char *path = write_part(folder, 0, steps[i].name, steps[i].file, 0, steps[i].size);
        scan(folder, &findings);
        CHECK_NUMBER(findings.resumed, steps[i].resumes);
        check_against_one_scan(folder, &findings);
        unlink(path);
    }
    write_part(folder, 0, "1.0.jsl", &other, 0, 95000);
    write_part(folder, 0, "1.96000.jsl", &other, 96000, other.size);
    scan(folder, &findings);
    CU_ASSERT(!findings.resumed && !findings.resume.size);
    CHECK_CONTAINS(findings.problems, "a hole");
    forget(&findings);
    free(file.data);
    free(other.data);
}
