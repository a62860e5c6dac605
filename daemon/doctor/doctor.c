#include "daemon/doctor/doctor.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timex.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/common/scan.h"
#include "daemon/control/request.h"
#include "daemon/control/socket.h"
#include "daemon/sampling/host.h"
#include "daemon/sampling/sampler.h"

#define TIMEOUT (3 * NS_PER_SECOND)
#define LUSTRE_MAGIC 0x0bd00bd0
#define GPFS_MAGIC 0x47504653

void doctor_say(struct doctor *doctor, const char *check, enum verdict verdict, const char *remedy,
                const char *format, ...)
{
    static const char *const verdicts[] = {"ok", "warning", "fault"};
    char finding[1280], safe[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding, sizeof finding, format, arguments);
    va_end(arguments);
    printf("%s\t%s\t%s\t%s\n", check, verdicts[verdict], text_printable(safe, sizeof safe, finding),
           remedy);
    doctor->found_fault |= verdict == VERDICT_FAULT;
}

static int check_config(struct doctor *doctor, const struct config_options *options)
{
    struct js_error error;
    struct config *config = &doctor->config;
    if (config_load(config, options, &error) == 0) {
        doctor_say(doctor, "config", VERDICT_OK, "", "%s",
                   config->file ? config->file : "no file, so the defaults hold");
        return 0;
    }
    doctor_say(doctor, "config", VERDICT_FAULT, "mend the file; the daemon cannot start with it",
               "%s", error.message);
    config_free(config);
    return config_locate(config, options, &error);
}

/* It asks in version 1, which a daemon from before an upgrade understands too. */
static bool fetch_status(int fd, char *reply, size_t size)
{
    static char packet[REQUEST_MAX_SIZE];
    struct request request = {.verb = VERB_STATUS, .job = "", .likely_job = "", .text = ""};
    ssize_t got = 0;
    if (send(fd, packet, request_encode(&request, 1, packet), MSG_NOSIGNAL) > 0 &&
        poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)(TIMEOUT / NS_PER_MS)) > 0)
        got = recv(fd, reply, size - 1, 0);
    reply[got > 0 ? got : 0] = '\0';
    return *reply == REPLY_DONE;
}

/* The daemon may have other rights than we do, so only it knows how its own sources fare. */
static void check_status(struct doctor *doctor, const char *status)
{
    for (const char *line = status; *line; line = scan_next_line(line)) {
        char name[64], state[16];
        const char *at = line;
        int length = (int)strcspn(line, "\n");
        if (!scan_word(&at, ' ', name, sizeof name) || !scan_word(&at, ' ', state, sizeof state))
            continue;
        if (text_equal(name, "daemon"))
            doctor_say(doctor, "daemon", VERDICT_OK, "", "%s%.*s", state, (int)strcspn(at, "\n"),
                       at);
        else if (text_equal(name, "losing"))
            doctor_say(doctor, "daemon", VERDICT_FAULT, "make room in the spool", "%.*s", length,
                       line);
        else if (source_class_named(name) &&
                 (text_equal(state, "failing") || text_equal(state, "hung")))
            doctor_say(doctor, "daemon", VERDICT_FAULT, "`jobstatsd status` gives the cause",
                       "its source %s is %s", name, state);
    }
}

static void check_daemon(struct doctor *doctor, const struct spool *spool)
{
    static char reply[REPLY_MAX_SIZE + 1];
    int fd = socket_connect(spool, !doctor->config.states_hostname);
    if (fd == -ECONNREFUSED)
        doctor_say(doctor, "daemon", VERDICT_WARNING,
                   "systemctl enable --now jobstatsd; without systemd, install jobstats.cron",
                   "not running, so only hooks and `jobstatsd collect` take samples");
    else if (fd < 0 && fd != -EAGAIN)
        doctor_say(doctor, "daemon", VERDICT_FAULT,
                   "let everyone pass through the spool: chmod o+x", "cannot be reached: %s",
                   strerror(-fd));
    else if (fd < 0 || !fetch_status(fd, reply, sizeof reply))
        doctor_say(doctor, "daemon", VERDICT_FAULT, "systemctl restart jobstatsd; no job is lost",
                   "it does not answer");
    else
        check_status(doctor, reply + 1);
    if (fd >= 0)
        close(fd);
}

static const char *trouble_with_disk(int fd)
{
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return NULL;
    if (system.f_type == TMPFS_MAGIC)
        return "is in memory, so a reboot loses what was not shipped";
    if (system.f_type == NFS_SUPER_MAGIC || system.f_type == LUSTRE_MAGIC ||
        system.f_type == GPFS_MAGIC)
        return "is on a network file system, so sampling stops whenever that hangs";
    return NULL;
}

static bool anyone_can_write(int fd)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_mode & S_IWOTH;
}

static void check_spool(struct doctor *doctor, const struct spool *spool)
{
    const char *path = doctor->config.spool, *trouble;
    struct spool_space space = {0};
    if (spool->top < 0)
        doctor_say(doctor, "spool", VERDICT_WARNING,
                   "install -d -m 751 it; under systemd the daemon cannot make it itself",
                   "%s does not exist", path);
    else if (anyone_can_write(spool->top) || anyone_can_write(spool->folder))
        doctor_say(doctor, "spool", VERDICT_FAULT, "chmod o-w it and the host's folder in it",
                   "anyone can write to %s", path);
    else if (faccessat(spool->top, ".", W_OK, AT_EACCESS) < 0 && (errno != EACCES || !geteuid()))
        doctor_say(doctor, "spool", VERDICT_FAULT, "set `spool` to a folder on a writable disk",
                   "%s: %s", path, strerror(errno));
    else if (spool_space(spool->top, &spool->limits, &space) == 0 && space.free <= space.floor)
        doctor_say(doctor, "spool", VERDICT_FAULT, "free some space, or lower min_free",
                   "%s has %.0f MiB free, and samples need over %.0f", path,
                   (double)space.free / (1 << 20), (double)space.floor / (1 << 20));
    else if ((trouble = trouble_with_disk(spool->top)))
        doctor_say(doctor, "spool", VERDICT_WARNING, "set `spool` to a folder on a local disk",
                   "%s %s", path, trouble);
    else
        doctor_say(doctor, "spool", VERDICT_OK, "", "%s, %.0f MiB free", path,
                   (double)space.free / (1 << 20));
}

