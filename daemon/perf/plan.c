#include "daemon/perf/plan.h"

#include <linux/perf_event.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "daemon/perf/libpfm.h"
#include "daemon/perf/pmu.h"

static void probe_kernel(struct plan *plan, struct perf_target target)
{
    static const struct perf_code cycles = {PERF_TYPE_HARDWARE,
                                            .config = {PERF_COUNT_HW_CPU_CYCLES}};
    int result = perf_group_try(&cycles, 1, target);
    if (result == -EACCES && target.cpu < 0) {
        plan->user_only = target.user_only = true;
        result = perf_group_try(&cycles, 1, target);
    }
    if (result == -ENOENT || result == -EOPNOTSUPP)
        plan->no_hardware = "the kernel has no PMU for this CPU, as is usual in a virtual machine";
    else if (result < 0 && result != -EBUSY)
        plan->no_hardware = perf_explain(-result);
}

static int add_site_events(struct plan *plan, struct source *source)
{
    struct rec_facts settings = source_settings(source);
    for (size_t i = 0; i < settings.count; i++) {
        const char *key = event_key_of(settings.items[i].name);
        int result = key ? event_table_set(plan->chosen, &plan->tables.memory, key,
                                           settings.items[i].value, source_error(source))
                         : 0;
        if (result < 0)
            return result;
    }
    /* The last free counter is the site's to give away. */
    for (size_t i = 0; i < settings.count; i++) {
        const char *key = event_key_of(settings.items[i].name);
        for (size_t j = 0; key && j < plan->chosen->events.count; j++) {
            struct event *event = &plan->chosen->events.items[j];
            if (event->rank == EVENT_SPARE && text_equal(event->key, key))
                event->rank = EVENT_MINOR;
        }
    }
    if (plan->chosen->events.count > PLAN_MAX_EVENTS)
        return source_fail(source, E2BIG, "there are more than %d events", PLAN_MAX_EVENTS);
    return 0;
}

/* NULL, or what went wrong. The name is as in perf: msr/tsc/. */
static const char *encode_from_kernel(struct event *event, struct source *source)
{
    char *terms = arena_strdup(source_arena(source), event->name);
    if (!terms)
        return "out of memory";
    const char *pmu = strsep(&terms, "/");
    if (pmu_encode(source, pmu, strsep(&terms, "/"), &event->code) < 0)
        return source_error(source)->message;
    return NULL;
}

/* A code stands in for libpfm where that does not know the CPU or the name. */
static const char *encode(const struct plan *plan, struct event *event, struct source *source,
                          const struct libpfm *libpfm)
{
    if (strchr(event->name, '/'))
        return encode_from_kernel(event, source);
    if (event->has_code && !catalog_matches(plan->chosen->libpfm, libpfm_core_pmu(libpfm)))
        return NULL;
    const char *problem = libpfm_encode(libpfm, event->name, &event->code);
    return event->has_code ? NULL : problem;
}

/* Zen has six counters, so a group of four is refused only if each event takes two. The kernel's
 * version does not tell, since distributions add the pairing to older ones. */
static bool kernel_pairs(const struct perf_code *code, struct perf_target target)
{
    const struct perf_code four[] = {*code, *code, *code, *code};
    return perf_group_try(four, COUNT_OF(four), target) == -EINVAL;
}

static const char *try_event(const struct event *event, struct perf_target target)
{
    struct utsname system;
    if (event->from_linux && uname(&system) == 0 &&
        linux_is_before(system.release, event->from_linux))
        return "this version of Linux is too old to count it right";
    if (event->needs_kernel && target.user_only)
        return "this user may count only what happens in user mode";
    int result = perf_group_try(&event->code, 1, target);
    if (result < 0 && result != -EBUSY)
        return perf_explain(-result);
    if (event->paired && !kernel_pairs(&event->code, target))
        return "this kernel does not give it the pair of counters that it needs; Linux 5.6 does";
    return NULL;
}

static int prepare_events(struct plan *plan, struct source *source, const struct libpfm *libpfm,
                          struct perf_target target)
{
    for (size_t i = 0; i < plan->chosen->events.count; i++) {
        struct event *event = &plan->chosen->events.items[i];
        const char *problem = encode(plan, event, source, libpfm);
        if (!problem && !(problem = try_event(event, target)))
            continue;
        event->problem = arena_printf(&plan->tables.memory, "%s: %s", event->name, problem);
        if (!event->problem)
            return source_no_memory(source);
    }
    return 0;
}

