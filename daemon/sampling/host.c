#include "daemon/sampling/host.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/cpulist.h"
#include "base/memory_stream.h"
#include "daemon/common/folder.h"
#include "daemon/common/scan.h"

#define BOOT_ID "/proc/sys/kernel/random/boot_id"

char *host_read(const char *root, const char *path, char *out, size_t size)
{
    char whole[PATH_MAX];
    snprintf(whole, sizeof whole, "%s%s", root, path);
    int fd = open(whole, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, out, size - 1);
    if (fd >= 0)
        close(fd);
    out[got > 0 ? got : 0] = '\0';
    return out;
}

char *host_read_line(const char *root, const char *path, char *out, size_t size)
{
    *strchrnul(host_read(root, path, out, size), '\n') = '\0';
    return out;
}

/* x86 says "model name", POWER "cpu", and Arm only a part number. */
static const char *cpu_model(const char *root, struct arena *arena)
{
    static const char *const labels[] = {"model name\t:", "cpu\t\t:", "CPU part\t:"};
    char text[1024];
    for (const char *at = host_read(root, "/proc/cpuinfo", text, sizeof text); *at;
         at = scan_next_line(at)) {
        for (size_t i = 0; i < COUNT_OF(labels); i++) {
            if (!scan_literal(&at, labels[i]))
                continue;
            at = scan_blanks(at);
            return arena_strndup(arena, at, strcspn(at, "\n"));
        }
    }
    return NULL;
}

static const char *topology(const char *root, struct arena *arena)
{
    char cpus[HOST_CPUS_SIZE], nodes[256], threads[256];
    if (!*host_read_line(root, HOST_ONLINE_CPUS, cpus, sizeof cpus))
        host_read_line(root, "/sys/devices/system/cpu/present", cpus, sizeof cpus);
    host_read_line(root, "/sys/devices/system/node/online", nodes, sizeof nodes);
    host_read_line(root, "/sys/devices/system/cpu/cpu0/topology/thread_siblings_list", threads,
                   sizeof threads);
    return !*cpus ? NULL
                  : arena_printf(arena, "CPUs %s; NUMA nodes %s; first core %s", cpus,
                                 *nodes ? nodes : "0", *threads ? threads : "0");
}

static struct cpulist all_cpus(const char *root)
{
    char path[PATH_MAX];
    struct cpulist cpus = {0};
    struct folder folder;
    snprintf(path, sizeof path, "%s/sys/devices/system/cpu", root);
    if (!folder_open(&folder, path))
        return cpus;
    for (const char *name; (name = folder_next(&folder));)
        if (scan_literal(&name, "cpu"))
            cpulist_parse(&cpus, name);
    folder_close(&folder);
    return cpus;
}

/* A CPU that is offline has no list of siblings, and is in no other CPU's. */
static const char *cores(const char *root, struct arena *arena)
{
    struct cpulist cpus = all_cpus(root), listed = {0};
    char *text = NULL, path[96], threads[256];
    size_t size = 0;
    FILE *stream = memory_stream_open(&text, &size);
    if (!stream)
        return NULL;
    for (size_t cpu = 0; cpu < CPULIST_MAX; cpu++) {
        if (!cpulist_has(&cpus, cpu) || cpulist_has(&listed, cpu))
            continue;
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list",
                 cpu);
        host_read_line(root, path, threads, sizeof threads);
        if (strpbrk(threads, ",-") && cpulist_parse(&listed, threads))
            fprintf(stream, " %s", threads);
    }
    const char *list = fclose(stream) == 0 ? arena_strdup(arena, size ? text + 1 : "") : NULL;
    free(text);
    return list;
}

int host_describe(const struct config *config, struct arena *arena, struct rec_header *header,
                  struct js_error *error)
{
    char boot_id[64], kernel[128];
    struct utsname system = {0};
    if (!*config->root)
        uname(&system);
    const char *core_list = cores(config->root, arena);
    if (!core_list)
        return error_no_memory(error);
    struct rec_fact all[] = {
        {"program", "jobstatsd " PACKAGE_VERSION},
        {"cluster", config->cluster},
        {"kernel",
         host_read_line(config->root, "/proc/sys/kernel/osrelease", kernel, sizeof kernel)},
        {"machine", system.machine},
        {"cpu", cpu_model(config->root, arena)},
        {"topology", topology(config->root, arena)},
        {"cores", core_list},
    };
    size_t known = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i].value && *all[i].value)
            all[known++] = all[i];

    /* A host may hide it for good. But to miss it once would look like two reboots. */
    errno = 0;
    if (!*host_read_line(config->root, BOOT_ID, boot_id, sizeof boot_id) &&
        (errno == EIO || errno == ENOMEM || errno == EMFILE || errno == ENFILE))
        return error_from_errno(error, BOOT_ID);
    header->host = arena_strdup(arena, config->hostname);
    header->boot_id = arena_strdup(arena, boot_id);
    header->interval = config->interval;
    bool fits = header->host && header->boot_id &&
                rec_facts_copy(arena, (struct rec_facts){all, known}, &header->facts);
    return fits ? 0 : error_no_memory(error);
}
