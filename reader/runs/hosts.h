/* What scans found, in the form in which it is kept: by host, and by job. */
#ifndef READER_RUNS_HOSTS_H
#define READER_RUNS_HOSTS_H

#include "reader/core/period.h"
#include "reader/runs/scan.h"

/* Which file section of which scan. */
struct section_id {
    uint64_t file; /* a file gets a new number whenever it is scanned from its start */
    size_t member, number;
};

/* A file section, without its jobs. */
struct host_section {
    struct section_id id;
    const char *key;    /* of its file */
    const char *suffix; /* of its name in messages: "(MEMBER)" or "" */
    const char *full_name, *cluster;
    struct instant first, last, idle_until;
    bool starts_idle, has_jobs;
    int64_t interval;
    size_t n_samples;
    uint64_t offset, first_position;
    int64_t *jobless;
    size_t n_jobless;
};

/* A job section, apart from its file section. */
struct job_part {
    const char *job;
    const char *host; /* its short name */
    struct section_id id;
    struct period period;               /* by section_time */
    const struct host_section *section; /* while it is being matched */
    struct instant first, last, begin;
    bool begun, ended, carried, leads;
    struct rec_facts facts;
    size_t first_row, last_row;
    uint64_t offset;
};

struct sections {
    ARRAY(const struct host_section *) list; /* by their first samples */
};

/* A file, or a member of a tar file, that has problems. */
struct problem_file {
    struct section_id id; /* its number is not 0 where it is repeated for another host */
    const char *key;
    const char *host;     /* of its samples; "" if it gave none; NULL if it has no time either */
    struct period period; /* from its first sample to its last; else as its name says */
    const struct js_problem *problems;
    size_t n_problems;
};

struct problem_files {
    ARRAY(struct problem_file) list; /* by host, then key */
};

/* Where the matcher learns of hosts. */
struct hosts {
    /* Sets `found` to the sections of a short name that touch the period, some near it, and one
     * after it if there is any. With `follow`, those after it go on past the next that has a job.
     * They last until matching is done. */
    void (*find)(void *context, const char *host, struct period period, bool follow,
                 struct sections *found);
    void *context;
    struct problem_files problem_files;
};

static inline bool part_is_cut(const struct job_part *part)
{
    return !part->carried && rec_fact(part->facts, FACT_CUT_OFF);
}

static inline bool section_id_equal(struct section_id a, struct section_id b)
{
    return a.file == b.file && a.member == b.member && a.number == b.number;
}

/* The wall time of an instant of the section, as if the clock had not stepped since its start. */
static inline int64_t section_time(struct instant first, struct instant at)
{
    int64_t elapsed = instant_elapsed(first, at);
    return first.wall + (elapsed < 0 ? 0 : elapsed < REC_MAX_TIME ? elapsed : REC_MAX_TIME);
}

static inline struct period section_period(const struct host_section *section)
{
    return (struct period){section->first.wall, section_time(section->first, section->last)};
}

/* By their first samples. */
int section_order(const struct host_section *a, const struct host_section *b);

/* The length of the part of a host's name before its domain. */
size_t short_name_length(const char *name);

struct short_name {
    char text[REC_MAX_NAME + 1];
};

struct short_name short_name(const char *name);

/* Two nodes may share a short name. They are told apart only where they sampled at once: else
 * n1.a.org and n1.b.org are one host that was renamed, and two boots are one host's. */
enum clash {
    CLASH_NONE,
    CLASH_OF_BOOTS,
    CLASH_OF_DOMAINS
};

enum clash sections_clash(const struct host_section *a, const struct host_section *b);

/* The worst clash among those that touch the period. */
enum clash sections_find_clash(const struct sections *sections, struct period period);

/* Sets `own` to those that may be of the same node as `one`. False if memory ran out. */
bool sections_of_node(const struct sections *all, const struct host_section *one, enum clash clash,
                      struct sections *own);

/* The first of a host's files with problems; the others follow it. */
size_t problem_files_find(const struct problem_files *problem_files, const char *host);

#endif
