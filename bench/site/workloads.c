#include "bench/site/workloads.h"

#include <math.h>

#include "bench/cluster/noise.h"
#include "record/record.h"

static const struct workload workloads[] = {
    {QUEUE_WHOLE, "ada", "climate", "wrf-alps", "wrf.exe", 5, 4, 7, STALLS, 0.3, 0.8, 0.8},
    {QUEUE_WHOLE, "ada", "climate", "regrid", "cdo", 3, 1, 4, ONE_CORE, 0.9, 0.2, 0.7},
    {QUEUE_WHOLE, "ada", "climate", "ocean-spinup", "nemo", 3, 2, 9, HEALTHY, 0, 0.78, 0.8},
    {QUEUE_WHOLE, "bruno", "climate", "cesm-ctrl", "cesm.exe", 5, 6, 12, TIMES_OUT, 0.1, 0.8, 0.9},
    {QUEUE_WHOLE, "carla", "climate", "icon-ens", "icon", 4, 3, 6, FIRST_HOST, 0.15, 0.75, 0.7},
    {QUEUE_WHOLE, "dev", "chemistry", "relax", "vasp_std", 9, 2, 5, HEALTHY, 0, 0.8, 0.75},
    {QUEUE_WHOLE, "dev", "chemistry", "phonons", "vasp_std", 3, 2, 8, LEAKS, 0.3, 0.75, 0.7},
    {QUEUE_WHOLE, "elif", "chemistry", "opt-freq", "g16", 4, 1, 10, FEW_CORES, 0.7, 0.75, 0.3},
    {QUEUE_WHOLE, "farid", "materials", "melt", "lmp", 8, 4, 8, LAST_HOST_STALLS, 0.08, 0.8, 0.8},
    {QUEUE_WHOLE, "grete", "materials", "scf", "pw.x", 8, 2, 4, IDLE, 0.03, 0.85, 0.7},
    {QUEUE_WHOLE, "hiro", "fluids", "wing-les", "pimpleFoam", 6, 4, 11, STALLS, 0.04, 0.8, 0.85},
    {QUEUE_WHOLE, "ines", "fluids", "notebook", "python3", 1, 1, 8, IDLE, 0.9, 0.05, 0.9},
    {QUEUE_WHOLE, "jonas", "astro", "halo", "Gadget4", 5, 4, 14, HEALTHY, 0, 0.85, 0.9},
    {QUEUE_GPU, "kemi", "learning", "pretrain", "python3", 6, 2, 12, HEALTHY, 0, 0.8, 0.85},
    {QUEUE_GPU, "liam", "learning", "finetune", "python3", 4, 1, 6, ONE_GPU, 0.7, 0.75, 0.7},
    {QUEUE_GPU, "ada", "climate", "downscale", "python3", 2, 1, 5, SLOW_INPUT, 0.6, 0.75, 0.7},
    {QUEUE_GPU, "mei", "biology", "membrane", "gmx_mpi", 5, 1, 10, STALLS, 0.05, 0.75, 0.9},
    {QUEUE_SHARED, "noor", "biology", "align", "bwa", 5, 24, 4, LEAKS, 0.05, 0.8, 0.7},
    {QUEUE_SHARED, "oskar", "biology", "bootstrap", "R", 3, 30, 6, HEALTHY, 0, 0.15, 0.7},
    {QUEUE_SHARED, "jonas", "astro", "fit-spectra", "python3", 3, 20, 5, IDLE, 0.05, 0.8, 0.8},
    {QUEUE_SHARED, "carla", "climate", "extract", "ncks", 2, 12, 3, HEALTHY, 0, 0.75, 0.7},
};

static const struct workload *choose(enum queue queue, uint64_t *random)
{
    for (;;) {
        const struct workload *one = &workloads[noise_draw(random) % COUNT_OF(workloads)];
        if (one->queue == queue && noise_draw(random) % 10 < one->weight)
            return one;
    }
}

