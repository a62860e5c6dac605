#include <fcntl.h>
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/config_file.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/calibrate/calibrate.h"
#include "daemon/control/client.h"
#include "daemon/doctor/doctor.h"
#include "daemon/service.h"

static const char help[] =
    "usage: jobstatsd [OPTION...] [VERB]\n"
    "\n"
    "Samples this host until it is stopped. A verb talks to the daemon that owns the\n"
    "spool, or does the work itself if there is none.\n"
    "\n"
    "Verbs:\n"
    "  begin JOB  take a job's first sample\n"
    "  end JOB    take a job's last sample\n"
    "  collect    take a sample now\n"
    "  mark TEXT  take a sample, and label it\n"
    "  rotate     start a new file\n"
    "  status     show the open jobs, and each source's state, cost and last error\n"
    "  doctor     check this host, in the form that jobstats doctor reads\n"
    "  calibrate  check the counters, in the form that jobstats calibrate reads\n"
    "\n"
    "Options:\n"
    "      --config FILE        the config file (default: $JOBSTATS_CONFIG, else\n"
    "                           " CONFIG_DEFAULT_PATH ")\n"
    "      --spool DIR          where the node's records are (default: the config's,\n"
    "                           else " JS_SPOOL_DIR ")\n"
    "      --interval DURATION  between samples (default: the config's, else 30)\n"
    "      --sources A,B        read only these sources; all,-A reads all but A\n"
    "      --root DIR           where proc/ and sys/ are found\n"
    "      --hostname NAME      the host's name in the records\n"
    "      --set NAME=VALUE     with begin and end, a fact about the job, such as\n"
    "                           user=ada; with mark, counters=off leaves the hardware\n"
    "                           counters to the job until counters=on; repeatable\n"
    "      --job JOB            with mark, the job that it is for\n"
    "      --background         detach and log to syslog, unless a daemon is running\n"
    "  -h, --help               print this help\n"
    "      --version            print the version\n"
    "\n"
    "Values:\n"
    "  DURATION   seconds, or such as 90s, 10m, 2h or 7d\n"
    "\n"
    "Example:\n"
    "  jobstatsd begin 4711 --set user=ada\n"
    "\n"
    "Manual:\n"
    "  daemon.md\n"
    "\n"
    "Sources:\n";

enum {
    OPTION_CONFIG = 256,
    OPTION_OVERRIDE,
    OPTION_SET,
    OPTION_JOB,
    OPTION_BACKGROUND,
    OPTION_COMMAND_PID,
    OPTION_LOOP_MS,
    OPTION_VERSION,
};

static const struct option long_options[] = {
    {"config", required_argument, NULL, OPTION_CONFIG},
    {"spool", required_argument, NULL, OPTION_OVERRIDE},
    {"interval", required_argument, NULL, OPTION_OVERRIDE},
    {"sources", required_argument, NULL, OPTION_OVERRIDE},
    {"root", required_argument, NULL, OPTION_OVERRIDE},
    {"hostname", required_argument, NULL, OPTION_OVERRIDE},
    {"set", required_argument, NULL, OPTION_SET},
    {"job", required_argument, NULL, OPTION_JOB},
    {"background", no_argument, NULL, OPTION_BACKGROUND},
    {"command-pid", required_argument, NULL, OPTION_COMMAND_PID}, /* only for jobstats run */
    {"loop-ms", required_argument, NULL, OPTION_LOOP_MS},         /* and for calibrate */
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {0},
};

struct command_line {
    struct config_options config;
    struct service_options service;
    struct request request;
    uint64_t loop_ms;
    bool has_verb, answered;
};

static void print_help(void)
{
    fputs(help, stdout);
    for (size_t i = 0; i < N_SOURCES; i++)
        printf("  %-9s  %s\n", source_classes[i]->name, source_classes[i]->about);
}

static int add_fact(struct request *request, char *text, struct js_error *error)
{
    char *equals = strchr(text, '=');
    if (!equals)
        return error_set(error, EINVAL, "--set takes NAME=VALUE, not '%s'", text);
    if (request->n_facts == REQUEST_MAX_FACTS)
        return error_set(error, EINVAL, "--set may be given %d times at most", REQUEST_MAX_FACTS);
    *equals = '\0';
    request->facts[request->n_facts++] = (struct rec_fact){text, equals + 1};
    return 0;
}

static int set_pid(pid_t *pid, const char *text, struct js_error *error)
{
    uint64_t number;
    if (!text_to_u64(text, &number) || !number || number > INT32_MAX)
        return error_set(error, EINVAL, "'%s' is not a process id", text);
    *pid = (pid_t)number;
    return 0;
}

