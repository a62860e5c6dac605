#include "reader/index/slow_days.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/text.h"

#define KEPT_FOR (600 * NS_PER_SECOND)

struct finding_of_day {
    const char *host, *message;
    double ratio;
    int64_t since;
};

struct slow_day {
    int64_t end;
    const char *cluster; /* or "" for all */
    const struct finding_of_day *found;
    size_t count;
};

struct slow_days {
    pthread_mutex_t lock;
    int64_t begun;
    ARRAY(struct slow_day) list;
    struct arena memory;
};

struct slow_days *slow_days_new(void)
{
    struct slow_days *days = malloc(sizeof *days);
    if (days)
        *days = (struct slow_days){.lock = PTHREAD_MUTEX_INITIALIZER};
    return days;
}

void slow_days_free(struct slow_days *days)
{
    if (!days)
        return;
    pthread_mutex_destroy(&days->lock);
    free(days->list.items);
    arena_free(&days->memory);
    free(days);
}

/* False after a failure. */
static bool add_day(struct index *index, const struct view *view, struct slow_days *days,
                    struct slow_day day)
{
    struct node_survey survey = {0};
    survey_make(index, view,
                survey_usual_period(index, day.end < index->now ? day.end : index->now), true,
                &survey);
    struct finding_of_day *found = arena_alloc(&days->memory, survey.slow.count + 1, sizeof *found);
    day.found = found;
    day.cluster = arena_strdup(&days->memory, day.cluster);
    bool good = found && day.cluster;
    for (; good && day.count < survey.slow.count; day.count++, found++) {
        const struct slow_node *slow = &survey.slow.items[day.count];
        *found = (struct finding_of_day){
            arena_strdup(&days->memory, survey.shares.hosts.list.items[slow->host]),
            arena_strdup(&days->memory, slow->evidence.message), slow->evidence.ratio,
            slow->evidence.since};
        good = found->host && found->message;
    }
    survey_free(&survey);
    return index_is_good(index) && index_note_memory(index, good && ARRAY_PUSH(days->list, day));
}

void slow_days_find(struct index *index, const struct view *view, int64_t time,
                    bool (*take)(void *context, const char *host, double ratio,
                                 const char *message),
                    void *context)
{
    struct slow_days *days = index->archive->slow_days;
    struct slow_day day = {.end = (time / NS_PER_DAY + 1) * NS_PER_DAY,
                           .cluster = view->cluster ? view->cluster : ""};
    pthread_mutex_lock(&days->lock);
    if (llabs(index->now - days->begun) > KEPT_FOR) {
        days->begun = index->now;
        days->list.count = 0;
        arena_reset(&days->memory);
    }
    size_t at = 0;
    while (at < days->list.count && (days->list.items[at].end != day.end ||
                                     !text_equal(days->list.items[at].cluster, day.cluster)))
        at++;
    if (at < days->list.count || add_day(index, view, days, day))
        day = days->list.items[at];
    const char *taken = "";
    for (size_t i = 0; i < day.count; i++) {
        const struct finding_of_day *one = &day.found[i];
        if (one->since >= time || text_equal(one->host, taken))
            continue;
        taken = one->host;
        index_note_memory(index, take(context, one->host, one->ratio, one->message));
    }
    pthread_mutex_unlock(&days->lock);
}
