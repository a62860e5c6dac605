#include "daemon/cgroup/job_id.h"

#include <stdio.h>
#include <strings.h>

#include "base/text.h"
#include "daemon/common/folder.h"
#include "daemon/common/scan.h"

enum {
    ID_SIZE = REC_MAX_NAME + 1,
    MOST_STEP_DAEMONS = 4 /* there is one, and for a moment the children that it forks */
};

static bool id_of_step(struct source *source, int job, const char *step, char id[ID_SIZE])
{
    char path[NAME_MAX + sizeof "/" SLURM_DAEMONS_FILE];
    snprintf(path, sizeof path, "%s/" SLURM_DAEMONS_FILE, step);
    const char *text = source_read_at(source, job, path);
    uint64_t pids[MOST_STEP_DAEMONS];
    size_t count = 0;
    while (text && count < MOST_STEP_DAEMONS && scan_u64(&text, &pids[count])) {
        count++;
        text = scan_next_line(text);
    }
    for (size_t i = 0; i < count; i++)
        if ((text = source_read(source, "/proc/%d/status", (int)pids[i])) &&
            slurm_trusts_process(text) &&
            (text = source_read(source, "/proc/%d/cmdline", (int)pids[i])) &&
            slurm_id_in_title(text, id, ID_SIZE))
            return true;
    return false;
}

static bool id_from_step_daemons(struct source *source, const struct cgroup_tree *tree,
                                 const struct job_folder *job, char id[ID_SIZE])
{
    char path[PATH_MAX];
    struct folder folder;
    int hierarchy = ffs((int)job->hierarchies) - 1;
    if (hierarchy < 0 ||
        !folder_open(&folder, source_path(source, path, "%s%s%s", tree->mount,
                                          tree->hierarchies[hierarchy].folder, job->path)))
        return false;
    bool found = false;
    for (const char *name; !found && (name = folder_next(&folder));)
        found = text_starts(name, "step_") && id_of_step(source, folder.fd, name, id);
    folder_close(&folder);
    return found;
}

static bool id_from_open_jobs(struct source *source, const char *name, char id[ID_SIZE])
{
    struct source_jobs jobs = source_jobs(source);
    for (size_t i = 0; i < jobs.count; i++) {
        if (pbs_folder_is_of(name, jobs.items[i].id)) {
            snprintf(id, ID_SIZE, "%s", jobs.items[i].id);
            return true;
        }
    }
    return false;
}

/* PBS keeps a file ID.JB for each job, also on the nodes where it runs no prologue. */
static bool id_from_job_files(struct source *source, const char *name, char id[ID_SIZE])
{
    const char *home = "/var/spool/pbs";
    for (const char *line = source_read(source, "/etc/pbs.conf"); line && *line;
         line = scan_next_line(line)) {
        bool is_moms = scan_literal(&line, "PBS_MOM_HOME=");
        if (is_moms || scan_literal(&line, "PBS_HOME="))
            home = line;
        if (is_moms)
            break;
    }
    char path[PATH_MAX];
    struct folder folder;
    source_path(source, path, "%.*s/mom_priv/jobs", (int)strcspn(home, " \t\r\n"), home);
    if (!folder_open(&folder, path))
        return false;
    bool found = false;
    for (const char *file; !found && (file = folder_next_file(&folder));)
        found = text_ends(file, ".JB") && pbs_folder_is_of(name, file) &&
                snprintf(id, ID_SIZE, "%.*s", (int)(strlen(file) - strlen(".JB")), file) < ID_SIZE;
    folder_close(&folder);
    return found;
}

bool cgroup_job_id(struct source *source, const struct cgroup_tree *tree,
                   const struct job_totals *totals, char id[ID_SIZE])
{
    const char *name = totals->folder.path + totals->folder.id_at;
    if (totals->folder.naming == CGROUP_NAMED_BY_RUN)
        return id_from_step_daemons(source, tree, &totals->folder, id);
    if (totals->folder.naming == CGROUP_NAMED_BY_ID) {
        snprintf(id, ID_SIZE, "%s", name);
        return true;
    }
    if (id_from_open_jobs(source, name, id) || id_from_job_files(source, name, id))
        return true;
    /* Until it has processes, a prologue may still come with the whole id. */
    pbs_id_of_folder(name, id, ID_SIZE);
    return totals->pids.count > 0;
}
