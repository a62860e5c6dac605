/* A run as a row of a layer's table `runs`. */
#ifndef READER_INDEX_ROWS_H
#define READER_INDEX_ROWS_H

#include "reader/index/index.h"

/* A column for each metric follows these: m0, m1 and so on. `began` and `ended` are the seconds
 * between which the run was charged. `owner` and `owner_account` are as run_owner has them, with ""
 * for unknown, where that is not as `user` and `account`. */
/* clang-format off */
#define RUN_COLUMNS(X)                                                                         \
    X(item) X(number) X(own_number) X(array_id) \
    X(job) X(cluster) X(user) X(account) X(partition) X(name)  \
    X(state) X(exit_code) X(program) X(host) X(other_hosts) X(node_list) X(time) X(has_start)      \
    X(length) X(running_until) X(watch_before) X(watch_until) X(submit) X(began) X(elapsed)     \
    X(time_limit) X(nodes) X(hosts) X(cores) X(gpu_count) X(memory_request) X(cpu_seconds)     \
    X(gpu_seconds) X(pruned) X(has_files) X(wants_host_list) X(recent_rules) X(rules)          \
    X(summary_until) X(findings) X(waste) X(sampled_cores) X(seconds) X(shares) X(ended)                 \
    X(gpu_waste) X(sampled_gpu_seconds) X(joules) X(owner) X(owner_account)
/* clang-format on */

enum run_column {
#define NUMBER_COLUMN(name) RUN_##name,
    RUN_COLUMNS(NUMBER_COLUMN)
#undef NUMBER_COLUMN
    N_RUN_COLUMNS
};

/* Gives the archive's metrics columns, if they have none. */
void rows_add_metrics(struct index *index);

/* The number of a metric's column, or -1. */
int rows_metric_column(const struct index *index, size_t metric);

/* Whether `take` gives -EEXIST for a host in a row's columns `host`, `other_hosts`, `node_list`. */
bool row_has_host(struct index *index, const char *host, const char *others, const char *node_list,
                  int (*take)(void *context, const char *host, struct js_error *error),
                  void *context);

/* Binds all but `item`, for a statement whose parameters are the columns. Text is copied. */
void row_bind(struct index *index, sqlite3_stmt *insert, const struct run_records *runs,
              size_t which);

#endif
