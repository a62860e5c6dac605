/* Traffic of the memory controllers: the PMUs that schemas/imc names, as the kernel describes them.
 */
#include <stdlib.h>

#include "base/cpulist.h"
#include "base/text.h"
#include "daemon/perf/counter.h"
#include "daemon/perf/events.h"
#include "daemon/perf/pmu.h"
#include "daemon/sources/sources.h"
#include "record/schema_files.h"

enum {
    READ,
    WRITE,
    MIXED,
    ENABLED,
    RUNNING,
    N_KEYS,
    N_DIRECTIONS = ENABLED,
    CACHE_LINE = 64,
};

static const char *const directions[N_DIRECTIONS] = {"read=", "write=", "mixed="};
static const char *const keys[N_KEYS] = {"read_bytes", "write_bytes", "mixed_bytes", "enabled",
                                         "running"};

struct channel {
    const char *device;
    int cpu;
    size_t n_events;
    struct perf_code codes[N_DIRECTIONS];
    size_t keys[N_DIRECTIONS];
    uint64_t bytes_per_count[N_DIRECTIONS];
    uint64_t reopen_at; /* a count well below that at which the counters stick, or 0 */
    struct perf_counter counter;
    uint64_t earlier[N_KEYS]; /* what it had counted when it was last reopened for that */
};

struct imc {
    struct rec_rows *table;
    ARRAY(struct channel) channels;
};

struct channel_event {
    const char *terms; /* NULL if the channel has none for this direction */
    uint64_t bytes;    /* for each count; 0 if the line does not say */
};

struct search {
    struct source *source;
    struct imc *imc;
    struct source_paths pmus;
    char cpu_id[CPU_ID_SIZE];
    const char *wanted_pmus, *wanted_ids; /* of the section that is being read */
    uint64_t reopen_at;                   /* likewise */
};

/* A named event comes with a scale, such as 6.103515625e-5, in the unit MiB. */
static uint64_t bytes_per_count(struct source *source, const char *pmu, const char *event)
{
    double scale = 0;
    const char *text = source_read(source, PMU_FOLDER "/%s/events/%s.unit", pmu, event);
    if (text && text_starts(text, "MiB") &&
        (text = source_read(source, PMU_FOLDER "/%s/events/%s.scale", pmu, event)))
        text_scan_double(text, &scale);
    double bytes = scale * (1 << 20) + 0.5;
    return bytes >= 1 && bytes < 1e9 ? (uint64_t)bytes : CACHE_LINE;
}

/* Two sections may describe one channel, by the kernel's names and by code. The first counts. */
static bool is_known(const struct imc *imc, const struct channel *channel)
{
    for (size_t i = 0; i < imc->channels.count; i++) {
        const struct channel *old = &imc->channels.items[i];
        if (text_equal(old->device, channel->device) ||
            (old->cpu == channel->cpu && old->codes->type == channel->codes->type &&
             memcmp(old->codes->config, channel->codes->config, sizeof old->codes->config) == 0))
            return true;
    }
    return false;
}

/* It is opened on one CPU of each socket, which the kernel names. */
static int add_channel(struct search *search, const char *pmu, const char *name,
                       const struct channel_event events[N_DIRECTIONS], struct js_error *error)
{
    struct source *source = search->source;
    struct channel channel = {.reopen_at = search->reopen_at};
    for (size_t key = 0; key < N_DIRECTIONS; key++) {
        if (!events[key].terms)
            continue;
        int result = pmu_encode(source, pmu, events[key].terms, &channel.codes[channel.n_events]);
        if (result < 0)
            return result == -ENOENT
                       ? 0
                       : error_set(error, -result, "%s", source_error(source)->message);
        channel.bytes_per_count[channel.n_events] =
            events[key].bytes ? events[key].bytes : bytes_per_count(source, pmu, events[key].terms);
        channel.keys[channel.n_events++] = key;
    }
    struct cpulist cpus = {0};
    const char *list = source_read(source, PMU_FOLDER "/%s/cpumask", pmu);
    if (!list || !cpulist_parse(&cpus, list))
        return 0;
    for (channel.cpu = 0; channel.cpu < CPULIST_MAX; channel.cpu++) {
        if (!cpulist_has(&cpus, (size_t)channel.cpu))
            continue;
        channel.device = arena_printf(source_arena(source), "%d/%s/%s", channel.cpu, pmu, name);
        if (!channel.device ||
            (source_wants(source, channel.device) && !is_known(search->imc, &channel) &&
             !ARRAY_PUSH(search->imc->channels, channel)))
            return error_no_memory(error);
    }
    return 0;
}

