/* A second program on render/, with nothing of the command's.
 * helper-render ARCHIVE JOB text|json|page|plot|FILE_ENDING OUTPUT
 * All that it has to say, warnings and errors too, goes to OUTPUT.log. */
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "render/export/export.h"
#include "render/job/report.h"
#include "render/page/page.h"
#include "render/plot/source.h"

static void log_warning(void *log, const char *text)
{
    fprintf(log, "warning: %s\n", text);
}

static int write_page(FILE *out, struct js_run *run, struct js_error *error)
{
    struct js_summary *summary = NULL;
    int result = js_run_summarize(run, &summary, error);
    if (!result)
        result =
            job_page_write(out, run, summary, &(struct job_page_options){NAN, NAN, false}, error);
    js_summary_free(summary);
    return result;
}

static int render(FILE *out, struct js_run *run, const char *what, const struct messages *messages,
                  struct js_error *error)
{
    const struct export_format *format = export_format_of(what);
    if (format) {
        struct export export = {run, .output = {out, .name = "the stream"}, .messages = messages};
        int result = export_check(&export, error);
        return result < 0 ? result : format->write(&export, error);
    }
    if (text_equal(what, "page"))
        return write_page(out, run, error);
    if (text_equal(what, "plot"))
        return plot_write(out, run,
                          (struct plot_request){.type = "cpu", .key = "user", .messages = messages},
                          &(struct plot_layout){PLOT_SVG, 900, 360, false}, error);
    struct report_options options = {.format =
                                         text_equal(what, "json") ? FORMAT_JSON : FORMAT_TEXT};
    return job_write(out, run, &options, messages, error);
}

static int open_and_render(char **argv, FILE *out, FILE *log)
{
    struct messages messages = {.warn = log_warning, .context = log};
    struct js_archive *archive = NULL;
    struct js_run *run = NULL;
    struct js_error error;
    bool good = js_archive_open(argv[1], NULL, &archive, &error) == 0 &&
                job_find(archive, argv[2], &run, &messages, &error) == 0 &&
                render(out, run, argv[3], &messages, &error) == 0;
    if (!good)
        fprintf(log, "error: %s\n", error.message);
    js_run_unref(run);
    js_archive_unref(archive);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    char log_path[PATH_MAX];
    snprintf(log_path, sizeof log_path, "%s.log", argv[4]);
    FILE *out = fopen(argv[4], "we"), *log = fopen(log_path, "we");
    bool is_ready = out && log && setvbuf(out, NULL, _IONBF, 0) == 0; /* so that it fails at once */
    int status = is_ready ? open_and_render(argv, out, log) : 2;
    if (out)
        fclose(out);
    if (log)
        fclose(log);
    return status;
}
