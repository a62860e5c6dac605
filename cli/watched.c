#include "cli/watched.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/spawn.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/program_names.h"
#include "cli/sibling.h"
#include "record/message.h"

/* What does not fit is left off. */
struct packet {
    struct message_writer writer;
    char data[65536];
};

static bool begin_packet(struct packet *packet)
{
    FILE *stream = fmemopen(packet->data, sizeof packet->data, "w");
    if (stream)
        packet->writer = message_begin(stream, MESSAGE_VERSION);
    return stream;
}

static void send_packet(const struct watched *watched, struct packet *packet)
{
    fflush(packet->writer.out);
    long size = ftell(packet->writer.out);
    fclose(packet->writer.out);
    send(watched->channel, packet->data, size > 0 ? (size_t)size : 0, MSG_NOSIGNAL);
}

static void put_fact(struct packet *packet, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    message_put_text(packet->writer, name);
    message_put_text(packet->writer, value);
}

static void put_number_fact(struct packet *packet, const char *name, unsigned number)
{
    char text[16];
    snprintf(text, sizeof text, "%u", number);
    put_fact(packet, name, text);
}

/* The CPUs that we may use, which the command inherits. */
static void put_cpus(struct packet *packet)
{
    static const char label[] = "Cpus_allowed_list:\t";
    FILE *status = fopen("/proc/self/status", "re");
    char *line = NULL;
    size_t size = 0;
    while (status && getline(&line, &size, status) > 0) {
        line[strcspn(line, "\n")] = '\0';
        if (text_starts(line, label))
            put_fact(packet, "cpus", line + strlen(label));
    }
    free(line);
    if (status)
        fclose(status);
}

/* The program's name only: arguments can hold secrets. */
static void send_begin(const struct watched *watched)
{
    struct packet packet;
    if (!begin_packet(&packet))
        return;
    const struct passwd *user = getpwuid(getuid());
    message_put_text(packet.writer, watched->job);
    put_fact(&packet, "name", basename(watched->command[0]));
    /* It stands if the command ends before the sampler has seen any program. */
    put_fact(&packet, "program", basename(watched->command[0]));
    put_fact(&packet, "user", user ? user->pw_name : NULL);
    put_number_fact(&packet, "uid", getuid());
    put_cpus(&packet);
    put_fact(&packet, "process_tree", "yes");
    send_packet(watched, &packet);
}

static void send_end(const struct watched *watched, const struct rusage *used)
{
    struct packet packet;
    if (!begin_packet(&packet))
        return;
    message_put_number(packet.writer,
                       (uint64_t)used->ru_utime.tv_sec * 1000000 + used->ru_utime.tv_usec);
    message_put_number(packet.writer,
                       (uint64_t)used->ru_stime.tv_sec * 1000000 + used->ru_stime.tv_usec);
    message_put_number(packet.writer, (uint64_t)used->ru_maxrss * 1024);
    put_number_fact(&packet, "exit_code", (unsigned)spawn_shell_status(watched->wait_status));
    send_packet(watched, &packet);
}

static int start_child(struct watched *watched)
{
    /* If our caller ignores SIGCHLD, the command should too, but we must not. */
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
    if ((watched->child = spawn_fork(SOCK_STREAM, &watched->gate)) < 0)
        return cli_fail("cannot start a process: %m");
    if (watched->child)
        return 0;
    char go;
    if (read(watched->gate, &go, 1) != 1)
        _exit(EXIT_FAILURE);
    signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &watched->old_mask, NULL);
    int status = spawn_exec(watched->command);
    cli_fail("cannot run %s: %m", watched->command[0]);
    _exit(status);
}

static _Noreturn void be_sampler(const struct watched *watched, int channel)
{
    char program[PATH_MAX], pid[16];
    snprintf(pid, sizeof pid, "%d", (int)watched->child);
    /* Out of the terminal's reach, and with no hold on the command's input or output. */
    setsid();
    dup2(channel, STDIN_FILENO);
    fcntl(STDIN_FILENO, F_SETFD, 0);
    close(STDOUT_FILENO);
    unsetenv("NOTIFY_SOCKET");
    execl(sibling_path(JS_DAEMON_NAME, program), "jobstatsd", "--config", "/dev/null", "--spool",
          watched->spool, "--interval", watched->interval, "--command-pid", pid, (char *)NULL);
    cli_fail("cannot run %s: %m", program);
    _exit(EXIT_FAILURE);
}

/* Returns when the first sample has been taken. */
static int start_sampler(struct watched *watched)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return cli_fail("cannot start a process: %m");
    watched->channel = channel[0];
    send_begin(watched);
    if ((watched->sampler = fork()) == 0)
        be_sampler(watched, channel[1]);
    close(channel[1]);
    char ready;
    if (read(watched->channel, &ready, 1) != 1)
        return cli_fail("the sampler did not start, so the command was not run");
    return 0;
}