/*     channel 0 = read=cas_count_read write=cmem_wr_total_bytes*1 */
static int read_channel(struct search *search, const char *name, char *words,
                        struct js_error *error)
{
    struct channel_event events[N_DIRECTIONS] = {0};
    char *rest;
    if (!*words || !search->wanted_pmus)
        return error_set(error, EINVAL, "a channel needs events, and pmus = PATTERN before it");
    for (char *word = strtok_r(words, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        size_t key = 0;
        while (key < N_DIRECTIONS && !text_starts(word, directions[key]))
            key++;
        if (key == N_DIRECTIONS)
            return error_set(error, EINVAL,
                             "'%s' does not start with read=, write= or mixed=", word);
        events[key].terms = strsep(&word, "*") + strlen(directions[key]);
        if (word && (!text_to_u64(word, &events[key].bytes) || !events[key].bytes))
            return error_set(error, EINVAL, "'%s' is not a number of bytes", word);
    }
    int result = 0;
    for (size_t i = 0; result == 0 && i < search->pmus.count; i++) {
        const char *pmu = strrchr(search->pmus.items[i], '/') + 1;
        if (catalog_matches(search->wanted_pmus, pmu) &&
            catalog_matches(search->wanted_ids, search->cpu_id))
            result = add_channel(search, pmu, name, events, error);
    }
    return result;
}

/* A quarter of the range leaves days for the next sample to come. */
static int read_saturation(struct search *search, const char *value, struct js_error *error)
{
    uint64_t bits;
    if (!text_to_u64(value, &bits) || bits < 32 || bits > 64)
        return error_set(error, EINVAL, "'%s' is not a number of bits from 32 to 64", value);
    search->reopen_at = UINT64_C(1) << (bits - 2);
    return 0;
}

static int read_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    struct search *search = context;
    if (!schema_section_name(entry, "controller"))
        return error_set(error, EINVAL, "it must stand under a line such as [controller intel]");
    if (entry->opens_section) {
        search->wanted_pmus = NULL;
        search->wanted_ids = "*";
        search->reopen_at = 0;
    }
    char *value = arena_strdup(source_arena(search->source), entry->value);
    if (!value)
        return error_no_memory(error);
    if (text_starts(entry->name, "channel "))
        return read_channel(search, strrchr(entry->name, ' ') + 1, value, error);
    if (text_equal(entry->name, "saturates"))
        return read_saturation(search, value, error);
    if (text_equal(entry->name, "pmus"))
        search->wanted_pmus = value;
    else if (text_equal(entry->name, "ids"))
        search->wanted_ids = value;
    else
        return error_set(error, EINVAL, "expected pmus, ids, saturates or 'channel NAME'");
    return 0;
}

static struct rec_rows *declare_table(struct source *source)
{
    static const struct rec_fact facts[] = {
        {"enabled", "enabled"}, {"running", "running"}, {"bound", "estimate"}};
    struct rec_key columns[N_KEYS];
    for (size_t key = 0; key < N_KEYS; key++)
        columns[key] = (struct rec_key){
            .name = keys[key],
            .kind = REC_COUNTER,
            .width = 64,
            .scale = 1,
            .unit = key < N_DIRECTIONS ? "B" : "ns",
            .facts = {facts, key < N_DIRECTIONS ? 2 + (key == MIXED) : 0},
        };
    return source_table_of(source,
                           &(struct rec_type){.name = "imc", .keys = columns, .n_keys = N_KEYS});
}

static int open_channel(struct channel *channel)
{
    return perf_counter_open(&channel->counter, channel->codes, channel->n_events,
                             (struct perf_target){.cpu = channel->cpu});
}

