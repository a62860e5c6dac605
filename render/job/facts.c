#include "render/job/facts.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/hostlist.h"
#include "base/memory_stream.h"
#include "base/text.h"
#include "render/format/spell.h"
#include "render/job/host.h"

/* In the order of the exports. */
static const struct fact facts[] = {
    {"user", "user", .place = {[FACTS_HEADING] = 1, [FACTS_LIST] = 1, [FACTS_SITE] = 1}},
    {"account", "account", .place = {[FACTS_HEADING] = 2, [FACTS_LIST] = 2, [FACTS_SITE] = 2}},
    {"name", .place = {[FACTS_SITE] = 3}},
    {"state", .place = {[FACTS_SITE] = 4}},
    {"partition", "partition", .place = {[FACTS_HEADING] = 3, [FACTS_LIST] = 3, [FACTS_SITE] = 5}},
    {"exit_code", "exit code", .place = {[FACTS_HEADING] = 6}},
    {"submit", .is_count = true},
    {"elapsed", .is_count = true, .place = {[FACTS_REQUESTS] = 6}},
    {"time_limit", .is_count = true, .place = {[FACTS_REQUESTS] = 4}},
    {"nodes", .is_count = true, .place = {[FACTS_REQUESTS] = 1}},
    {"cores", .is_count = true, .place = {[FACTS_REQUESTS] = 2}},
    {"gpu_count", .is_count = true, .place = {[FACTS_REQUESTS] = 3}},
    {"memory_request", .is_count = true, .place = {[FACTS_REQUESTS] = 5}},
    {.name = "raw_id"},
    {.name = "node_list"},
    {"program", "program", .place = {[FACTS_HEADING] = 5}},
    {"cluster", "cluster", .place = {[FACTS_HEADING] = 4}},
};

const struct fact *fact_at(enum fact_list list, size_t index)
{
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (list == FACTS_ALL ? i == index : facts[i].place[list] == index + 1)
            return &facts[i];
    return NULL;
}

void facts_write_json(struct json *json, const struct js_run *run, enum fact_list list)
{
    const struct fact *fact;
    for (size_t i = 0; (fact = fact_at(list, i)); i++)
        if (js_run_fact(run, fact->name))
            json_text(json, fact->name, js_run_fact(run, fact->name));
}

bool fact_count(const struct js_run *run, const char *name, uint64_t *count)
{
    const char *text = js_run_fact(run, name);
    return text && text_to_u64(text, count);
}

int job_find(struct js_archive *archive, const char *job, struct js_run **run,
             const struct messages *messages, struct js_error *error)
{
    return job_find_between(archive, job, NULL, NULL, run, messages, error);
}

int job_find_between(struct js_archive *archive, const char *job, const char *since,
                     const char *until, struct js_run **run, const struct messages *messages,
                     struct js_error *error)
{
    int result = js_archive_find_between(archive, job, since, until, run, error);
    if (result < 0)
        return result;
    if (is_host(*run) && host_time(*run, "pruned_before"))
        messages_warn(messages, "older samples were pruned, so %s starts at %s", job,
                      spell_time(js_run_get_info(*run)->start).text);
    const struct js_run_info *info = js_run_get_info(*run);
    if (info->n_runs > 1 && !strchr(job, '@'))
        messages_warn(messages, "job %s has %zu runs, %s@1 to %s@%zu; this is the latest", job,
                      info->n_runs, info->job, info->job, info->n_runs);
    return 0;
}

char *job_id(const struct js_run *run, char *out, size_t size)
{
    const struct js_run_info *info = js_run_get_info(run);
    if (info->n_runs > 1)
        snprintf(out, size, "%s@%zu", info->job, info->number);
    else
        snprintf(out, size, "%s", info->job);
    return out;
}

char *job_host_list(const struct js_run *run, size_t most)
{
    char *list = NULL;
    size_t size, n_hosts = js_run_get_info(run)->n_hosts;
    FILE *out = memory_stream_open(&list, &size);
    if (!out)
        return NULL;
    for (size_t i = 0; i < n_hosts && i < most; i++)
        fprintf(out, "%s%s", i ? "," : "", js_run_host(run, i)->name);
    if (n_hosts > most)
        fprintf(out, " and %zu more", n_hosts - most);
    if (fclose(out) == 0)
        return list;
    free(list);
    return NULL;
}

char *job_rules(const struct js_summary *summary, char *out, size_t size)
{
    const struct js_finding *finding;
    size_t used = 0;
    *out = '\0';
    for (size_t i = 0; used < size && (finding = js_summary_finding(summary, i)); i++)
        used += (size_t)snprintf(out + used, size - used, "%s%s", i ? "," : "", finding->rule);
    return out;
}

struct waste job_waste(const struct js_summary *summary)
{
    struct waste most = {NAN, NAN};
    const struct js_finding *finding;
    for (size_t i = 0; (finding = js_summary_finding(summary, i)); i++)
        most = (struct waste){fmax(most.core_hours, finding->core_hours),
                              fmax(most.gpu_hours, finding->gpu_hours)};
    return most;
}

double job_seconds(const struct js_run *run, const struct js_summary *summary)
{
    int64_t seen = js_summary_quality(summary)->elapsed;
    uint64_t booked;
    bool is_booked = fact_count(run, "elapsed", &booked);
    if (is_booked && !(js_run_get_info(run)->running && (uint64_t)seen / 1000000000 > booked))
        return (double)booked;
    return seen > 0 ? (double)seen / 1e9 : NAN;
}

static bool is_said_to_go_on(const struct js_run *run)
{
    static const char *const states[] = {"PENDING", "RUNNING", "SUSPENDED", "COMPLETING"};
    const char *state = js_run_fact(run, "state");
    for (size_t i = 0; state && i < COUNT_OF(states); i++)
        if (text_equal(state, states[i]))
            return true;
    return false;
}

bool job_has_arrived(const struct js_run *run)
{
    const struct js_run_info *info = js_run_get_info(run);
    const char *list = js_run_fact(run, "node_list");
    uint64_t n_nodes = 1, seconds = 0;
    if (info->running || is_said_to_go_on(run))
        return false;
    bool never_ran = !info->n_hosts && !list && !(fact_count(run, "elapsed", &seconds) && seconds);
    if (never_ran || info->pruned || is_host(run))
        return true;
    size_t n_open = 0;
    for (size_t i = 0; i < info->n_hosts; i++)
        n_open += !js_run_host(run, i)->has_end;
    if (n_open > (js_run_fact(run, "cut_off") ? 1 : 0)) /* one node has said that its end is lost */
        return false;
    if (!fact_count(run, "nodes", &n_nodes) && list)
        return hostlist_count(list, NULL) <= (ssize_t)info->n_hosts;
    return n_nodes <= info->n_hosts;
}

size_t job_metric_index(const struct js_summary *summary, const char *name)
{
    size_t index = 0;
    while (!text_equal(js_summary_metric(summary, index)->definition->name, name))
        index++;
    return index;
}

const struct js_metric *job_metric(const struct js_summary *summary, const char *name)
{
    return js_summary_metric(summary, job_metric_index(summary, name));
}

const struct js_metric *job_cpu_metric(const struct js_summary *summary)
{
    const struct js_quality *quality = js_summary_quality(summary);
    bool has_threads = quality->n_physical_cores && quality->n_physical_cores < quality->n_cores;
    return job_metric(summary, has_threads && !job_metric(summary, "core_usage")->reason
                                   ? "core_usage"
                                   : "cpu_usage");
}
