#include "reader/index/hosts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/index/nodes.h"

struct indexed_host {
    ARRAY(int64_t) days; /* on which its sections start, in order */
    int64_t longest;     /* the most midnights that one of them passes */
};

struct host_day {
    ARRAY(struct host_section) sections;
    bool is_changing;
};

struct problem_files_item {
    struct problem_files files;
    bool is_sorted;
};

/* What an item's `decoded` is. */
struct decoded {
    bool is_edited;
    union {
        struct indexed_host host;
        struct host_day day;
        struct problem_files_item problem_files;
    };
};

static void code_host(struct coder *coder, struct indexed_host *host)
{
    CODE_SIGNED(coder, host->longest);
    CODE_LIST(coder, host->days);
    for (size_t i = 0; i < host->days.count; i++)
        host->days.items[i] =
            codec_time(&coder->codec, host->days.items[i], i ? host->days.items[i - 1] : 0);
}

static void code_section(struct coder *coder, struct host_section *section)
{
    code_section_id(coder, &section->id);
    code_text(coder, &section->key);
    code_text(coder, &section->suffix);
    code_text(coder, &section->full_name);
    code_optional_text(coder, &section->cluster);
    code_flags(coder, (bool *[]){&section->starts_idle, &section->has_jobs, NULL});
    code_instant(coder, &section->first);
    if (section->starts_idle)
        code_instant(coder, &section->idle_until);
    code_instant(coder, &section->last);
    CODE_SIGNED(coder, section->interval);
    CODE_NUMBER(coder, section->n_samples);
    CODE_NUMBER(coder, section->offset);
    CODE_NUMBER(coder, section->first_position);
    CODE_COUNT(coder, section->jobless, section->n_jobless);
    for (size_t i = 0; i < section->n_jobless; i++)
        section->jobless[i] = codec_time(
            &coder->codec, section->jobless[i],
            i ? (int64_t)((uint64_t)section->jobless[i - 1] + (uint64_t)section->interval)
              : section->first.wall);
}

static void code_problem_files(struct coder *coder, struct problem_files *all)
{
    CODE_LIST(coder, all->list);
    ARRAY_EACH (file, all->list) {
        code_section_id(coder, &file->id);
        code_text(coder, &file->key);
        code_optional_text(coder, &file->host);
        code_period(coder, &file->period);
        code_problems(coder, &file->problems, &file->n_problems);
    }
}

static void code_item(struct coder *coder, const struct item *item, struct decoded *decoded)
{
    if (item->kind == ITEM_HOST) {
        code_host(coder, &decoded->host);
    } else if (item->kind == ITEM_PROBLEM_FILES) {
        code_problem_files(coder, &decoded->problem_files.files);
    } else {
        CODE_LIST(coder, decoded->day.sections);
        for (size_t i = 0; i < decoded->day.sections.count; i++)
            code_section(coder, &decoded->day.sections.items[i]);
    }
}

static struct decoded *decode(struct index *index, enum item_kind kind, const char *name,
                              int64_t number)
{
    struct item *item = index_item(index, kind, name, number);
    if (!item || item->decoded)
        return item ? item->decoded : NULL;
    struct coder coder;
    coder_start(&coder, index->archive, item->data, item->size, &index->memory);
    if (index_note_memory(
            index, (item->decoded = arena_alloc(&index->memory, 1, sizeof(struct decoded)))) &&
        item->size)
        code_item(&coder, item, item->decoded);
    return index_note_coder(index, &coder) ? item->decoded : NULL;
}

static struct decoded *day_named(struct index *index, const char *host, int64_t day)
{
    char name[REC_MAX_NAME + 32];
    snprintf(name, sizeof name, "%" PRId64 " %s", day, host);
    return decode(index, ITEM_HOST_DAY, name, day);
}