void workload_draw(const struct plan *plan, enum queue queue, uint64_t *random, struct job *job,
                   double *seconds)
{
    const struct workload *workload = job->workload ? job->workload : choose(queue, random);
    uint64_t n_hosts = queue == QUEUE_GPU ? plan->gpu_hosts : plan->hosts - plan->gpu_hosts;
    uint64_t widest = workload->widest < n_hosts / 2 ? workload->widest : n_hosts / 2;
    job->workload = workload;
    job->is_shared = queue == QUEUE_SHARED;
    job->n_hosts = job->is_shared || !widest ? 1 : 1 + (uint32_t)(noise_draw(random) % widest);
    job->n_cpus = job->is_shared ? 1 : (uint16_t)plan->cpus;
    job->n_gpus = queue == QUEUE_GPU ? GPUS_PER_HOST : 0;
    job->behaviour =
        noise_between(random, 0, 1) < workload->fault_share ? workload->fault : HEALTHY;
    job->load = (float)noise_between(random, 0.88, 1);
    job->memory_share = (float)(workload->memory_share * noise_between(random, 0.95, 1.05));
    job->turn = (float)noise_between(random, 0.15, 0.7);
    job->wait = noise_draw(random) % 3 ? 0 : (uint32_t)(noise_draw(random) % 10800);
    *seconds =
        3600 * workload->hours *
        (job->is_shared ? noise_between(random, 0.95, 1.05) : noise_between(random, 0.4, 1.6));
    bool hangs = job->behaviour == STALLS || job->behaviour == LAST_HOST_STALLS;
    job->state = hangs || job->behaviour == TIMES_OUT ? "TIMEOUT"
                 : job->behaviour == LEAKS            ? "OUT_OF_MEMORY"
                                                      : NULL;
    job->time_limit =
        (uint32_t)ceil(*seconds /
                       (hangs || job->behaviour == TIMES_OUT ? 1 : workload->time_share) / 1800) *
        1800;
    if (hangs || job->behaviour == TIMES_OUT)
        *seconds = job->time_limit;
}

static double progress(const struct job *job, int64_t time)
{
    return (double)(time - job->start) / (double)(job->end - job->start);
}

/* It reads its input first, and pauses now and then to save its work. */
static double rhythm(const struct job *job, int64_t time)
{
    double seconds = (double)(time - job->start) / 1e9, period = 3000 + 9000 * (double)job->turn;
    if (job->behaviour == IDLE || (job->behaviour == STALLS && progress(job, time) > job->turn))
        return 0;
    return seconds < 400 ? 0.5 : fmod(seconds, period) > period - 400 ? 0.6 : 1;
}

double workload_cpu(const struct job *job, size_t place, size_t cpu, int64_t time)
{
    bool rests = (job->behaviour == ONE_CORE && cpu) || (job->behaviour == FIRST_HOST && place) ||
                 (job->behaviour == FEW_CORES && cpu >= job->n_cpus / 4U) ||
                 (job->behaviour == LAST_HOST_STALLS && place + 1 == job->n_hosts &&
                  progress(job, time) > job->turn);
    return rests ? 0 : job->load * rhythm(job, time) * (job->n_gpus ? 0.7 : 1);
}

double workload_gpu(const struct job *job, size_t gpu, int64_t time)
{
    if (job->behaviour == ONE_GPU && gpu)
        return 0;
    return job->load * rhythm(job, time) * (job->behaviour == SLOW_INPUT ? 0.11 : 0.97);
}

double workload_memory(const struct job *job, int64_t time)
{
    double filled = fmin(1, (double)(time - job->start) / 9e11);
    return filled *
           (job->behaviour == LEAKS ? 0.3 + 0.695 * progress(job, time) : job->memory_share);
}

int64_t workload_host_end(const struct plan *plan, size_t host)
{
    return plan->silent_since && host == 2
               ? (int64_t)(plan->start + plan->silent_since) * NS_PER_SECOND
               : INT64_MAX;
}
