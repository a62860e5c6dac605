/* Other users of the counters, for an arm64 guest.
 *
 *   pmu-user loop N         executes N instructions
 *   pmu-user hold CPU N     pins N counters of that CPU, prints its pid, and stays in the
 * background pmu-user profile N      counts a loop with N counters, and prints the percentage that
 * they ran
 */
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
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

int main(int argc, char **argv)
{
    long last = strtol(argv[argc - 1], NULL, 10);
    if (argc == 4 && strcmp(argv[1], "hold") == 0)
        return hold((int)strtol(argv[2], NULL, 10), last);
    if (argc == 3 && strcmp(argv[1], "profile") == 0)
        return profile(last);
    if (argc != 3 || strcmp(argv[1], "loop") != 0)
        return 2;
    loop((unsigned long)last);
    return 0;
}