int plan_make(struct plan *plan, struct source *source, struct perf_target target)
{
    int result = event_tables_load(&plan->tables, source_config_dir(source), source_error(source));
    if (result < 0)
        return result;
    cpu_id_read(plan->cpu_id);
    probe_kernel(plan, target);
    target.user_only = plan->user_only;

    bool has_names = !plan->no_hardware || source_settings(source).count;
    struct libpfm *libpfm = has_names ? libpfm_load() : NULL;
    plan->chosen = plan->no_hardware
                       ? event_table_named(&plan->tables, "software")
                       : event_table_for(&plan->tables, plan->cpu_id, libpfm_core_pmu(libpfm));
    result = add_site_events(plan, source);
    if (result == 0)
        result = prepare_events(plan, source, libpfm, target);
    libpfm_unload(libpfm);
    return result;
}

void plan_free(struct plan *plan)
{
    event_tables_free(&plan->tables);
}

size_t plan_group(const struct plan *plan, const struct layout *layout, size_t group,
                  struct perf_code codes[PLAN_MAX_EVENTS])
{
    size_t count = 0;
    for (size_t i = 0; i < plan->chosen->events.count; i++)
        if (layout->group_of[i] == (int)group)
            codes[count++] = plan->chosen->events.items[i].code;
    return count;
}

const struct event *plan_lacking_part(const struct plan *plan, const struct layout *layout,
                                      const char *sum)
{
    const struct event *lacking = NULL;
    for (size_t i = 0; i < plan->chosen->events.count; i++) {
        const struct event *event = &plan->chosen->events.items[i];
        if (layout->group_of[i] < 0 && event_adds_to(event, sum) && !(lacking && lacking->problem))
            lacking = event;
    }
    return lacking;
}

static bool join_group(const struct plan *plan, struct perf_target target, struct layout *layout,
                       size_t event, size_t group)
{
    struct perf_code codes[PLAN_MAX_EVENTS + 1];
    const struct event *joining = &plan->chosen->events.items[event];
    layout->group_of[event] = (int)group;
    size_t count = plan_group(plan, layout, group, codes);
    if (joining->rank == EVENT_SPARE)
        codes[count++] = joining->code; /* a copy stands for a user's event */
    return perf_group_try(codes, count, target) == 0;
}

static bool join_any_group(const struct plan *plan, struct perf_target target,
                           struct layout *layout, size_t event)
{
    for (size_t group = 0; group < layout->n_groups; group++)
        if (join_group(plan, target, layout, event, group))
            return true;
    layout->group_of[event] = -1;
    return false;
}

/* The rest of a sum is of no use once a part of it has been left out. */
static void leave_out_broken_sums(const struct plan *plan, struct layout *layout)
{
    const struct event *events = plan->chosen->events.items;
    for (size_t i = 0; i < plan->chosen->events.count; i++) {
        if (events[i].rank != EVENT_MINOR || !events[i].adds)
            continue;
        const char *term = events[i].adds;
        while (*term && plan_lacking_part(plan, layout, term))
            term = event_next_term(term);
        if (!*term)
            layout->group_of[i] = -1;
    }
}

/* Asking the kernel is the only way to know: the number of free counters depends on SMT, on the
 * NMI watchdog and on hypervisors, and some events need a pair, or one counter in particular. */
bool plan_pack(const struct plan *plan, struct perf_target target, struct layout *layout)
{
    const struct event *events = plan->chosen->events.items;
    bool all_run = true;
    layout->n_groups = 0;
    memset(layout->group_of, -1, sizeof layout->group_of);
    for (size_t i = 0; i < plan->chosen->events.count; i++)
        if (!events[i].problem && events[i].rank == EVENT_NEEDED &&
            !join_any_group(plan, target, layout, i))
            all_run &= join_group(plan, target, layout, i, layout->n_groups++);
    for (enum event_rank rank = EVENT_MINOR; rank <= EVENT_SPARE; rank++) {
        for (size_t i = 0; i < plan->chosen->events.count; i++)
            if (!events[i].problem && events[i].rank == rank)
                join_any_group(plan, target, layout, i);
        leave_out_broken_sums(plan, layout);
    }
    return all_run;
}
