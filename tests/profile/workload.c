/* Programs whose profiles are known. The arguments are steps, each a word and a value; a value in
 * seconds is the thread's CPU time. The tests build this in several ways. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): the C library's own switch */
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, used))

/* After a call, it keeps the compiler from making that a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static FUNCTION double cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void spin(double seconds)
{
    for (double end = cpu_time() + seconds; cpu_time() < end;)
        for (volatile int i = 0; i < 40000; i++)
            continue;
}

/* The text makes each differ, so that they are not merged. */
#define SPINNER(name)                      \
    void name(double seconds);             \
    FUNCTION void name(double seconds)     \
    {                                      \
        __asm__ volatile("" ::"r"(#name)); \
        spin(seconds);                     \
    }

SPINNER(seventy)
SPINNER(thirty)
SPINNER(early)
SPINNER(late)
SPINNER(in_thread)
SPINNER(in_child)
SPINNER(in_library)
SPINNER(in_handler)
SPINNER(at_bottom)

void method(double seconds) __asm__("_ZN6solver4GridIdE5relaxEi");
SPINNER(method)

/* A spin overruns by up to one turn of its loop, which is long under emulation. So each call is
 * shortened by what the earlier ones took too much. */
static FUNCTION void split(double seconds)
{
    double owed[2] = {0, 0};
    for (int round = 0; round < (int)(seconds * 20); round++) {
        double began = cpu_time();
        seventy(owed[0] += 0.035);
        double between = cpu_time();
        thirty(owed[1] += 0.015);
        owed[0] -= between - began;
        owed[1] -= cpu_time() - between;
    }
}

/* Each level takes a little over 4 KiB of stack. */
static FUNCTION void descend(int levels, double seconds)
{
    char room[4096];
    __asm__ volatile("" ::"r"(room) : "memory");
    if (levels > 1)
        descend(levels - 1, seconds);
    else
        at_bottom(seconds);
    STAY();
}

static FUNCTION void deep(double seconds)
{
    descend(20, seconds);
    STAY();
}

/* Its frame can be found only by a DWARF expression, as in vectorised code. */
static FUNCTION void aligned(double seconds)
{
    _Alignas(64) char fixed[64];
    char *varying = __builtin_alloca(16 + (size_t)seconds);
    __asm__ volatile("" ::"r"(fixed), "r"(varying) : "memory");
    at_bottom(seconds);
    STAY();
}

static double handler_seconds;

static FUNCTION void handle(int number)
{
    (void)number;
    in_handler(handler_seconds);
    STAY();
}

static FUNCTION void interrupted(double seconds)
{
    handler_seconds = seconds;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    raise(SIGUSR1);
}

static FUNCTION void read_clock(double seconds)
{
    struct timespec now;
    for (double end = cpu_time() + seconds; cpu_time() < end;)
        for (int i = 0; i < 5000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

static FUNCTION void read_zeros(double seconds)
{
    static char block[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    for (double end = cpu_time() + seconds; cpu_time() < end && read(fd, block, sizeof block) > 0;)
        continue;
    close(fd);
}

static FUNCTION void load_library(double seconds)
{
    const char *path = getenv("LIBRARY");
    void (*function)(double) = dlsym(dlopen(path, RTLD_NOW), "in_library");
    function(seconds);
    STAY();
}

static pthread_barrier_t start;

static FUNCTION void *be_thread(void *seconds)
{
    pthread_barrier_wait(&start);
    in_thread(*(double *)seconds);
    return NULL;
}

static pthread_t threads[8];
static double thread_seconds[8];
static int n_threads;

/* It works once "join" is reached. */
static void start_thread(double seconds)
{
    thread_seconds[n_threads] = seconds;
    pthread_create(&threads[n_threads], NULL, be_thread, &thread_seconds[n_threads]);
    n_threads++;
}

static void expect_threads(double count)
{
    pthread_barrier_init(&start, NULL, (unsigned)count + 1);
}

static void join(double unused)
{
    (void)unused;
    pthread_barrier_wait(&start);
    while (n_threads)
        pthread_join(threads[--n_threads], NULL);
}

static FUNCTION void run_child(double seconds)
{
    if (fork() == 0) {
        in_child(seconds);
        _exit(0);
    }
    wait(NULL);
}

/* Says "ready", and waits for a byte or the end of its input. */
static void await(double unused)
{
    char byte;
    (void)unused;
    if (write(STDOUT_FILENO, "ready\n", 6) < 0 || read(STDIN_FILENO, &byte, 1) < 0)
        exit(1);
}

static void print_cpu_time_since(clock_t began)
{
    printf("%.6f\n", (double)(clock() - began) / CLOCKS_PER_SEC);
    fflush(stdout);
}

/* For the benchmark: so many million steps of arithmetic. */
static FUNCTION void compute(double millions)
{
    clock_t began = clock();
    unsigned long state = 1;
    for (long i = 0; i < (long)(millions * 1e6); i++)
        __asm__ volatile("" : "=r"(state) : "0"((state ^ state >> 7) * 0x9e3779b97f4a7c15));
    print_cpu_time_since(began);
}

static void *echo(void *socket)
{
    char byte;
    while (read(*(int *)socket, &byte, 1) == 1 && write(*(int *)socket, &byte, 1) == 1)
        continue;
    return NULL;
}

/* Likewise: two threads that do nothing but wake each other, so many million times. */
static FUNCTION void ping(double millions)
{
    clock_t began = clock();
    int ends[2];
    pthread_t other;
    char byte = 0;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    pthread_create(&other, NULL, echo, &ends[1]);
    for (long i = 0; i < (long)(millions * 1e6); i++)
        if (write(ends[0], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1)
            exit(1);
    close(ends[0]);
    pthread_join(other, NULL);
    print_cpu_time_since(began);
}

int main(int count, char **words)
{
    static const struct {
        const char *word;
        void (*run)(double);
    } steps[] = {
        {"split", split},
        {"early", early},
        {"late", late},
        {"method", method},
        {"deep", deep},
        {"aligned", aligned},
        {"signal", interrupted},
        {"clock", read_clock},
        {"zeros", read_zeros},
        {"library", load_library},
        {"threads", expect_threads},
        {"thread", start_thread},
        {"join", join},
        {"child", run_child},
        {"await", await},
        {"compute", compute},
        {"ping", ping},
    };
    for (int at = 1; at + 1 < count; at += 2) {
        size_t i = 0;
        while (strcmp(steps[i].word, words[at]) != 0)
            if (++i == sizeof steps / sizeof *steps)
                return 2;
        steps[i].run(strtod(words[at + 1], NULL));
    }
    return 0;
}
