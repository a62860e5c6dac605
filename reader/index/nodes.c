/* There are two items. One changes with every round of shipping, so the older uptimes, which grow
 * with the years, lie in the other. */
#include "reader/index/nodes.h"

#include <stdlib.h>

#include "base/text.h"

/* They are the items' numbers. */
enum part {
    PART_NOW,
    PART_PAST
};

struct decoded {
    struct known_nodes nodes;
    ARRAY(size_t) by_name; /* places in that list */
    struct uptimes past;
    bool is_edited;
};

static void code_uptime(struct coder *coder, struct uptime *uptime)
{
    CODE_NUMBER(coder, uptime->node);
    code_period(coder, &uptime->period);
    CODE_NUMBER(coder, uptime->cpus);
}

static void code_item(struct coder *coder, struct decoded *all)
{
    CODE_LIST(coder, all->nodes.list);
    CODE_LIST(coder, all->by_name);
    coder->codec.damaged |= all->by_name.count != all->nodes.list.count;
    for (size_t i = 0; i < all->nodes.list.count && codec_is_good(&coder->codec); i++) {
        struct known_node *node = &all->nodes.list.items[i];
        code_optional_text(coder, &node->cluster);
        code_optional_text(coder, &node->cpu_model);
        node->name = codec_text(&coder->codec, node->name);
        code_uptime(coder, &node->latest);
        node->last_sample = codec_time(&coder->codec, node->last_sample, node->latest.period.until);
        CODE_SIGNED(coder, node->interval);
        coder->codec.damaged |= CODE_NUMBER(coder, all->by_name.items[i]) >= all->by_name.count;
    }
    CODE_LIST(coder, all->past.list);
    for (size_t i = 0; i < all->past.list.count; i++)
        code_uptime(coder, &all->past.list.items[i]);
}

static struct decoded *decode(struct index *index, enum part part)
{
    struct item *item = index_item(index, ITEM_NODES, part == PART_NOW ? "now" : "past", part);
    if (!item || item->decoded)
        return item ? item->decoded : NULL;
    struct coder coder;
    coder_start(&coder, index->archive, item->data, item->size, &index->memory);
    item->decoded = arena_alloc(&index->memory, 1, sizeof(struct decoded));
    if (index_note_memory(index, item->decoded) && item->size)
        code_item(&coder, item->decoded);
    return index_note_coder(index, &coder) ? item->decoded : NULL;
}

const struct known_nodes *nodes_known(struct index *index)
{
    const struct decoded *all = decode(index, PART_NOW);
    return all ? &all->nodes : NULL;
}

const struct known_node *nodes_find(struct index *index, const char *name)
{
    const struct known_nodes *nodes = nodes_known(index);
    for (size_t i = 0; nodes && i < nodes->list.count; i++)
        if (text_equal(nodes->list.items[i].name, name))
            return &nodes->list.items[i];
    return NULL;
}

/* Adds it if it is new. NULL after a failure, and where only one run is being looked for. */
static struct known_node *edit_node(struct index *index, const char *name)
{
    struct decoded *all = index->only_jobs ? NULL : decode(index, PART_NOW);
    if (!all)
        return NULL;
    all->is_edited = true;
    size_t low = 0, count = all->by_name.count;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct known_node *node = &all->nodes.list.items[all->by_name.items[middle]];
        int order = strcmp(name, node->name);
        if (!order)
            return node;
        if (order > 0)
            low = middle + 1;
        else
            high = middle;
    }
    struct known_node fresh = {arena_strdup(&index->memory, name), .latest.node = count};
    if (!index_note_memory(index, fresh.name && LIST_PUSH(&index->memory, all->nodes.list, fresh) &&
                                      LIST_PUSH(&index->memory, all->by_name, count)))
        return NULL;
    memmove(all->by_name.items + low + 1, all->by_name.items + low, (count - low) * sizeof count);
    all->by_name.items[low] = count;
    return &all->nodes.list.items[count];
}

/* False if it is too far from the other, or unlike it. */
static bool join(struct uptime *uptime, struct uptime other, int64_t interval)
{
    bool joins = uptime->node == other.node && uptime->cpus == other.cpus &&
                 periods_touch(period_pad(uptime->period, node_patience(interval)), other.period);
    if (joins)
        period_widen(&uptime->period, other.period);
    return joins;
}

