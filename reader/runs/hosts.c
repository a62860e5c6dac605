#include "reader/runs/hosts.h"

#include "base/text.h"

/* By as much, a clock may be set back while its node reboots. */
#define CLOCK_SLACK (60 * NS_PER_SECOND)

int section_order(const struct host_section *a, const struct host_section *b)
{
    int order = instant_order(a->first, b->first);
    order = order ? order : strcmp(a->key, b->key);
    return order                          ? order
           : a->id.member != b->id.member ? ORDER(a->id.member, b->id.member)
                                          : ORDER(a->id.number, b->id.number);
}

size_t short_name_length(const char *name)
{
    bool is_address = !name[strspn(name, "0123456789.")];
    return is_address || *name == '.' ? strlen(name) : strcspn(name, ".");
}

struct short_name short_name(const char *name)
{
    struct short_name made;
    size_t length = short_name_length(name);
    length = length < REC_MAX_NAME ? length : REC_MAX_NAME;
    memcpy(made.text, name, length);
    made.text[length] = '\0';
    return made;
}

static bool domains_differ(const struct host_section *a, const struct host_section *b)
{
    return !text_equal(a->full_name, b->full_name) &&
           a->full_name[short_name_length(a->full_name)] &&
           b->full_name[short_name_length(b->full_name)];
}

static bool boots_differ(const struct host_section *a, const struct host_section *b)
{
    return a->first.boot && b->first.boot && a->first.boot != b->first.boot;
}

static int64_t shared_time(struct period a, struct period b)
{
    return (a.until < b.until ? a.until : b.until) - (a.since > b.since ? a.since : b.since);
}

static bool ran_at_once(struct period a, struct period b)
{
    int64_t shared = shared_time(a, b);
    return shared > CLOCK_SLACK ||
           (shared > 0 && (shared > (a.until - a.since) / 2 || shared > (b.until - b.since) / 2));
}

enum clash sections_clash(const struct host_section *a, const struct host_section *b)
{
    struct period one = section_period(a), other = section_period(b);
    if (domains_differ(a, b) && one.since < other.until && other.since < one.until)
        return CLASH_OF_DOMAINS;
    return boots_differ(a, b) && ran_at_once(one, other) ? CLASH_OF_BOOTS : CLASH_NONE;
}

enum clash sections_find_clash(const struct sections *sections, struct period period)
{
    const struct host_section *furthest = NULL;
    enum clash worst = CLASH_NONE;
    for (size_t i = 0; i < sections->list.count; i++) {
        const struct host_section *section = sections->list.items[i];
        if (!periods_touch(section_period(section), period))
            continue;
        enum clash clash = furthest ? sections_clash(furthest, section) : CLASH_NONE;
        worst = clash > worst ? clash : worst;
        if (!furthest || section_period(section).until > section_period(furthest).until)
            furthest = section;
    }
    return worst;
}

bool sections_of_node(const struct sections *all, const struct host_section *one, enum clash clash,
                      struct sections *own)
{
    struct period boot = NO_TIME;
    for (size_t i = 0; i < all->list.count; i++)
        if (all->list.items[i]->first.boot == one->first.boot)
            period_widen(&boot, section_period(all->list.items[i]));
    own->list.count = 0;
    for (size_t i = 0; i < all->list.count; i++) {
        const struct host_section *other = all->list.items[i];
        bool is_other_host =
            clash == CLASH_OF_DOMAINS
                ? !text_equal(one->full_name, other->full_name)
                : clash && boots_differ(one, other) && ran_at_once(boot, section_period(other));
        if (!is_other_host && !ARRAY_PUSH(own->list, other))
            return false;
    }
    return true;
}

size_t problem_files_find(const struct problem_files *problem_files, const char *host)
{
    size_t low = 0, high = problem_files->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(problem_files->list.items[middle].host, host) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
