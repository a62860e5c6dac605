/* GPFS (IBM Storage Scale), through its program mmpmon, which gives a line for each file system:
 *
 *   _fs_io_s_ _n_ 10.0.0.6 _nn_ n06 _rc_ 0 _t_ 1579358234 _tu_ 53212 _cl_ east _fs_ work _d_ 48 \
 *       _br_ 2056074 _bw_ 748392 _oc_ 2377 _cc_ 2201 _rdc_ 5942 _wc_ 1887 _dir_ 409 _iu_ 544
 *
 * A read lasts until all of mmpmon's processes have gone, so those that are stuck cannot pile up.
 * Only this source's thread waits for them. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/spawn.h"
#include "base/text.h"
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

#define MMPMON "/usr/lpp/mmfs/bin/mmpmon"
#define REQUEST "once fs_io_s\n"
#define TIMEOUT "5" /* seconds */

static const char *const keys[] = {"read_bytes", "write_bytes", "opens",    "closes",
                                   "reads",      "writes",      "readdirs", "inode_updates"};
static const char *const labels[COUNT_OF(keys)] = {" _br_ ",  " _bw_ ", " _oc_ ",  " _cc_ ",
                                                   " _rdc_ ", " _wc_ ", " _dir_ ", " _iu_ "};

struct gpfs {
    struct rec_rows *table;
    const char *program, *timeout;
    char answer[256 * 512]; /* GPFS mounts at most 256 file systems */
};

static int gpfs_open(struct source *source, void *state)
{
    struct gpfs *gpfs = state;
    const char *program = source_setting(source, "mmpmon", NULL);
    if (source_command_pid(source))
        return source_absent(source, "only root may ask GPFS");
    if (!program && !(source_is_live(source) && source_exists(source, MMPMON)))
        return source_absent(source, "GPFS is not installed");
    gpfs->program = program ? program : MMPMON;
    gpfs->timeout = source_setting(source, "timeout", TIMEOUT);
    gpfs->table = source_table(source, "gpfs", keys, COUNT_OF(keys));
    return gpfs->table ? 0 : -EINVAL;
}

/* The daemon's unit forbids kill, so the child sets its own alarm, which outlasts exec. It comes a
 * second after mmpmon should have given up by itself. */
static _Noreturn void run_mmpmon(const struct gpfs *gpfs, int channel)
{
    const char *const words[] = {gpfs->program, "-p", "-s", "-t", gpfs->timeout, NULL};
    uint64_t seconds = 0;
    sigset_t none;
    text_to_u64(gpfs->timeout, &seconds);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    alarm((unsigned)seconds + 1);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(channel, stream);
    _exit(spawn_exec((char *const *)words));
}

/* Fills gpfs->answer. Gives mmpmon's status as a shell would, or -errno. */
static int ask(struct source *source, struct gpfs *gpfs)
{
    int channel, wait_status = 0;
    pid_t child = spawn_fork(SOCK_STREAM, &channel);
    if (child < 0)
        return error_from_errno(source_error(source), gpfs->program);
    if (!child)
        run_mmpmon(gpfs, channel);
    send(channel, REQUEST, strlen(REQUEST), MSG_NOSIGNAL);
    shutdown(channel, SHUT_WR);
    size_t size = 0, room = sizeof gpfs->answer - 1;
    for (ssize_t got = 1; got > 0 && size < room;) {
        got = TEMP_FAILURE_RETRY(read(channel, gpfs->answer + size, room - size));
        size += got > 0 ? (size_t)got : 0;
    }
    gpfs->answer[size] = '\0';
    close(channel);
    TEMP_FAILURE_RETRY(waitpid(child, &wait_status, 0));
    return spawn_shell_status(wait_status);
}

static const char *after(const char *line, const char *label)
{
    const char *at = strstr(line, label);
    return at ? at + strlen(label) : "";
}

static void add_row(struct source *source, struct gpfs *gpfs, const char *line)
{
    const char *at = after(line, " _fs_ ");
    char name[REC_MAX_NAME + 1];
    struct rec_row row;
    if (!strstr(line, " _rc_ 0 ") || !scan_word(&at, ' ', name, sizeof name) ||
        !source_row(source, gpfs->table, name, &row))
        return;
    for (size_t key = 0; key < COUNT_OF(keys); key++) {
        uint64_t value;
        at = after(line, labels[key]);
        if (scan_u64(&at, &value))
            rec_row_set(row, key, value);
    }
}

static int gpfs_read(struct source *source, void *state)
{
    struct gpfs *gpfs = state;
    int status = ask(source, gpfs);
    if (status < 0)
        return status;
    if (status == spawn_shell_status(SIGALRM))
        return source_fail(source, ETIMEDOUT, "%s gave no answer in %s s", gpfs->program,
                           gpfs->timeout);
    bool has_answered = false;
    /* A line that was cut short may end within a number. */
    for (char *line = gpfs->answer, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        if (text_starts(line, "_fs_io_s_ ")) {
            has_answered = true;
            add_row(source, gpfs, line);
        }
    }
    char said[200];
    return has_answered
               ? 0
               : source_fail(source, EIO, "%s gave no figures, and status %d: %s", gpfs->program,
                             status, text_printable(said, sizeof said, gpfs->answer));
}

static int check_setting(const char *name, const char *value, struct js_error *error)
{
    uint64_t seconds;
    if (text_equal(name, "mmpmon"))
        return *value == '/' ? 0 : error_set(error, EINVAL, "expected the whole path of mmpmon");
    return text_to_u64(value, &seconds) && seconds >= 1 && seconds <= 3600
               ? 0
               : error_set(error, EINVAL, "expected whole seconds, from 1 to 3600");
}

const struct source_class gpfs_source = {
    .name = "gpfs",
    .about = "traffic and operations of GPFS file systems",
    .state_size = sizeof(struct gpfs),
    .may_block = true,
    .needs = {MMPMON},
    .settings = "mmpmon timeout",
    .check_setting = check_setting,
    .open = gpfs_open,
    .read = gpfs_read,
};
