/* Other users of the counters, for an arm64 guest.
 *
 *   pmu-user loop N        executes N instructions
 *   pmu-user hold CPU N    pins N counters of that CPU in the background, and prints its pid
 *   pmu-user profile N     counts a loop with N counters; prints the percentage that they ran
 *   pmu-user run SPOOL N   acts as `jobstats run` for two processes that share such a loop
 */
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    INST_RETIRED = 0x8
};

static void loop(unsigned long instructions)
{
    unsigned long rounds = instructions / 2;
    __asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(rounds) : : "cc");
}

static int take_counters(int cpu, long count)
{
    int leader = -1;
    for (long i = 0; i < count; i++) {
        struct perf_event_attr attr = {
            .size = sizeof attr,
            .type = PERF_TYPE_RAW,
            .config = INST_RETIRED,
            .disabled = !i,
            .pinned = !i && cpu >= 0,
            .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        };
        int fd = (int)syscall(SYS_perf_event_open, &attr, cpu < 0 ? 0 : -1, cpu, leader, 0);
        if (fd < 0) {
            perror("perf_event_open");
            exit(1);
        }
        leader = i ? leader : fd;
    }
    ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
    return leader;
}

static int hold(int cpu, long count)
{
    take_counters(cpu, count);
    pid_t child = fork();
    if (child == 0) {
        close(STDOUT_FILENO);
        pause();
    }
    printf("%d\n", child);
    return child < 0;
}

static int profile(long count)
{
    struct {
        uint64_t value, enabled, running;
    } reading;
    int fd = take_counters(-1, count);
    loop(20000000);
    if (read(fd, &reading, sizeof reading) != sizeof reading)
        return 1;
    printf("%.0f\n", 100.0 * (double)reading.running / (double)reading.enabled);
    return 0;
}

static _Noreturn void be_command(int gate, unsigned long instructions)
{
    char go;
    if (read(gate, &go, 1) != 1)
        _exit(1);
    fork();
    loop(instructions / 2);
    wait(NULL);
    _exit(0);
}

/* See daemon/sources/command.c. */
static int run(const char *spool, unsigned long instructions)
{
    int gate[2], channel[2];
    char pid[16], ready;
    if (pipe(gate) < 0)
        return 1;
    pid_t command = fork();
    if (command == 0)
        be_command(gate[0], instructions);
    snprintf(pid, sizeof pid, "%d", command);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0 ||
        write(channel[0], "1", 2) != 2)
        return 1;
    if (fork() == 0) {
        dup2(channel[1], STDIN_FILENO);
        execl("/bin/jobstatsd", "jobstatsd", "--spool", spool, "--command-pid", pid, (char *)NULL);
        _exit(1);
    }
    close(channel[1]);
    if (read(channel[0], &ready, 1) != 1 || write(gate[1], "", 1) != 1)
        return 1;
    waitpid(command, NULL, 0);
    close(channel[0]);
    return wait(NULL) < 0;
}

int main(int argc, char **argv)
{
    long last = strtol(argv[argc - 1], NULL, 10);
    if (argc == 4 && strcmp(argv[1], "hold") == 0)
        return hold((int)strtol(argv[2], NULL, 10), last);
    if (argc == 4 && strcmp(argv[1], "run") == 0)
        return run(argv[2], (unsigned long)last);
    if (argc == 3 && strcmp(argv[1], "profile") == 0)
        return profile(last);
    if (argc != 3 || strcmp(argv[1], "loop") != 0)
        return 2;
    loop((unsigned long)last);
    return 0;
}
