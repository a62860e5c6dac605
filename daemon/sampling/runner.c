#include "daemon/sampling/runner.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define INTERRUPT SIGURG

enum {
    STACK_SIZE = 2 << 20
};

static void do_nothing(int number)
{
    (void)number;
}

void runner_init(struct runner *runner, const struct source_class *class,
                 struct source_shared *shared, int done_fd)
{
    runner->done_fd = done_fd;
    runner->watched = runner->source.watched = -1;
    runner->source.class = class;
    runner->source.shared = shared;
    sem_init(&runner->go, 0, 0);
    /* Without SA_RESTART, so that the interrupted call fails. */
    sigaction(INTERRUPT, &(struct sigaction){.sa_handler = do_nothing}, NULL);
}

static void perform(struct runner *runner)
{
    runner->result = source_perform(&runner->source, runner->tasks);
    runner->ended = clock_steady();
    atomic_store_explicit(&runner->done, true, memory_order_release);
}

static void *work(void *argument)
{
    struct runner *runner = argument;
    pthread_setname_np(pthread_self(), runner->source.class->name);
    for (;;) {
        while (sem_wait(&runner->go) < 0)
            continue;
        if (!runner->tasks)
            return NULL;
        perform(runner);
        eventfd_write(runner->done_fd, 1);
    }
}

static int start_thread(struct runner *runner)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int code = pthread_create(&runner->thread, &attributes, work, runner);
    pthread_attr_destroy(&attributes);
    runner->has_thread = code == 0;
    return code;
}

static void stop_thread(struct runner *runner)
{
    if (!runner->has_thread)
        return;
    unsigned last_tasks = runner->tasks;
    runner->tasks = 0;
    sem_post(&runner->go);
    pthread_join(runner->thread, NULL);
    runner->tasks = last_tasks;
    runner->has_thread = false;
}

void runner_free(struct runner *runner)
{
    stop_thread(runner);
    sem_destroy(&runner->go);
    source_destroy(&runner->source);
}

int runner_configure(struct runner *runner, const struct source_config *config)
{
    struct source *source = &runner->source;
    struct rec_facts settings = {config->settings.items, config->settings.count};
    const char *include = config->include ? config->include : "";
    /* One who names the devices to include means them, whatever the default leaves out. */
    const char *exclude = config->exclude                       ? config->exclude
                          : *include || !source->class->exclude ? ""
                                                                : source->class->exclude;
    if (source->include && source->exclude && text_equal(include, source->include) &&
        text_equal(exclude, source->exclude) && rec_facts_equal(settings, source->settings))
        return 0;

    /* The old settings stay in the arena: the source may use them until it is closed. */
    struct arena *arena = &source->config_memory;
    struct rec_facts copy;
    include = arena_strdup(arena, include);
    exclude = arena_strdup(arena, exclude);
    if (!include || !exclude || !rec_facts_copy(arena, settings, &copy))
        return -ENOMEM;
    source->include = include;
    source->exclude = exclude;
    source->settings = copy;
    return 1;
}

static bool lacks_hardware(const struct source *source)
{
    const char *const *needs = source->class->needs;
    bool lacks = *needs && !source->is_open && !source->settings.count && source_is_live(source);
    for (size_t i = 0; lacks && i < COUNT_OF(source->class->needs) && needs[i]; i++)
        lacks = access(needs[i], F_OK) < 0 && errno == ENOENT;
    return lacks;
}

/* Ends a task without running it. */
static void refuse(struct runner *runner, int result)
{
    runner->result = result;
    runner->ended = runner->started;
    atomic_store(&runner->done, true);
}

void runner_start(struct runner *runner, unsigned tasks, struct job_snapshot *jobs, int64_t now)
{
    struct source *source = &runner->source;
    job_snapshot_release(source->jobs);
    source->jobs = jobs;
    source->on_main_thread = runner->runs_inline && !(tasks & TASK_OPEN);
    runner->tasks = tasks;
    runner->started = now;
    runner->busy = true;
    if (source->on_main_thread) {
        perform(runner);
        return;
    }
    if (lacks_hardware(source)) {
        const char *const *needs = source->class->needs;
        refuse(runner, source_absent(source, "there is no %s%s%s", needs[0], needs[1] ? " or " : "",
                                     needs[1] ? needs[1] : ""));
        return;
    }
    int code = runner->has_thread ? 0 : start_thread(runner);
    if (code)
        refuse(runner, source_fail(source, code, "no thread for it: %s", strerror(code)));
    else
        sem_post(&runner->go);
}

bool runner_finish(struct runner *runner)
{
    if (!runner->busy || !atomic_load_explicit(&runner->done, memory_order_acquire))
        return false;
    atomic_store_explicit(&runner->done, false, memory_order_relaxed);
    const struct source *source = &runner->source;
    runner->busy = false;
    runner->is_open = source->is_open;
    runner->duration = runner->ended - runner->started;

    /* Only a read shows which files it uses. */
    bool proven =
        runner->tasks & TASK_READ || (runner->runs_inline && !(runner->tasks & TASK_OPEN));
    runner->runs_inline = proven && source->is_open && !source->class->may_block &&
                          source_is_live(source) && !source->reads_other_files &&
                          runner->result != -EINTR;
    if (runner->runs_inline || !runner->is_open)
        stop_thread(runner);
    return true;
}

char *runner_waits_for(const struct runner *runner, char out[160])
{
    const struct source *source = &runner->source;
    size_t length = 0;
    if (atomic_load(&source->in_file))
        while (length + 1 < sizeof source->file_path && (out[length] = source->file_path[length]))
            length++;
    out[length] = '\0';
    return out;
}

void runner_interrupt(struct runner *runner)
{
    if (runner->has_thread && atomic_load(&runner->source.in_file))
        pthread_kill(runner->thread, INTERRUPT);
}
