#include "cli/results.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/output_file.h"
#include "probes/compare/origin.h"

int results_locate(const struct invocation *invocation, struct result_folder *stored,
                   const char **top)
{
    struct js_error error;
    *stored = (struct result_folder){.path = cli_option(invocation, "results"), .warn = cli_warn};
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, children cannot be waited for */
    int result = git_find_top(&stored->arena, top, &error);
    if (!stored->path)
        stored->path = *top ? arena_printf(&stored->arena, "%s/.jobstats", *top) : ".jobstats";
    if (result < 0) {
        cli_warn("%s; going on without commits", error.message);
        *top = NULL;
    }
    return stored->path ? 0 : cli_fail("out of memory");
}

int results_prepare(struct result_folder *stored)
{
    bool is_new = access(stored->path, F_OK) < 0;
    const char *inside = arena_printf(&stored->arena, "%s/.", stored->path);
    const char *ignore = arena_printf(&stored->arena, "%s/.gitignore", stored->path);
    if (!inside || !ignore || file_make_folders(stored->path, 0777) < 0 || access(inside, W_OK) < 0)
        return cli_fail("cannot write in %s: %m", stored->path);
    /* Only with a new folder: whoever wants to commit results deletes this file. */
    int fd = is_new ? open(ignore, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    if (fd >= 0) {
        file_write_all(fd, "*\n", 2);
        close(fd);
    }
    return 0;
}

/* Writes the stacks if there are any, else the result. */
static int write_file(const char *path, const struct result *result, const struct stacks *stacks)
{
    struct output_file file;
    struct js_error error;
    if (!path)
        return cli_fail("out of memory");
    int status = output_file_open(&file, path);
    if (status)
        return status;
    int written = stacks ? stacks_write(file.output.stream, stacks, &error)
                         : result_write(file.output.stream, result, &error);
    return output_file_close(&file, written < 0 ? cli_fail("%s: %s", path, error.message) : 0);
}

/* The result's own file comes last, and until it is there the others mean nothing. */
int results_store(struct result_folder *stored, struct result *result)
{
    struct js_error error;
    const char *paths[MOST_MEASUREMENTS] = {0};
    int status = result_folder_name(stored, result, &error) < 0 ? cli_fail("%s", error.message) : 0;
    for (size_t i = 0; i < result->n_measurements && !status; i++) {
        const struct measurement *measurement = &result->measurements[i];
        if (measurement->stack_seconds > 0) {
            paths[i] = result_stacks_path(measurement, &stored->arena);
            status = write_file(paths[i], result, &measurement->stacks);
        }
    }
    if (!status)
        status = write_file(result->path, result, NULL);
    for (size_t i = 0; i < result->n_measurements && status; i++)
        if (paths[i])
            unlink(paths[i]);
    return status;
}
