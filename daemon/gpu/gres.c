/* In which order Slurm numbers a node's GPUs, by its gres.conf:
 *
 *   AutoDetect=nvml
 *   NodeName=n[01-08] AutoDetect=off Name=gpu File=/dev/nvidia[0-3]
 *
 * It keeps NVML's order if NVML found them, and otherwise sorts them by their device files. */
#include <strings.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "daemon/gpu/gpu.h"

/* The first is slurmd's copy, at a site without config files on its nodes. */
static const char *const folders[] = {"/run/slurm/conf", "/etc/slurm", "/etc/slurm-llnl",
                                      "/usr/local/etc"};

static int stop_at_own_name(void *source, const char *host, struct js_error *error)
{
    (void)error;
    return text_equal(host, source_node_name(source)) ? -EEXIST : 0;
}

/* What one line says. The texts are NULL if it does not have them. */
struct gres_line {
    const char *nodes, *detection;
    bool has_files;
};

static struct gres_line parse_line(char *text)
{
    struct gres_line line = {0};
    text[strcspn(text, "#")] = '\0';
    for (char *value; (value = strsep(&text, " \t\r"));) {
        const char *name = strsep(&value, "=");
        if (strcasecmp(name, "NodeName") == 0)
            line.nodes = value;
        if (strcasecmp(name, "AutoDetect") == 0)
            line.detection = value;
        line.has_files |= value && text_starts(value, "/dev/nvidia");
    }
    return line;
}

enum gpu_order gres_order(struct source *source)
{
    char *text = NULL;
    for (size_t i = 0; i < COUNT_OF(folders) && !text; i++)
        text = source_read(source, "%s/gres.conf", folders[i]);
    const char *of_all = NULL, *of_node = NULL;
    bool has_files = false;
    struct js_error error;
    while (text) {
        struct gres_line line = parse_line(strsep(&text, "\n"));
        if (line.nodes && hostlist_expand(line.nodes, stop_at_own_name, source, &error) != -EEXIST)
            continue;
        has_files |= line.has_files;
        if (line.detection)
            *(line.nodes ? &of_node : &of_all) = line.detection;
    }
    const char *detection = of_node ? of_node : of_all;
    if (!detection)
        return has_files ? GPU_BY_MINOR : GPU_BY_INDEX;
    return strcasecmp(detection, "off") == 0 || strcasecmp(detection, "nvidia") == 0 ? GPU_BY_MINOR
                                                                                     : GPU_BY_INDEX;
}
