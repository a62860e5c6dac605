#include "probes/sched/report.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "render/format/spell.h"
#include "render/format/table.h"

enum {
    MOST_COLUMNS = 12
};

/* Fills in a row, in the order of the table's columns. */
typedef void row_fn(const struct sched_replay *replay, size_t row, struct cell *cells);

static struct cell name_cell(const struct sched_log *log, uint32_t name)
{
    return cell_text(name ? log->names.list.items[name] : NULL);
}

static struct cell process_cell(const struct sched_log *log, int32_t tid)
{
    uint32_t pid = lookup_get(&log->processes, (uint32_t)tid, 0);
    return cell_number(pid ? (double)pid : NAN);
}

static struct cell time_cell(bool is_unknown, uint64_t nanoseconds)
{
    return is_unknown ? cell_text(NULL) : cell_nanoseconds(nanoseconds);
}

static void thread_row(const struct sched_replay *replay, size_t row, struct cell *cells)
{
    const struct sched_thread *thread = &replay->threads.items[row];
    double wanted = (double)thread->run + (double)thread->wait;
    *cells++ = cell_number(thread->tid);
    *cells++ = process_cell(replay->log, thread->tid);
    *cells++ = name_cell(replay->log, thread->name);
    *cells++ = time_cell(thread->is_unseen, thread->run);
    *cells++ = time_cell(thread->is_unseen, thread->wait);
    *cells++ = cell_quantity(wanted > 0 ? (double)thread->wait / wanted : NAN, "ratio");
    *cells++ = time_cell(thread->is_unseen, thread->longest_wait);
    *cells++ = cell_count(thread->preemptions);
    *cells = cell_count(thread->migrations);
}

static void program_row(const struct sched_replay *replay, size_t row, struct cell *cells)
{
    const struct sched_program *program = &replay->programs.items[row];
    *cells++ = name_cell(replay->log, program->name);
    *cells++ = cell_number(program->tid);
    *cells++ = cell_nanoseconds(program->run);
    *cells++ = cell_nanoseconds(program->delay);
    *cells = cell_count(program->preemptions);
}

static void cpu_row(const struct sched_replay *replay, size_t row, struct cell *cells)
{
    const struct sched_cpu *cpu = &replay->log->cpus.items[row];
    *cells++ = cell_count(cpu->number);
    *cells++ = cell_count(cpu->n_events);
    *cells++ = cpu->knows_loss ? cell_count(cpu->lost) : cell_text(NULL);

    *cells++ = cell_nanoseconds(replay->cores[row].job_run);
    *cells++ = cell_nanoseconds(replay->cores[row].other_run);
    *cells = cell_nanoseconds(replay->cores[row].unknown);
}

static const struct {
    const char *name, *title;
    row_fn *fill;
    size_t most_shown; /* in the text of all tables */
    const char *columns[MOST_COLUMNS];
} tables[ALL_TABLES] = {
    {"threads",
     "Threads, the longest waiting first",
     thread_row,
     30,
     {"tid", "pid", "name", "run_ns", "wait_ns", "wait_share", "longest_wait_ns", "preemptions",
      "migrations"}},
    {"programs",
     "Other programs on their cores; DELAY is while one of the threads waited",
     program_row,
     10,
     {"name", "tid", "run_ns", "delay_ns", "preemptions"}},
    {"cpus", "CPUs", cpu_row, 16, {"cpu", "events", "lost", "job_ns", "others_ns", "unknown_ns"}},
};

static size_t count_rows(const struct sched_replay *replay, enum sched_table which)
{
    return which == TABLE_THREADS    ? replay->threads.count
           : which == TABLE_PROGRAMS ? replay->programs.count
                                     : replay->log->cpus.count;
}

static void print_table(FILE *out, const struct sched_replay *replay, enum format format,
                        enum sched_table which, size_t most)
{
    char titles[MOST_COLUMNS][24];
    const char *columns[MOST_COLUMNS + 1] = {0};
    size_t width = 0, n_rows = count_rows(replay, which), n_shown = 0;
    for (const char *name; (name = tables[which].columns[width]); width++) {
        int length = (int)strlen(name) - (format == FORMAT_TEXT && text_ends(name, "_ns") ? 3 : 0);
        snprintf(titles[width], sizeof titles[width], "%.*s", length, name);
        columns[width] = titles[width];
    }
    /* A table that stands alone carries the doubt in each row. */
    columns[width] = format == FORMAT_TEXT ? NULL : "doubt";
    struct cell cells[MOST_COLUMNS];
    cells[width] = cell_text(sched_replay_doubt(replay));
    struct table table = table_start(out, format, columns);
    for (size_t row = 0; row < n_rows; row++) {
        if (row >= most && !(which == TABLE_CPUS && replay->log->cpus.items[row].lost))
            continue;
        tables[which].fill(replay, row, cells);
        table_add(&table, cells);
        n_shown++;
    }
    table_finish(&table);
    if (n_shown < n_rows)
        fprintf(out, "and %zu more: see --table %s\n", n_rows - n_shown, tables[which].name);
}

