/* Whether the scheduler will tell of its jobs: through cgroups, and through hooks. */
#include "daemon/doctor/doctor.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "daemon/common/scan.h"
#include "daemon/sampling/host.h"

enum {
    LARGEST_FILE = 16 << 20
};

#define HOOKS_REMEDY "use the hooks in PREFIX/libexec/jobstats: see schedulers.md in the manual"

static char *below_root(const struct doctor *doctor, const char *path, char out[PATH_MAX])
{
    snprintf(out, PATH_MAX, "%s%s", doctor->config.root, path);
    return out;
}

static bool has_controller(const struct doctor *doctor, const char *v2_name, const char *v1_folder)
{
    char text[256], path[PATH_MAX];
    host_read_line(doctor->config.root, "/sys/fs/cgroup/cgroup.controllers", text, sizeof text);
    return catalog_matches(text, v2_name) || access(below_root(doctor, v1_folder, path), F_OK) == 0;
}

static void check_cgroups(struct doctor *doctor)
{
    const char *missing = !has_controller(doctor, "memory", "/sys/fs/cgroup/memory")   ? "memory"
                          : !has_controller(doctor, "cpuset", "/sys/fs/cgroup/cpuset") ? "cpuset"
                          : !has_controller(doctor, "cpu", "/sys/fs/cgroup/cpuacct")   ? "cpu"
                                                                                       : NULL;
    if (missing)
        doctor_say(doctor, "cgroups", VERDICT_WARNING,
                   "mount cgroups on /sys/fs/cgroup, and boot without cgroup_disable",
                   "no %s controller, so jobs that share a node cannot be told apart", missing);
    else
        doctor_say(doctor, "cgroups", VERDICT_OK, "",
                   "the cpu, cpuset and memory controllers are there");
}

/* Takes the next "KEY=VALUE" line of slurm.conf, whose keys have no case. */
static bool next_setting(const char **at, const char *key, char value[PATH_MAX])
{
    while (**at) {
        char name[64];
        const char *line = *at;
        *at = scan_next_line(*at);
        if (!scan_word(&line, '=', name, sizeof name) || strcasecmp(name, key) != 0)
            continue;
        line = scan_blanks(line);
        if (!scan_literal(&line, "="))
            continue;
        line = scan_blanks(line);
        line += *line == '"';
        snprintf(value, PATH_MAX, "%.*s", (int)strcspn(line, "\"# \t\r\n"), line);
        return true;
    }
    return false;
}

static bool setting_holds(const char *text, const char *key, const char *part)
{
    char value[PATH_MAX];
    while (next_setting(&text, key, value))
        if (strcasestr(value, part))
            return true;
    return false;
}

bool doctor_finds_text(const struct doctor *doctor, const char *pattern, int mode, const char *word)
{
    char path[PATH_MAX];
    glob_t found = {0};
    struct bytes text = {0};
    bool holds = false;
    glob(below_root(doctor, pattern, path), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !holds; i++)
        holds = access(found.gl_pathv[i], mode) == 0 &&
                file_read(found.gl_pathv[i], LARGEST_FILE, &text) == 0 &&
                memmem(text.data, text.size, word, strlen(word));
    globfree(&found);
    free(text.data);
    return holds;
}

/* Whether a program that fits the pattern is ours, or calls ours. */
static bool calls_us(const struct doctor *doctor, const char *pattern)
{
    return doctor_finds_text(doctor, pattern, X_OK, "jobstats");
}

static bool slurm_calls_us(const struct doctor *doctor, const char *text, const char *key)
{
    char pattern[PATH_MAX];
    while (next_setting(&text, key, pattern))
        if (calls_us(doctor, pattern))
            return true;
    return false;
}

