/* System information: what rocminfo says. */
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"
#include "probes/gputrace/report.h"
#include "render/format/spell.h"

enum {
    LARGEST_SYSTEM_FILE = 16 << 20
};

static bool run_into(const char *program, int fd)
{
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions))
        return false;
    pid_t pid;
    int status = -1;
    if (!posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO) &&
        !posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) &&
        !posix_spawnp(&pid, program, &actions, NULL, (char *[]){(char *)program, NULL}, environ))
        waitpid(pid, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

static bool ask(const char *program, struct bytes *answer)
{
    int fd = memfd_create("rocminfo", MFD_CLOEXEC);
    if (fd < 0)
        return false;
    char path[40];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    bool answered = run_into(program, fd) && file_read(path, LARGEST_SYSTEM_FILE, answer) == 0;
    close(fd);
    return answered;
}

static int read_named(const char *path, struct bytes *text)
{
    int result = file_read(path, LARGEST_SYSTEM_FILE, text);
    if (result == -EFBIG)
        return cli_fail("%s: larger than the limit of %d bytes", path, LARGEST_SYSTEM_FILE);
    return result < 0 ? cli_fail("%s: %s", path, strerror(-result)) : 0;
}

int gputrace_find_system(struct gputrace *job, const char *path)
{
    struct js_error error;
    char origin[320], host[256] = "";
    if (path || (path = job->trace.system_file)) {
        int status = read_named(path, &job->system);
        if (status)
            return status;
        snprintf(origin, sizeof origin, "System information: from %s", path);
    } else if (ask("rocminfo", &job->system) || ask("/opt/rocm/bin/rocminfo", &job->system)) {
        gethostname(host, sizeof host - 1);
        snprintf(origin, sizeof origin, "System information: from rocminfo on %s, at conversion",
                 host);
    } else {
        snprintf(origin, sizeof origin,
                 "System information: only from the trace; rocminfo did not run");
    }
    if (gpu_read_system(&job->trace, origin, &error) < 0 ||
        (job->system.size && gpu_read_system(&job->trace, job->system.data, &error) < 0))
        return cli_fail("%s", error.message);
    return 0;
}

int gputrace_write_system(struct gputrace *job, const struct output_file *file, enum gpu_kind kind)
{
    (void)kind;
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
