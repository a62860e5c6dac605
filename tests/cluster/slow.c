/* Jobs with a known fault, and their healthy twins. The test builds it with mpicc -fopenmp.
 *
 *     slow threads SECONDS           as many OpenMP threads as the environment says
 *     slow ranks SECONDS WRITER      MPI ranks in step; the rank WRITER also writes to a disk
 *     slow memory SECONDS GROWING    takes 30 MiB a second for the first GROWING seconds
 *     slow files SECONDS COUNT       writes 30 MB in COUNT files; if they are many, reads them too
 *
 * Each goes by the clock and not by its work, so it takes as long on a busy host. */
#include <err.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MIB = 1 << 20,
    DATA_SIZE = 30000000
};

static char *volatile held;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void compute_until(double end)
{
    while (now() < end)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

static char *take_memory(size_t size)
{
    if (!(held = aligned_alloc(4096, size)))
        err(1, "memory");
    return memset(held, 1, size);
}

static void run_ranks(double seconds, int writer, const char *data)
{
    int rank, goes_on = 1;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int file = open(".", O_TMPFILE | O_WRONLY | O_DIRECT | O_DSYNC, 0600);
    for (double end = now() + seconds; goes_on;) {
        compute_until(now() + 0.05);
        for (double written = now() + 0.9; rank == writer && now() < written;)
            if (pwrite(file, data, MIB, 0) != MIB)
                err(1, "write");
        goes_on = now() < end;
        MPI_Allreduce(MPI_IN_PLACE, &goes_on, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}

static void run_memory(double seconds, double growing)
{
    double start = now();
    for (int taken = 0; now() < start + seconds; compute_until(now() + 0.01))
        for (; taken < 30 * (now() - start) && taken < 30 * growing; taken++)
            take_memory(MIB);
}

/* A file is dropped from the cache once it is read, as if there were far more of them. */
static void run_files(double seconds, int count, char *data)
{
    double end = now() + seconds;
    ssize_t size = DATA_SIZE / count;
    for (int round = 0; !round || now() < end; round++) {
        for (int i = 0; i < count && (!round || now() < end); i++) {
            char name[32];
            snprintf(name, sizeof name, "%d.dat", i);
            int file = open(name, O_RDWR | O_CREAT, 0600);
            if ((round ? read(file, data, size) : write(file, data, size)) != size)
                err(1, "%s", name);
            if (round)
                posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
            close(file);
        }
        if (count == 1)
            compute_until(end);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: slow KIND SECONDS [NUMBER]");
    double seconds = strtod(argv[2], NULL), number = argc > 3 ? strtod(argv[3], NULL) : -1;
    char *data = take_memory(100L * MIB);
    if (strcmp(argv[1], "ranks") == 0) {
        run_ranks(seconds, (int)number, data);
    } else if (strcmp(argv[1], "memory") == 0) {
        run_memory(seconds, number);
    } else if (strcmp(argv[1], "files") == 0) {
        run_files(seconds, (int)number, data);
    } else {
        double end = now() + seconds;
#pragma omp parallel
        compute_until(end);
    }
    return 0;
}
