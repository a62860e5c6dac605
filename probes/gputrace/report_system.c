/* System information: what rocminfo says. */
#include <unistd.h>

#include "base/spawn.h"
#include "base/text.h"
#include "probes/gputrace/report.h"
#include "render/format/spell.h"

enum {
    LARGEST_SYSTEM_FILE = 16 << 20
};

static bool ask(const char *program, struct bytes *text)
{
    struct spawn_options options = {.largest_output = LARGEST_SYSTEM_FILE};
    struct spawn_result answer = {.output = *text};
    bool answered = spawn_run((const char *const[]){program, NULL}, options, &answer, NULL) == 0 &&
                    !answer.status;
    *text = answer.output;
    text->size = answered ? text->size : 0;
    return answered;
}

static int read_named(const char *path, struct bytes *text, struct js_error *error)
{
    int result = file_read(path, LARGEST_SYSTEM_FILE, text);
    if (result == -EFBIG)
        return error_set(error, EFBIG, "%s: larger than the limit of %d bytes", path,
                         LARGEST_SYSTEM_FILE);
    return result < 0 ? error_set(error, -result, "%s: %s", path, strerror(-result)) : 0;
}

int gputrace_find_system(struct gputrace *job, const char *path, struct js_error *error)
{
    char origin[320], host[256] = "";
    if (path || (path = job->trace.system_file)) {
        int result = read_named(path, &job->system, error);
        if (result < 0)
            return result;
        snprintf(origin, sizeof origin, "System information: from %s", path);
    } else if (ask("rocminfo", &job->system) || ask("/opt/rocm/bin/rocminfo", &job->system)) {
        gethostname(host, sizeof host - 1);
        snprintf(origin, sizeof origin, "System information: from rocminfo on %s, at conversion",
                 host);
    } else {
        snprintf(origin, sizeof origin,
                 "System information: only from the trace; rocminfo did not run");
    }
    int result = gpu_read_system(&job->trace, origin, error);
    return result < 0 || !job->system.size ? result
                                           : gpu_read_system(&job->trace, job->system.data, error);
}

int gputrace_write_system(struct gputrace *job, const struct output *file, enum gpu_kind kind,
                          struct js_error *error)
{
    (void)kind, (void)error;
    if (job->system.size)
        fwrite(job->system.data, 1, job->system.size, file->stream);
    for (size_t i = 0; !job->system.size && i < job->trace.facts.count; i++) {
        print_safely(file->stream, job->trace.facts.items[i].name);
        fputs(": ", file->stream);
        print_safely(file->stream, job->trace.facts.items[i].value);
        putc('\n', file->stream);
    }
    return 0;
}