static void set_text(struct index *index, const char **text, const char *fresh)
{
    if (fresh && (!*text || !text_equal(*text, fresh)))
        index_note_memory(index, (*text = arena_strdup(&index->memory, fresh)));
}

void nodes_note(struct index *index, const struct known_node *seen)
{
    struct known_node *node = edit_node(index, seen->name);
    if (!node)
        return;
    struct uptime old = node->latest, fresh = {old.node, seen->latest.period, seen->latest.cpus};
    bool is_latest = fresh.period.until >= old.period.until;
    if (seen->last_sample > node->last_sample)
        node->last_sample = seen->last_sample;
    if (is_latest || !node->cluster)
        set_text(index, &node->cluster, seen->cluster);
    if (is_latest) {
        set_text(index, &node->cpu_model, seen->cpu_model);
        node->interval = seen->interval ? seen->interval : node->interval;
    }
    if (join(&node->latest, fresh, node->interval))
        return;
    node->latest = is_latest ? fresh : old;
    struct decoded *past = old.period.until ? decode(index, PART_PAST) : NULL;
    if (past)
        past->is_edited = index_note_memory(
            index, LIST_PUSH(&index->memory, past->past.list, is_latest ? old : fresh));
}

void nodes_set_last_sample(struct index *index, const char *name, int64_t time)
{
    struct known_node *node = edit_node(index, name);
    if (node)
        node->last_sample = time;
}

static int by_node_and_time(const void *left, const void *right)
{
    const struct uptime *a = left, *b = right;
    int order =
        a->node != b->node ? ORDER(a->node, b->node) : ORDER(a->period.since, b->period.since);
    return order ? order : ORDER(b->cpus, a->cpus);
}

/* Files may be scanned in any order, and more than once. */
static void tidy(struct uptimes *all, const struct known_nodes *nodes)
{
    ARRAY_SORT(all->list, by_node_and_time);
    size_t n_kept = 0;
    for (size_t i = 0; i < all->list.count; i++) {
        struct uptime one = all->list.items[i], *last = all->list.items + n_kept - (n_kept > 0);
        if (one.node >= nodes->list.count ||
            (n_kept && join(last, one, nodes->list.items[one.node].interval)))
            continue;
        if (n_kept && last->node == one.node && one.period.since <= last->period.until)
            one.period.since = last->period.until + 1;
        if (one.period.since <= one.period.until)
            all->list.items[n_kept++] = one;
    }
    all->list.count = n_kept;
}

void nodes_find_uptimes(struct index *index, struct period period, struct uptimes *found)
{
    const struct decoded *now = decode(index, PART_NOW), *past = decode(index, PART_PAST);
    if (!now || !past)
        return;
    for (size_t i = 0; i < past->past.list.count; i++)
        index_note_memory(index, ARRAY_PUSH(found->list, past->past.list.items[i]));
    for (size_t i = 0; i < now->nodes.list.count; i++)
        index_note_memory(index, ARRAY_PUSH(found->list, now->nodes.list.items[i].latest));
    tidy(found, &now->nodes);
    size_t n_kept = 0;
    for (size_t i = 0; i < found->list.count; i++) {
        struct uptime one = found->list.items[i];
        one.period.since = one.period.since > period.since ? one.period.since : period.since;
        one.period.until = one.period.until < period.until ? one.period.until : period.until;
        if (one.period.since < one.period.until)
            found->list.items[n_kept++] = one;
    }
    found->list.count = n_kept;
}

void nodes_store(struct index *index)
{
    for (size_t i = 0; i < index->items.count && index_is_good(index); i++) {
        struct item *item = index->items.items[i];
        struct decoded *all = item->kind == ITEM_NODES ? item->decoded : NULL;
        const struct known_nodes *nodes = all && all->is_edited ? nodes_known(index) : NULL;
        if (!nodes)
            continue;
        all->is_edited = false;
        tidy(&all->past, nodes);
        struct coder coder;
        coder_start(&coder, index->archive, NULL, 0, NULL);
        code_item(&coder, all);
        item_set_coded(index, item, &coder, item->number == PART_NOW);
    }
}
