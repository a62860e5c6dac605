/* Work of a known size. It does what its arguments say, in order:
 *
 *   name=NAME   takes that name            threads=N  spins with N threads from now on
 *   pin=        keeps to one of its CPUs   cpu=S      uses S seconds of CPU time in each thread
 *   calls=N     writes 100 bytes N times   disk=FILE  waits 1.5 s for writes to the file
 *   mib=N       takes N MiB, 2 at a time   sleep=S    sleeps
 *   linger=     sleeps for half as long as it has run, so that the sampler looks once more
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_THREADS = 64
};

static double seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void rest(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

static void *spin(void *seconds)
{
    double until = seconds_of(CLOCK_THREAD_CPUTIME_ID) + *(double *)seconds;
    while (seconds_of(CLOCK_THREAD_CPUTIME_ID) < until)
        for (volatile int i = 0; i < 10000; i++)
            continue;
    return NULL;
}

static void spin_all(int count, double seconds)
{
    pthread_t threads[MOST_THREADS];
    for (int i = 1; i < count; i++)
        if (i == MOST_THREADS || pthread_create(&threads[i], NULL, spin, &seconds))
            errx(1, "no thread");
    spin(&seconds);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void pin(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

/* A clock that runs only while the thread neither has a CPU nor waits for one. */
static double seconds_asleep(void)
{
    char text[64], *end;
    FILE *file = fopen("/proc/self/schedstat", "r");
    if (!file || !fgets(text, sizeof text, file))
        err(1, "schedstat");
    fclose(file);
    double ran = strtod(text, &end);
    return seconds_of(CLOCK_MONOTONIC) - (ran + strtod(end, NULL)) / 1e9;
}

static void wait_for_disk(const char *path)
{
    static _Alignas(4096) char block[1 << 20];
    int file = open(path, O_WRONLY | O_CREAT | O_DIRECT | O_DSYNC, 0600);
    for (double until = seconds_asleep() + 1.5; seconds_asleep() < until;)
        if (pwrite(file, block, sizeof block, 0) < 0)
            err(1, "%s", path);
    close(file);
}

static void make_calls(int count)
{
    static const char line[100];
    int file = open("/dev/null", O_WRONLY);
    while (count--)
        if (write(file, line, sizeof line) < 0)
            err(1, "/dev/null");
    close(file);
}

static void take_memory(int mebibytes)
{
    for (; mebibytes > 0; mebibytes -= 2, rest(0.02))
        if (mmap(NULL, 2 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
                 -1, 0) == MAP_FAILED)
            err(1, "mmap");
}

int main(int count, char **words)
{
    double start = seconds_of(CLOCK_MONOTONIC);
    int threads = 1;
    for (int i = 1; i < count; i++) {
        char *value = words[i], *name = strsep(&value, "=");
        if (!value)
            errx(2, "%s has no =", name);
        double number = strtod(value, NULL);
        if (strcmp(name, "name") == 0)
            prctl(PR_SET_NAME, value);
        else if (strcmp(name, "threads") == 0)
            threads = (int)number;
        else if (strcmp(name, "pin") == 0)
            pin();
        else if (strcmp(name, "cpu") == 0)
            spin_all(threads, number);
        else if (strcmp(name, "calls") == 0)
            make_calls((int)number);
        else if (strcmp(name, "disk") == 0)
            wait_for_disk(value);
        else if (strcmp(name, "mib") == 0)
            take_memory((int)number);
        else if (strcmp(name, "sleep") == 0)
            rest(number);
        else if (strcmp(name, "linger") == 0)
            rest(0.5 + (seconds_of(CLOCK_MONOTONIC) - start) / 2);
        else
            errx(2, "%s is unknown", name);
    }
    return 0;
}