static void write_array(struct json *json, const struct sched_replay *replay,
                        enum sched_table which)
{
    json_open(json, tables[which].name, '[');
    for (size_t row = 0; row < count_rows(replay, which); row++) {
        struct cell cells[MOST_COLUMNS];
        tables[which].fill(replay, row, cells);
        json_open(json, NULL, '{');
        for (size_t i = 0; tables[which].columns[i]; i++)
            cell_write_json(json, tables[which].columns[i], &cells[i]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void sched_json_quality(struct json *json, const struct sched_replay *replay)
{
    json_count(json, "begin_ns", replay->log->begin);
    json_count(json, "end_ns", replay->log->end);
    json_text(json, "doubt", sched_replay_doubt(replay));
    write_array(json, replay, TABLE_CPUS);
}

static void print_text(FILE *out, const struct sched_replay *replay)
{
    const struct sched_log *log = replay->log;
    uint64_t n_events = 0;
    for (size_t i = 0; i < log->cpus.count; i++)
        n_events += log->cpus.items[i].n_events;
    fprintf(out, "%" PRIu64 " events on %zu CPUs in %s\n", n_events, log->cpus.count,
            spell_nanoseconds(log->end - log->begin).text);
    if (sched_replay_doubt(replay))
        fprintf(out, "Unreliable: %s.\n", sched_replay_doubt(replay));
    for (enum sched_table which = 0; which < ALL_TABLES; which++) {
        if (!count_rows(replay, which))
            continue;
        fprintf(out, "\n%s\n", tables[which].title);
        print_table(out, replay, FORMAT_TEXT, which, tables[which].most_shown);
    }
}

void sched_print(FILE *out, const struct sched_replay *replay, enum format format,
                 enum sched_table table)
{
    if (table != ALL_TABLES || format == FORMAT_CSV) {
        print_table(out, replay, format, table == ALL_TABLES ? TABLE_THREADS : table, SIZE_MAX);
    } else if (format == FORMAT_TEXT) {
        print_text(out, replay);
    } else {
        struct json json = {.out = out};
        json_open(&json, NULL, '{');
        sched_json_quality(&json, replay);
        write_array(&json, replay, TABLE_THREADS);
        write_array(&json, replay, TABLE_PROGRAMS);
        json_close(&json, '}');
    }
}

void sched_warn(const struct sched_replay *replay, const struct messages *messages)
{
    const struct sched_log *log = replay->log;
    uint64_t lost = 0;
    size_t n_lossy = 0;
    for (size_t i = 0; i < log->cpus.count; i++) {
        lost += log->cpus.items[i].lost;
        n_lossy += log->cpus.items[i].lost > 0;
        if (log->cpus.items[i].is_damaged)
            messages_warn(messages,
                          "%s is damaged after %" PRIu64
                          " events; what its CPU did from then on is unknown",
                          log->cpus.items[i].path, log->cpus.items[i].n_events);
    }
    if (lost)
        messages_warn(messages, "%" PRIu64 " events were lost, on %zu of %zu CPUs%s", lost, n_lossy,
                      log->cpus.count, log->is_dump ? "" : "; try a larger --buffer-size");
    if (log->n_disordered)
        messages_warn(messages, "%" PRIu64 " events are too far out of order to be sorted",
                      log->n_disordered);
    if (log->was_cut_short)
        messages_warn(messages, "the window ended early, at the limit that --max-size sets");
    if (log->is_dump && !log->has_event_table)
        messages_warn(
            messages,
            "the dump has no sched_log_traced_events, so the usual event numbers are assumed; "
            "see --events");
    if (sched_replay_doubt(replay))
        messages_warn(messages, "the figures are unreliable: %s", sched_replay_doubt(replay));
}