/* Waits for every child that has ended, orphans too. Returns whether the command was one. */
static bool reap(struct watched *watched, struct rusage *sum)
{
    bool ended = false;
    struct rusage used;
    int status;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &used)) > 0;) {
        if (pid == watched->sampler) {
            watched->sampler = 0;
            cli_warn("the sampler has died; the command goes on, but its records end here");
            continue;
        }
        timeradd(&sum->ru_utime, &used.ru_utime, &sum->ru_utime);
        timeradd(&sum->ru_stime, &used.ru_stime, &sum->ru_stime);
        sum->ru_maxrss = used.ru_maxrss > sum->ru_maxrss ? used.ru_maxrss : sum->ru_maxrss;
        sum->ru_minflt += used.ru_minflt;
        sum->ru_majflt += used.ru_majflt;
        sum->ru_nvcsw += used.ru_nvcsw;
        sum->ru_nivcsw += used.ru_nivcsw;
        if (pid == watched->child) {
            watched->wait_status = status;
            ended = true;
        }
    }
    return ended;
}

static void await_command(struct watched *watched, struct rusage *used)
{
    while (!reap(watched, used)) {
        siginfo_t info;
        int number = sigwaitinfo(&watched->passed_on, &info);
        /* What the terminal sends, it sends to the command as well; but not a hang-up. */
        if (number > 0 && number != SIGCHLD && info.si_pid != watched->child &&
            (info.si_code != SI_KERNEL || number == SIGHUP))
            kill(watched->child, number);
    }
}

/* The kernel adds a child's I/O to that of the process that reaps it, but not to any thread's.
 * rchar: 3980 */
static void count_io(struct command_cost *cost)
{
    static const char *const labels[] = {
        "rchar: ", "\nwchar: ", "\nsyscr: ", "\nsyscw: ", "\nread_bytes: ", "\nwrite_bytes: "};
    double *const counts[] = {&cost->read_bytes,         &cost->written_bytes,
                              &cost->read_calls,         &cost->write_calls,
                              &cost->storage_read_bytes, &cost->storage_written_bytes};
    char texts[2][512] = {0};
    int fds[] = {open("/proc/self/io", O_RDONLY | O_CLOEXEC),
                 open("/proc/thread-self/io", O_RDONLY | O_CLOEXEC)};
    ssize_t first_size = read(fds[0], texts[0], sizeof texts[0] - 1);
    bool is_read = first_size > 0 && read(fds[1], texts[1], sizeof texts[1] - 1) > 0;
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        const char *all = strstr(texts[0], labels[i]), *own = strstr(texts[1], labels[i]);
        *counts[i] = is_read && all && own ? strtod(all + strlen(labels[i]), NULL) -
                                                 strtod(own + strlen(labels[i]), NULL)
                                           : NAN;
    }
    cost->read_bytes += (double)first_size; /* the thread's count has that read in it */
    cost->read_calls++;
    close(fds[0]);
    close(fds[1]);
}

/* A shell that has executed us may have reaped others before. */
static struct command_cost cost_of(const struct rusage *used, int64_t elapsed,
                                   const struct command_cost *before)
{
    struct command_cost cost = {
        .elapsed = (double)elapsed / 1e9,
        .user_time = (double)used->ru_utime.tv_sec + (double)used->ru_utime.tv_usec / 1e6,
        .system_time = (double)used->ru_stime.tv_sec + (double)used->ru_stime.tv_usec / 1e6,
        .largest_process = 1024 * (double)used->ru_maxrss,
        .minor_faults = (double)used->ru_minflt,
        .major_faults = (double)used->ru_majflt,
        .voluntary_switches = (double)used->ru_nvcsw,
        .involuntary_switches = (double)used->ru_nivcsw};
    count_io(&cost);
    cost.read_bytes -= before->read_bytes;
    cost.written_bytes -= before->written_bytes;
    cost.read_calls -= before->read_calls;
    cost.write_calls -= before->write_calls;
    cost.storage_read_bytes -= before->storage_read_bytes;
    cost.storage_written_bytes -= before->storage_written_bytes;
    return cost;
}

int watched_run(struct watched *watched)
{
    static const int signals[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE};
    sigemptyset(&watched->passed_on);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&watched->passed_on, signals[i]);
    sigprocmask(SIG_BLOCK, &watched->passed_on, &watched->old_mask);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    int status = start_child(watched);
    if (status)
        return status;
    watched->channel = -1;
    status = start_sampler(watched);
    struct command_cost before = {0};
    count_io(&before);
    int64_t began = clock_monotonic();
    if (!status)
        send(watched->gate, "", 1, MSG_NOSIGNAL);
    close(watched->gate);
    if (status) {
        waitpid(watched->child, NULL, 0);
    } else {
        struct rusage used = {0};
        await_command(watched, &used);
        watched->cost = cost_of(&used, clock_monotonic() - began, &before);
        send_end(watched, &used);
    }
    /* This ends the job even if that packet could not be made. */
    shutdown(watched->channel, SHUT_WR);
    /* It closes the channel as it ends. A thread that hangs in the kernel could keep it open. */
    char rest;
    setsockopt(watched->channel, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 20},
               sizeof(struct timeval));
    bool has_ended = read(watched->channel, &rest, 1) == 0 || errno != EAGAIN;
    close(watched->channel);
    if (watched->sampler > 0 && has_ended)
        waitpid(watched->sampler, NULL, 0);
    else if (watched->sampler > 0)
        kill(watched->sampler, SIGKILL);
    return status;
}

int watched_pass_status(const struct watched *watched)
{
    if (WIFSIGNALED(watched->wait_status)) {
        int number = WTERMSIG(watched->wait_status);
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, number);
        /* Our core would overwrite the command's. */
        prctl(PR_SET_DUMPABLE, 0);
        signal(number, SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &only, NULL);
        raise(number);
    }
    return spawn_shell_status(watched->wait_status);
}