static void name_events(const struct channel *channel, struct source *source)
{
    source_counts_with(source, channel->bytes_per_count, channel->n_events);
    for (size_t i = 0; i < channel->n_events; i++)
        source_counts_with(source, channel->codes[i].config, COUNT_OF(channel->codes[i].config));
}

static int imc_open(struct source *source, void *state)
{
    struct imc *imc = state;
    if (!source_is_live(source) || source_is_one_shot(source))
        return source_absent(source, "counters need a daemon that runs on the node itself");
    struct search search = {.source = source, .imc = imc};
    struct js_error error;
    cpu_id_read(search.cpu_id);
    if (source_glob(source, &search.pmus, PMU_FOLDER "/*") < 0)
        return source_no_memory(source);
    int result = schema_files_read("imc", source_config_dir(source), read_entry, &search, &error);
    if (result < 0)
        return source_fail(source, -result, "%s", error.message);
    if (!imc->channels.count)
        return source_absent(source, "the kernel has no PMU for the memory controllers");
    for (size_t i = 0; i < imc->channels.count; i++)
        if ((result = open_channel(&imc->channels.items[i])) < 0)
            return source_fail(source, source_command_pid(source) ? SOURCE_ABSENT : -result,
                               "%s: %s", imc->channels.items[i].device, perf_explain(-result));
    for (size_t i = 0; i < imc->channels.count; i++)
        name_events(&imc->channels.items[i], source);
    source_mark(source, REC_MARK_PROGRAMMED, "imc", "%s", "");
    imc->table = declare_table(source);
    return imc->table ? 0 : -ENOMEM;
}

static void count_channel(struct source *source, struct channel *channel, bool paused,
                          struct rec_row row)
{
    struct perf_counts counts;
    if (!channel->counter.group.count ||
        perf_counter_read(&channel->counter, paused, &counts) < 0) {
        perf_group_close(&channel->counter.group);
        memset(channel->earlier, 0, sizeof channel->earlier);
        if (open_channel(channel) < 0 || perf_counter_read(&channel->counter, paused, &counts) < 0)
            return;
        source_mark(source, REC_MARK_PROGRAMMED, "imc", "%s", channel->device);
    }
    uint64_t totals[N_KEYS] = {[ENABLED] = channel->earlier[ENABLED] + counts.enabled,
                               [RUNNING] = channel->earlier[RUNNING] + counts.running};
    bool is_high = false;
    for (size_t i = 0; i < channel->n_events; i++) {
        size_t key = channel->keys[i];
        totals[key] = channel->earlier[key] + counts.values[i] * channel->bytes_per_count[i];
        rec_row_set(row, key, totals[key]);
        is_high |= channel->reopen_at && counts.values[i] >= channel->reopen_at;
    }
    rec_row_set(row, ENABLED, totals[ENABLED]);
    rec_row_set(row, RUNNING, totals[RUNNING]);
    if (is_high && !paused) {
        memcpy(channel->earlier, totals, sizeof totals);
        perf_group_close(&channel->counter.group);
        open_channel(channel); /* after a failure, the next read tries again */
    }
}

static int imc_read(struct source *source, void *state)
{
    struct imc *imc = state;
    struct source_jobs jobs = source_jobs(source);
    bool paused = false;
    for (size_t i = 0; i < jobs.count; i++)
        paused |= pmu_wanted_by(&jobs.items[i]);
    for (size_t i = 0; i < imc->channels.count; i++) {
        struct rec_row row;
        if (source_row(source, imc->table, imc->channels.items[i].device, &row))
            count_channel(source, &imc->channels.items[i], paused, row);
    }
    return 0;
}

static void imc_close(struct source *source, void *state)
{
    (void)source;
    struct imc *imc = state;
    for (size_t i = 0; i < imc->channels.count; i++)
        perf_group_close(&imc->channels.items[i].counter.group);
    free(imc->channels.items);
}

const struct source_class imc_source = {
    .name = "imc",
    .about = "traffic of the memory controllers",
    .state_size = sizeof(struct imc),
    .may_block = true,
    .open = imc_open,
    .read = imc_read,
    .close = imc_close,
};