static int take_option(struct command_line *line, int option, const char *name,
                       struct js_error *error)
{
    switch (option) {
    case OPTION_CONFIG:
        line->config.file = optarg;
        return 0;
    case OPTION_OVERRIDE:
        return ARRAY_PUSH(line->config.overrides, (struct rec_fact){name, optarg})
                   ? 0
                   : error_no_memory(error);
    case OPTION_SET:
        return add_fact(&line->request, optarg, error);
    case OPTION_JOB:
        line->request.job = optarg;
        return job_check_id(optarg, error);
    case OPTION_BACKGROUND:
        line->service.background = true;
        return 0;
    case OPTION_COMMAND_PID:
        return set_pid(&line->service.command_pid, optarg, error);
    case OPTION_LOOP_MS:
        return text_to_u64(optarg, &line->loop_ms) && line->loop_ms <= INT32_MAX
                   ? 0
                   : error_set(error, EINVAL, "'%s' is not a number of milliseconds", optarg);
    case OPTION_VERSION:
        puts("jobstatsd " PACKAGE_VERSION);
        line->answered = true;
        return 0;
    default:
        print_help();
        line->answered = true;
        return 0;
    }
}

static const char *job_of_environment(void)
{
    static const char *const variables[] = {"JOBSTATS_JOB", "SLURM_JOB_ID", "PBS_JOBID", "JOB_ID"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *id = getenv(variables[i]);
        if (id && job_check_id(id, NULL) == 0)
            return id;
    }
    return "";
}

static int take_verb(struct request *request, char **words, int count, struct js_error *error)
{
    request->verb = verb_named(words[0]);
    if (request->verb == N_VERBS) {
        struct suggestions near = {.wanted = words[0]};
        char hint[256];
        for (size_t i = 0; i < VERB_BORROW; i++)
            suggestions_offer(&near, verb_names[i]);
        return error_set(error, EINVAL, "there is no verb '%s'%s", words[0],
                         suggestions_format(&near, hint, sizeof hint));
    }
    bool takes_job = request->verb == VERB_BEGIN || request->verb == VERB_END;
    if (takes_job && *request->job)
        return error_set(error, EINVAL, "--job goes with mark");
    if (count != 1 + (takes_job || request->verb == VERB_MARK))
        return error_set(error, EINVAL, "%s takes %s", words[0],
                         takes_job                    ? "one job id"
                         : request->verb == VERB_MARK ? "one text; put it in quotes"
                                                      : "no argument");
    if (takes_job)
        request->job = words[1];
    else if (request->verb == VERB_MARK)
        request->text = words[1];
    request->likely_job = job_of_environment();
    return request_check(request, error);
}

static int parse(struct command_line *line, int argc, char **argv, struct js_error *error)
{
    int option, index = 0;
    while (!line->answered && (option = getopt_long(argc, argv, ":h", long_options, &index)) >= 0) {
        if (option == '?' || option == ':')
            return error_set(error, EINVAL, "%s %s", argv[optind - 1],
                             option == ':' ? "needs a value" : "is not an option");
        int result = take_option(line, option, long_options[index].name, error);
        if (result < 0)
            return result;
    }
    if (line->answered)
        return 0;
    int result = config_check_options(&line->config, error);
    line->has_verb = optind < argc;
    if (!result && line->has_verb && line->service.background)
        return error_set(error, EINVAL, "--background does not go with a verb");
    if (!result && !line->has_verb && (line->request.n_facts || *line->request.job))
        return error_set(error, EINVAL, "--set and --job need a verb");
    if (!result && line->has_verb)
        result = take_verb(&line->request, argv + optind, argc - optind, error);
    return result;
}

static void prepare_process(void)
{
    /* With a standard stream closed, a message could land in a record. */
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            exit(1);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    /* A scheduler's umask must not decide who can read the records or reach the socket. */
    umask(022);
    /* Threads seldom allocate, and a heap for each would stay resident. */
    mallopt(M_ARENA_MAX, 1);
    /* Hardware counters take several descriptors for each CPU. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static int run(const struct command_line *line)
{
    if (!line->has_verb)
        return service_run(&line->service);
    if (line->request.verb == VERB_DOCTOR)
        return doctor_run(&line->config);
    if (line->request.verb == VERB_CALIBRATE)
        return calibrate_run(&line->config, (int64_t)line->loop_ms * NS_PER_MS);
    return client_run(&line->config, &line->request);
}

int main(int argc, char **argv)
{
    static struct command_line line = {.request = {.job = "", .text = ""}};
    struct js_error error;
    line.request.sent = clock_steady();
    line.service.config = &line.config;
    log_set_name("jobstatsd");
    prepare_process();

    int status = 0;
    int result = parse(&line, argc, argv, &error);
    if (result == -ENOMEM) {
        log_line("%s", error.message);
        status = 1;
    } else if (result < 0) {
        log_line("%s; see jobstatsd --help", error.message);
        status = 2;
    } else if (!line.answered) {
        status = run(&line);
    }
    free(line.config.overrides.items);
    return fflush(stdout) != 0 && !status ? 1 : status;
}
