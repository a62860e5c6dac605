#include <limits.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/progress.h"
#include "render/format/spell.h"

struct totals {
    struct table table;
    size_t n_in_state[JS_PACK_FAILED + 1], n_damaged, n_removed;
    uint64_t n_values, source_size, target_size; /* of files of samples */
};

static int take_step(void *context, const struct js_pack_step *step)
{
    struct totals *totals = context;
    if (step->state <= JS_PACK_FAILED)
        totals->n_in_state[step->state]++;
    totals->n_damaged += step->damaged;
    totals->n_removed += step->removed;
    if (step->n_values) {
        totals->n_values += step->n_values;
        totals->source_size += step->source_size;
        totals->target_size += step->target_size;
    }
    if (totals->table.format != FORMAT_TEXT)
        progress_erase();
    if (*step->message)
        cli_warn("%s: %s", step->source, step->message);
    if (totals->table.format != FORMAT_TEXT)
        table_add(&totals->table,
                  (struct cell[]){cell_text(step->source), cell_text(step->target),
                                  cell_text(js_pack_state_name(step->state)),
                                  cell_count(step->n_values), cell_count(step->source_size),
                                  cell_count(step->target_size), cell_count(step->damaged),
                                  cell_count(step->removed), cell_text(step->message)});
    messages_progress(&cli_messages, "%zu of %zu files; %s packed into %s", step->n_done,
                      step->n_total, spell_quantity((double)totals->source_size, "B").text,
                      spell_quantity((double)totals->target_size, "B").text);
    return 0;
}

static void print_count(size_t count, const char *what)
{
    if (count)
        printf(", %zu %s", count, what);
}

static void print_totals(const struct totals *totals)
{
    size_t n_packed = totals->n_in_state[JS_PACK_PACKED];
    printf("%zu file%s packed", n_packed, plural(n_packed));
    print_count(totals->n_in_state[JS_PACK_COPIED], "copied");
    print_count(totals->n_in_state[JS_PACK_PRESENT], "already there");
    print_count(totals->n_in_state[JS_PACK_FAILED], "failed");
    print_count(totals->n_damaged, "damaged");
    print_count(totals->n_removed, "removed");
    if (totals->n_values)
        printf("; %s became %s, %.2f bytes a value",
               spell_quantity((double)totals->source_size, "B").text,
               spell_quantity((double)totals->target_size, "B").text,
               (double)totals->target_size / (double)totals->n_values);
    putchar('\n');
}

static int pack(const struct invocation *invocation)
{
    static const char *const columns[] = {"source",      "target",      "state",   "values",
                                          "source_size", "target_size", "damaged", "removed",
                                          "message",     NULL};
    const char *target = cli_option(invocation, "output"), *source = invocation->arguments[0];
    if (!target || !*target)
        return cli_fail_usage(invocation, "say where the packed files go, with -o DIR");
    struct js_archive *archive;
    int status = cli_open_path(invocation, source, &archive);
    if (status)
        return status;
    const char *const options[] = {"remove", cli_option(invocation, "remove") ? "yes" : "no", NULL};
    struct totals totals = {.table = table_start(stdout, invocation->format, columns)};
    progress_start();
    struct js_error error;
    int result = js_archive_pack(archive, target, options, take_step, &totals, &error);
    char shown[PATH_MAX];
    snprintf(shown, sizeof shown, "%s", js_archive_path(archive));
    js_archive_unref(archive);
    progress_erase();
    if (invocation->format == FORMAT_TEXT) {
        table_abandon(&totals.table);
        print_totals(&totals);
    } else {
        table_finish(&totals.table);
    }
    if (result < 0)
        return cli_fail("%s", error.message);
    if (!totals.n_in_state[JS_PACK_FAILED] && !totals.n_in_state[JS_PACK_PACKED] &&
        !totals.n_in_state[JS_PACK_COPIED] && !totals.n_in_state[JS_PACK_PRESENT])
        return cli_fail("%s: there is nothing to pack", shown);
    return totals.n_in_state[JS_PACK_FAILED] ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct option_spec options[] = {
    {"output", 'o', "DIR", "the archive to pack into; it may be SOURCE itself"},
    {"remove", 0, NULL, "remove each sound, finished source once its packed file proves equal"},
    {0},
};

const struct command pack_command = {
    .name = "pack",
    .arguments = "SOURCE -o DIR",
    .summary = "Pack a file or an archive, of jobstats or TACC Stats; run it again to resume",
    .example = "jobstats pack /scratch/tacc_stats -o /data/jobstats",
    .page = "archive.md",
    .reads = READS_NAMED_FILES,
    .options = options,
    .fewest_arguments = 1,
    .most_arguments = 1,
    .run = pack,
};