/* How many of its days lie before this one. */
static size_t count_days_before(const struct indexed_host *host, int64_t day)
{
    size_t low = 0, high = host->days.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (host->days.items[middle] < day)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void note_change(struct index *index, const char *host, struct period period)
{
    const char *copy = arena_strdup(&index->memory, host);
    index_note_memory(
        index, copy && ARRAY_PUSH(index->changed_periods, (struct changed_period){copy, period}));
}

static void note_day(struct index *index, const char *name, int64_t day, int64_t last_day,
                     bool has_sections)
{
    struct decoded *decoded = decode(index, ITEM_HOST, name, 0);
    if (!decoded)
        return;
    struct indexed_host *host = &decoded->host;
    size_t at = count_days_before(host, day), after = host->days.count - at;
    bool is_there = after && host->days.items[at] == day;
    decoded->is_edited |= is_there != has_sections || last_day - day > host->longest;
    host->longest = last_day - day > host->longest ? last_day - day : host->longest;
    if (is_there && !has_sections) {
        memmove(host->days.items + at, host->days.items + at + 1, (after - 1) * sizeof day);
        host->days.count--;
    } else if (!is_there && has_sections &&
               index_note_memory(index, LIST_PUSH(&index->memory, host->days, day))) {
        memmove(host->days.items + at + 1, host->days.items + at, after * sizeof day);
        host->days.items[at] = day;
    }
}

static bool copy_section(struct host_section *section, const struct host_section *grown_from,
                         struct arena *memory)
{
    size_t n_old = grown_from ? grown_from->n_jobless : 0, count = n_old;
    int64_t *jobless = arena_take(memory, n_old + section->n_jobless + 1, sizeof *jobless);
    if (jobless && n_old)
        memcpy(jobless, grown_from->jobless, n_old * sizeof *jobless);
    for (size_t i = 0; jobless && i < section->n_jobless; i++)
        if (!count || section->jobless[i] > jobless[count - 1])
            jobless[count++] = section->jobless[i];
    section->jobless = jobless;
    section->n_jobless = count;
    section->has_jobs |= grown_from && grown_from->has_jobs;
    return jobless && (section->key = arena_strdup(memory, section->key)) &&
           (section->suffix = arena_strdup(memory, section->suffix)) &&
           (section->full_name = arena_strdup(memory, section->full_name)) &&
           (!section->cluster || (section->cluster = arena_strdup(memory, section->cluster)));
}

void hosts_add_section(struct index *index, const struct host_section *section, bool grows,
                       bool is_changing)
{
    struct short_name host = short_name(section->full_name);
    struct period period = section_period(section), changed = period;
    struct decoded *decoded = day_named(index, host.text, day_of(period.since));
    struct host_section copy = *section, *old = NULL;
    for (size_t i = 0; decoded && grows && i < decoded->day.sections.count; i++)
        if (section_id_equal(decoded->day.sections.items[i].id, section->id))
            old = &decoded->day.sections.items[i];
    if (!decoded || !index_note_memory(index, copy_section(&copy, old, &index->memory)))
        return;
    if (old && old->interval == section->interval && text_equal(old->key, section->key))
        changed.since = section_period(old).until + 1;
    if (old)
        *old = copy;
    else
        index_note_memory(index, LIST_PUSH(&index->memory, decoded->day.sections, copy));
    decoded->is_edited = true;
    decoded->day.is_changing |= is_changing;
    note_day(index, host.text, day_of(period.since), day_of(period.until), true);
    if (changed.since <= changed.until)
        note_change(index, host.text, changed);
}

static int64_t find_last_sample(struct index *index, const char *name)
{
    const struct decoded *decoded = decode(index, ITEM_HOST, name, 0);
    const struct indexed_host *host = decoded ? &decoded->host : &(struct indexed_host){0};
    struct period all = {0};
    for (size_t i = host->days.count;
         i-- > 0 && host->days.items[i] + host->longest >= day_of(all.until);) {
        const struct decoded *day = day_named(index, name, host->days.items[i]);
        for (size_t j = 0; day && j < day->day.sections.count; j++)
            period_widen(&all, section_period(&day->day.sections.items[j]));
    }
    return all.until;
}

void hosts_remove_file(struct index *index, const char *host, int64_t day, uint64_t file)
{
    struct decoded *decoded = day_named(index, host, day);
    if (!decoded)
        return;
    size_t n_kept = 0;
    for (size_t i = 0; i < decoded->day.sections.count; i++) {
        struct host_section section = decoded->day.sections.items[i];
        if (section.id.file == file)
            note_change(index, host, section_period(&section));
        else
            decoded->day.sections.items[n_kept++] = section;
    }
    decoded->day.sections.count = n_kept;
    decoded->is_edited = true;
    note_day(index, host, day, day, n_kept);
    nodes_set_last_sample(index, host, find_last_sample(index, host));
}

struct period hosts_sampled_period(struct index *index, const char *name)
{
    const struct decoded *decoded = decode(index, ITEM_HOST, name, 0);
    struct period period = NO_TIME;
    for (size_t end = 0; decoded && decoded->host.days.count && end < 2; end++) {
        const struct decoded *day =
            day_named(index, name, decoded->host.days.items[end * (decoded->host.days.count - 1)]);
        for (size_t i = 0; day && i < day->day.sections.count; i++)
            period_widen(&period, section_period(&day->day.sections.items[i]));
    }
    return period;
}

/* ---- Problems ---- */

/* Those with no host come last, and the matcher does not see them. */
static int by_host_and_key(const void *left, const void *right)
{
    const struct problem_file *a = left, *b = right;
    int order = a->host && b->host ? strcmp(a->host, b->host) : ORDER(!a->host, !b->host);
    order = order ? order : strcmp(a->key, b->key);
    return order ? order : ORDER(a->id.member, b->id.member);
}

const struct problem_files *hosts_problem_files(struct index *index)
{
    struct decoded *decoded = decode(index, ITEM_PROBLEM_FILES, "", 0);
    if (decoded && !decoded->problem_files.is_sorted)
        ARRAY_SORT(decoded->problem_files.files.list, by_host_and_key);
    if (decoded)
        decoded->problem_files.is_sorted = true;
    return decoded ? &decoded->problem_files.files : NULL;
}

static bool copy_problem_files(struct problem_file *file, struct arena *memory)
{
    return (file->problems = problems_copy(file->problems, file->n_problems, memory)) &&
           (file->key = arena_strdup(memory, file->key)) &&
           (!file->host || (file->host = arena_strdup(memory, file->host)));
}

static void note_problems(struct index *index, struct decoded *decoded,
                          const struct problem_file *file, int64_t since)
{
    decoded->is_edited = true;
    decoded->problem_files.is_sorted = false;
    struct period period = period_pad(file->period, NS_PER_DAY);
    period.since = since > period.since ? since : period.since;
    if (file->host && period.since <= period.until)
        note_change(index, file->host, period);
}

void hosts_set_problem_files(struct index *index, uint64_t file, const struct problem_file *fresh,
                             size_t count, int64_t since)
{
    struct decoded *decoded = decode(index, ITEM_PROBLEM_FILES, "", 0);
    if (!decoded)
        return;
    struct problem_files *all = &decoded->problem_files.files;
    size_t n_kept = 0;
    for (size_t i = 0; i < all->list.count; i++) {
        if (all->list.items[i].id.file == file)
            note_problems(index, decoded, &all->list.items[i], since);
        else
            all->list.items[n_kept++] = all->list.items[i];
    }
    all->list.count = n_kept;
    for (size_t i = 0; i < count; i++) {
        struct problem_file copy = fresh[i];
        if (index_note_memory(index, copy_problem_files(&copy, &index->memory) &&
                                         LIST_PUSH(&index->memory, all->list, copy)))
            note_problems(index, decoded, &copy, since);
    }
}

static size_t count_with_hosts(const struct problem_files *all)
{
    size_t count = all->list.count;
    while (count && !all->list.items[count - 1].host)
        count--;
    return count;
}

static void store_general_problems(struct index *index)
{
    const struct problem_files *all = hosts_problem_files(index);
    if (!all)
        return;
    size_t first = count_with_hosts(all);
    struct problem_files general = {
        {all->list.items ? all->list.items + first : NULL, all->list.count - first, 0}};
    struct coder coder;
    coder_start(&coder, index->archive, NULL, 0, NULL);
    code_problem_files(&coder, &general);
    index_set_state(index, STATE_PROBLEMS, &coder);
}

void hosts_add_general_problems(struct index *index, struct problems *problems)
{
    const struct bytes *state = &index->manifest.states[STATE_PROBLEMS];
    struct problem_files general = {0};
    struct coder coder;
    if (!state->size)
        return;
    coder_start(&coder, index->archive, state->data, state->size, &problems->text);
    code_problem_files(&coder, &general);
    for (size_t i = 0; index_note_coder(index, &coder) && i < general.list.count; i++)
        problems_add_all(problems, general.list.items[i].problems,
                         general.list.items[i].n_problems);
}

/* ---- For the matcher ---- */

static int by_first_sample(const void *left, const void *right)
{
    return section_order(*(const struct host_section *const *)left,
                         *(const struct host_section *const *)right);
}

static void find_sections(void *context, const char *name, struct period period, bool follow,
                          struct sections *found)
{
    struct index *index = context;
    const struct decoded *decoded = decode(index, ITEM_HOST, name, 0);
    const struct indexed_host *host = decoded ? &decoded->host : &(struct indexed_host){0};
    size_t n_wanted_later = 1 + follow;
    found->list.count = 0;
    for (size_t i = count_days_before(host, day_of(period.since) - host->longest);
         i < host->days.count && n_wanted_later; i++) {
        const struct decoded *day = day_named(index, name, host->days.items[i]);
        for (size_t j = 0; day && j < day->day.sections.count; j++) {
            const struct host_section *section = &day->day.sections.items[j];
            index_note_memory(index, ARRAY_PUSH(found->list, section));
            n_wanted_later -= n_wanted_later && section->first.wall > period.until &&
                              (section->has_jobs || !follow);
        }
    }
    ARRAY_SORT(found->list, by_first_sample);
}

struct hosts hosts_for_matching(struct index *index)
{
    const struct problem_files *all = hosts_problem_files(index);
    struct hosts hosts = {find_sections, index, {{0}}};
    if (all) {
        hosts.problem_files = *all;
        hosts.problem_files.list.count = count_with_hosts(all);
    }
    return hosts;
}

void hosts_store(struct index *index)
{
    for (size_t i = 0; i < index->items.count && index_is_good(index); i++) {
        struct item *item = index->items.items[i];
        struct decoded *decoded = item->decoded;
        if ((item->kind != ITEM_HOST && item->kind != ITEM_HOST_DAY &&
             item->kind != ITEM_PROBLEM_FILES) ||
            !decoded || !decoded->is_edited)
            continue;
        decoded->is_edited = false;
        if (item->kind == ITEM_PROBLEM_FILES)
            store_general_problems(index);
        if (item->kind == ITEM_HOST_DAY && !decoded->day.sections.count) {
            item_set(index, item, NULL, 0, false);
            continue;
        }
        struct coder coder;
        coder_start(&coder, index->archive, NULL, 0, NULL);
        code_item(&coder, item, decoded);
        item_set_coded(index, item, &coder,
                       item->kind != ITEM_HOST_DAY || decoded->day.is_changing);
    }
}