static void check_slurm(struct doctor *doctor, const char *path, const char *text)
{
    bool prolog = slurm_calls_us(doctor, text, "Prolog");
    if (!prolog || !slurm_calls_us(doctor, text, "Epilog"))
        doctor_say(doctor, "hooks", VERDICT_WARNING, HOOKS_REMEDY,
                   "%s names no executable %s that mentions jobstats", path,
                   prolog ? "Epilog" : "Prolog");
    else if (!setting_holds(text, "PrologFlags", "Contain") &&
             !setting_holds(text, "PrologFlags", "X11"))
        doctor_say(doctor, "hooks", VERDICT_WARNING, "set PrologFlags=Contain",
                   "%s: a job has no cgroup on a node where it starts no step", path);
    else
        doctor_say(doctor, "hooks", VERDICT_OK, "", "Prolog and Epilog of %s", path);

    if (!setting_holds(text, "TaskPlugin", "cgroup"))
        doctor_say(
            doctor, "cgroups", VERDICT_WARNING,
            "set ProctrackType=proctrack/cgroup and TaskPlugin=task/cgroup, and in cgroup.conf "
            "ConstrainCores=yes and ConstrainRAMSpace=yes",
            "%s does not give jobs their own cores and memory", path);
}

static bool try_slurm(struct doctor *doctor)
{
    const char *const places[] = {getenv("SLURM_CONF"), "/etc/slurm/slurm.conf",
                                  "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf",
                                  "/usr/local/etc/slurm.conf"};
    struct bytes text = {0};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(places) && !found; i++) {
        char path[PATH_MAX];
        found =
            places[i] && file_read(below_root(doctor, places[i], path), LARGEST_FILE, &text) == 0;
        if (found)
            check_slurm(doctor, places[i], text.data);
    }
    free(text.data);
    return found;
}

static bool pbs_makes_cgroups(const struct doctor *doctor)
{
    char path[PATH_MAX];
    glob_t found = {0};
    bool does = glob(below_root(doctor, "/sys/fs/cgroup/{,*/}pbs*.service/job{s,id}", path),
                     GLOB_BRACE, NULL, &found) == 0;
    globfree(&found);
    return does;
}

static bool try_pbs(struct doctor *doctor)
{
    static const char *const folders[] = {"/var/spool/pbs/mom_priv", "/var/spool/torque/mom_priv"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        char path[PATH_MAX], prologue[64], epilogue[64];
        if (access(below_root(doctor, folders[i], path), F_OK) < 0)
            continue;
        snprintf(prologue, sizeof prologue, "%s/prologue", folders[i]);
        snprintf(epilogue, sizeof epilogue, "%s/epilogue", folders[i]);
        bool has_prologue = calls_us(doctor, prologue), has_cgroups = pbs_makes_cgroups(doctor);
        if (has_cgroups && has_prologue)
            doctor_say(doctor, "hooks", VERDICT_WARNING,
                       "take jobstats out of the prologue: the cgroup begins and ends each job",
                       "with its cgroup hook PBS runs no epilogue script, so a job that %s begins "
                       "ends late",
                       prologue);
        else if (has_cgroups)
            doctor_say(doctor, "hooks", VERDICT_OK, "", "PBS's cgroups begin and end its jobs");
        else if (has_prologue && calls_us(doctor, epilogue))
            doctor_say(doctor, "hooks", VERDICT_OK, "", "prologue and epilogue in %s", folders[i]);
        else
            doctor_say(doctor, "hooks", VERDICT_WARNING, HOOKS_REMEDY,
                       "%s lacks a prologue and an epilogue that mention jobstats", folders[i]);
        return true;
    }
    return false;
}

void doctor_check_scheduler(struct doctor *doctor)
{
    check_cgroups(doctor);
    if (!try_slurm(doctor) && !try_pbs(doctor))
        doctor_say(doctor, "hooks", VERDICT_WARNING,
                   "set SLURM_CONF if slurm.conf lies elsewhere; for SGE, look at `qconf -sconf`",
                   "no Slurm or PBS was found, so no hooks were checked");
}
