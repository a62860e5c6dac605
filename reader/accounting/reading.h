/* One file of accounting in memory, and what the readers of all forms share. */
#ifndef READER_ACCOUNTING_READING_H
#define READER_ACCOUNTING_READING_H

#include "reader/accounting/host_files.h"
#include "reader/accounting/row.h"

struct accounting_line {
    const char *start, *end; /* without the line break */
    const char *next;        /* where the line after it starts */
    size_t number;
};

struct accounting_reading {
    const struct accounting_reader *reader;
    const char *name;
    const char *text, *end; /* *end is 0 */
    const char *resume;     /* rows before it were read on an earlier occasion */
    size_t lines_left_out;  /* the file has so many more before `resume` */
    const char *delimiter;  /* if it is known beforehand */
    char own_delimiter[16]; /* one from sacct --delimiter, as the header shows it */

    struct accounting_state state;
    struct accounting_line
        layout_lines;   /* the header, or the row, that shows how the last rows are laid out */
    bool is_unfinished; /* a row may go on in lines that are not written yet */
    enum date_order order;
    struct zone *zone;
    struct arena memory; /* for one row */
    struct host_files host_files;
    struct pending_job pending;
    bool has_met_job;
    bool proves_owners; /* no job's name can pass for a row of this form */
};

/* Moves on to the next line, or from a zeroed one to the first. False at the end. */
bool reading_next_line(const struct accounting_reading *reading, struct accounting_line *line);

/* Whether it is a comment, or holds only spaces and delimiters. */
bool reading_says_nothing(const struct accounting_line *line);

/* Adds to state.orders_seen what the dates from `resume` on prove. */
void reading_note_orders(struct accounting_reading *reading);

/* row_parse, with the order of day and month that the whole file shows. */
int reading_parse(struct accounting_reading *reading, const struct row *row,
                  struct parsed_row *parsed, struct js_error *error);

/* Steps of this job may follow. */
void reading_note_job(struct accounting_reading *reading, const char *id);

/* Settles a row for which parsing gave `result`: passes it on, or reports the cause that *error
 * holds. Returns 0, or -errno if the reading must stop. */
int reading_settle(struct accounting_reading *reading, const struct accounting_line *line,
                   int result, struct parsed_row *parsed, struct js_error *error);

/* Adds a step to the job that was settled last. 0 or -ENOMEM. */
int reading_add_step(struct accounting_reading *reading, struct accounting_step step,
                     struct js_error *error);

/* Reads a log that has a record on each line. `parse` gives 1 for a record that is not wanted, and
 * otherwise what reading_parse does. Returns 1 or -errno. */
int reading_log(struct accounting_reading *reading,
                int (*parse)(struct accounting_reading *reading, const struct accounting_line *line,
                             struct parsed_row *parsed, struct js_error *error),
                struct js_error *error);

/* If it is one, this also sets layout_lines. */
bool pbs_log_recognise(struct accounting_reading *reading);

/* Each reads its form. 1 if it did, 0 if the text is in another, or -errno. */
int read_sacct_json(struct accounting_reading *reading, struct js_error *error);
int read_pbs_log(struct accounting_reading *reading, struct js_error *error);
int read_lsf_log(struct accounting_reading *reading, struct js_error *error);
int read_rows(struct accounting_reading *reading, struct js_error *error);
int read_lsf_log_below_banner(struct accounting_reading *reading, struct js_error *error);
int read_sacct_json_below_banner(struct accounting_reading *reading, struct js_error *error);

/* Tries them all, and releases what the reading holds. 0 or -errno; -ESTALE, before any record, if
 * the new rows start with steps of a job that was read on an earlier occasion. */
int reading_run(struct accounting_reading *reading, struct js_error *error);

#endif