static void check_clock(struct doctor *doctor)
{
    struct timex clock = {0};
    int state = adjtimex(&clock);
    if (state < 0 || state == TIME_ERROR)
        doctor_say(doctor, "clock", VERDICT_WARNING,
                   "run chrony (with rtcsync) or another NTP client",
                   "not known to be synchronised, so hosts' samples may not line up");
    else
        doctor_say(doctor, "clock", VERDICT_OK, "", "synchronised, to within %ld ms",
                   clock.maxerror / 1000 + 1);
}

static void check_permissions(struct doctor *doctor)
{
    char text[32];
    const char *at = host_read_line(doctor->config.root, "/proc/sys/kernel/perf_event_paranoid",
                                    text, sizeof text);
    uint64_t paranoid = 0;
    scan_u64(&at, &paranoid);
    if (geteuid() != 0)
        doctor_say(doctor, "permissions", VERDICT_WARNING, "run this as root, as the daemon does",
                   "not root, so the sources below may fail where the daemon's do not");
    else if (paranoid > 2 &&
             !doctor_finds_text(doctor, "/etc/systemd/system/*jobstatsd.service.d/*.conf", R_OK,
                                "CAP_SYS_ADMIN"))
        doctor_say(doctor, "permissions", VERDICT_WARNING,
                   "add CAP_SYS_ADMIN to the unit, as step 4 of the manual's deploying.md shows",
                   "perf_event_paranoid is %s, which can refuse counters to the systemd unit",
                   text);
    else
        doctor_say(doctor, "permissions", VERDICT_OK, "", "root");
}

static void check_pmu(struct doctor *doctor, const struct runner *runner)
{
    static const char remedy[] = "in a virtual machine, have the hypervisor expose the PMU; "
                                 "otherwise see the cause, and the manual on hardware counters";
    if (!runner->enabled)
        doctor_say(doctor, "pmu", VERDICT_OK, "", "the config leaves out the source hw_core");
    else if (*runner->warning || runner->state != RUNNER_OK)
        doctor_say(doctor, "pmu", VERDICT_WARNING, remedy, "%s",
                   runner->state == RUNNER_OK ? runner->warning : runner->error);
    else
        doctor_say(doctor, "pmu", VERDICT_OK, "", "hardware counters can be read");
}

static void check_source(struct doctor *doctor, const struct runner *runner)
{
    const char *name = runner->source.class->name;
    if (runner->state == RUNNER_FAILING || runner->state == RUNNER_HUNG)
        doctor_say(doctor, name, geteuid() ? VERDICT_WARNING : VERDICT_FAULT,
                   "mend the cause, or leave the source out with `sources = all,-NAME`", "%s",
                   runner->error);
    else if (*runner->warning)
        doctor_say(doctor, name, VERDICT_WARNING, "", "%s", runner->warning);
}

static void check_sources(struct doctor *doctor, const struct sampler *sampler)
{
    char working[1024] = "";
    size_t used = 0;
    for (size_t i = 0; i < N_SOURCES; i++) {
        const struct runner *runner = &sampler->sources.runners[i];
        const char *name = source_classes[i]->name;
        if (text_equal(name, "hw_core"))
            check_pmu(doctor, runner);
        else
            check_source(doctor, runner);
        if (runner->state == RUNNER_OK && used < sizeof working)
            used += (size_t)snprintf(working + used, sizeof working - used, " %s", name);
    }
    doctor_say(doctor, "sources", VERDICT_OK, "", "working:%s", used ? working : " none");
}

/* False if a source hangs. */
static bool try_sources(struct doctor *doctor)
{
    struct spool none = SPOOL_CLOSED;
    struct sampler *sampler;
    struct js_error error;
    log_to(NULL);
    if (sampler_new(&sampler, (struct sampler_setup){&doctor->config, &none, false, 0}, &error) <
        0) {
        doctor_say(doctor, "config", VERDICT_FAULT,
                   "mend the file; the daemon cannot start with it", "%s", error.message);
        return true;
    }
    source_set_read(&sampler->sources, TIMEOUT, -1);
    check_sources(doctor, sampler);
    return sampler_free(sampler, NS_PER_SECOND);
}

int doctor_run(const struct config_options *options)
{
    struct doctor doctor = {0};
    if (check_config(&doctor, options) == 0) {
        struct spool spool;
        struct js_error error;
        if (spool_open(&spool, &doctor.config, false, &error) < 0) {
            doctor_say(&doctor, "spool", VERDICT_FAULT, "make it a plain folder that root owns",
                       "%s", error.message);
        } else {
            check_daemon(&doctor, &spool);
            check_spool(&doctor, &spool);
        }
        spool_close(&spool);
        check_clock(&doctor);
        doctor_check_scheduler(&doctor);
        check_permissions(&doctor);
        if (!try_sources(&doctor)) {
            fflush(stdout);
            _exit(doctor.found_fault);
        }
    }
    config_free(&doctor.config);
    return doctor.found_fault;
}
