#include "daemon/perf/events.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "record/catalog.h"
#include "record/schema_files.h"

static bool is_key_name(const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)name[i]) && name[i] != '_')
            return false;
    return length && length <= 64;
}

static int read_option(struct event *event, const char *name, const char *value,
                       struct js_error *error)
{
    uint64_t number = 0;
    if (text_equal(name, "code") && perf_parse_number(value, &number)) {
        event->code.config[0] = number;
        event->has_code = true;
    } else if (text_equal(name, "type") && text_to_u64(value, &number) && number <= UINT32_MAX) {
        event->code.type = (uint32_t)number;
    } else if (text_equal(name, "bound") && catalog_matches("upper estimate", value)) {
        event->bound = value;
    } else if (text_equal(name, "linux") && isdigit((unsigned char)*value)) {
        event->from_linux = value;
    } else {
        return error_set(error, EINVAL,
                         "cannot use '%s=%s'; expected code=0xHEX, type=NUMBER, "
                         "bound=upper|estimate or linux=VERSION",
                         name, value);
    }
    return 0;
}

/*     FLOPS*4, CACHE_FILLS*-256 */
static int read_term(struct event *event, struct arena *arena, const char *term,
                     struct js_error *error)
{
    const char *star = strchr(term, '*');
    uint64_t weight;
    if (!is_key_name(term, (size_t)(star - term)) ||
        !text_to_u64(star + 1 + (star[1] == '-'), &weight) || !weight || weight > INT32_MAX)
        return error_set(error, EINVAL, "'%s' is not a sum and a whole weight, as in FLOPS*4",
                         term);
    event->adds = event->adds ? arena_printf(arena, "%s %s", event->adds, term) : term;
    return event->adds ? 0 : error_no_memory(error);
}

const char *event_next_term(const char *term)
{
    term += strcspn(term, " ");
    return term + (*term == ' ');
}

bool event_adds_to(const struct event *event, const char *sum)
{
    size_t length = strcspn(sum, "*");
    for (const char *term = event->adds; term && *term; term = event_next_term(term))
        if (strncmp(term, sum, length) == 0 && term[length] == '*')
            return true;
    return false;
}

static int read_word(struct event *event, struct arena *arena, char *word, struct js_error *error)
{
    char *equals = strchr(word, '=');
    if (equals) {
        *equals = '\0';
        return read_option(event, word, equals + 1, error);
    }
    if (strchr(word, '*'))
        return read_term(event, arena, word, error);
    if (text_equal(word, "spare"))
        event->rank = EVENT_SPARE;
    else if (text_equal(word, "minor"))
        event->rank = EVENT_MINOR;
    else if (text_equal(word, "paired"))
        event->paired = true;
    else if (text_equal(word, "kernel"))
        event->needs_kernel = true;
    else
        return error_set(error, EINVAL,
                         "unknown word '%s'; expected minor, spare, paired, kernel, a term such "
                         "as FLOPS*4, or an option such as code=0x3c",
                         word);
    return 0;
}

/* As perf spells a raw event: r1c7. */
static void read_raw_name(struct event *event)
{
    const char *digits = event->name + 1;
    size_t length = strspn(digits, "0123456789abcdefABCDEF");
    if (*event->name == 'r' && length && length <= 16 && !digits[length]) {
        event->code.config[0] = strtoull(digits, NULL, 16);
        event->has_code = true;
    }
}

static int put_event(struct event_table *table, const struct event *event, struct js_error *error)
{
    bool removes = text_equal(event->name, "none");
    for (size_t i = 0; i < table->events.count; i++) {
        struct event *old = &table->events.items[i];
        if (!text_alike(old->key, event->key))
            continue;
        if (removes)
            memmove(old, old + 1, (--table->events.count - i) * sizeof *old);
        else
            *old = *event;
        return 0;
    }
    return removes || ARRAY_PUSH(table->events, *event) ? 0 : error_no_memory(error);
}

static const char *word_after(const char *setting, const char *first)
{
    size_t length = strlen(first);
    size_t blanks = text_starts(setting, first) ? strspn(setting + length, " \t") : 0;
    return blanks ? setting + length + blanks : NULL;
}

const char *event_key_of(const char *setting)
{
    return word_after(setting, "event");
}

/*     event FP_PACKED_2 = FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE code=0x4c7 FLOPS*2 */
int event_table_set(struct event_table *table, struct arena *arena, const char *key,
                    const char *text, struct js_error *error)
{
    if (!is_key_name(key, strlen(key)) || catalog_matches("enabled_* running_*", key))
        return error_set(error, EINVAL,
                         "a key is up to 64 letters, digits and underscores, and does not start "
                         "with enabled_ or running_");
    char *words = arena_strdup(arena, text), *rest;
    struct event event = {.key = arena_strdup(arena, key), .code.type = PERF_TYPE_RAW};
    if (!words || !event.key)
        return error_no_memory(error);
    event.name = strtok_r(words, " \t", &rest);
    if (!event.name)
        return error_set(error, EINVAL, "expected the event's name, or none");
    read_raw_name(&event);
    for (char *word; (word = strtok_r(NULL, " \t", &rest));) {
        int result = read_word(&event, arena, word, error);
        if (result < 0)
            return result;
    }
    if (event.rank == EVENT_SPARE && event.adds)
        return error_set(error, EINVAL, "a spare event cannot be part of a sum");
    return put_event(table, &event, error);
}

struct event_table *event_table_named(const struct event_tables *all, const char *name)
{
    for (size_t i = 0; i < all->tables.count; i++)
        if (text_equal(all->tables.items[i].name, name))
            return &all->tables.items[i];
    return NULL;
}

static struct event_table *add_table(struct event_tables *all, const char *name)
{
    struct event_table table = {
        .name = arena_strdup(&all->memory, name), .libpfm = "", .ids = "", .caveat = ""};
    if (!table.name || !ARRAY_PUSH(all->tables, table))
        return NULL;
    return &all->tables.items[all->tables.count - 1];
}

static int inherit(struct event_tables *all, struct event_table *table, const char *name,
                   struct js_error *error)
{
    const struct event_table *parent = event_table_named(all, name);
    if (!parent || parent == table)
        return error_set(error, EINVAL, "there is no earlier [cpu %s]", name);
    if (table->events.count)
        return error_set(error, EINVAL, "it must come before the table's events");
    table->caveat = parent->caveat;
    for (size_t i = 0; i < parent->events.count; i++)
        if (!ARRAY_PUSH(table->events, parent->events.items[i]))
            return error_no_memory(error);
    for (size_t i = 0; i < parent->missing.count; i++)
        if (!ARRAY_PUSH(table->missing, parent->missing.items[i]))
            return error_no_memory(error);
    return 0;
}

static int read_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    struct event_tables *all = context;
    const char *table_name = schema_section_name(entry, "cpu");
    if (!table_name)
        return error_set(error, EINVAL, "it must stand under a line such as [cpu zen4]");
    struct event_table *table = event_table_named(all, table_name);
    if (!table && !(table = add_table(all, table_name)))
        return error_no_memory(error);
    const char *key = event_key_of(entry->name);
    if (key)
        return event_table_set(table, &all->memory, key, entry->value, error);
    if (text_equal(entry->name, "like"))
        return inherit(all, table, entry->value, error);

    key = word_after(entry->name, "missing");
    struct rec_fact fact = {arena_strdup(&all->memory, key ? key : ""),
                            arena_strdup(&all->memory, entry->value)};
    if (!fact.name || !fact.value)
        return error_no_memory(error);
    if (key)
        return ARRAY_PUSH(table->missing, fact) ? 0 : error_no_memory(error);
    if (text_equal(entry->name, "libpfm"))
        table->libpfm = fact.value;
    else if (text_equal(entry->name, "ids"))
        table->ids = fact.value;
    else if (text_equal(entry->name, "caveat"))
        table->caveat = fact.value;
    else
        return error_set(error, EINVAL,
                         "expected 'event KEY', 'missing KEY', like, libpfm, ids or caveat");
    return 0;
}

int event_tables_load(struct event_tables *all, const char *config_dir, struct js_error *error)
{
    return schema_files_read("events", config_dir, read_entry, all, error);
}

void event_tables_free(struct event_tables *all)
{
    for (size_t i = 0; i < all->tables.count; i++) {
        free(all->tables.items[i].events.items);
        free(all->tables.items[i].missing.items);
    }
    free(all->tables.items);
    arena_free(&all->memory);
    *all = (struct event_tables){0};
}

/* The id comes first, since an old libpfm takes some new CPUs for their predecessors. */
struct event_table *event_table_for(const struct event_tables *all, const char *cpu_id,
                                    const char *pmu)
{
    for (size_t i = all->tables.count; i-- > 0;)
        if (catalog_matches(all->tables.items[i].ids, cpu_id))
            return &all->tables.items[i];
    for (size_t i = all->tables.count; *pmu && i-- > 0;)
        if (catalog_matches(all->tables.items[i].libpfm, pmu))
            return &all->tables.items[i];
    return event_table_named(all, "generic");
}

/*     cpu family<TAB>: 25 */
static const char *cpuinfo_field(const char *text, const char *name)
{
    for (const char *line = text; *line; line += *line == '\n') {
        if (text_starts(line, name)) {
            const char *colon = line + strlen(name) + strspn(line + strlen(name), " \t");
            if (*colon == ':')
                return colon + 1 + strspn(colon + 1, " ");
        }
        line += strcspn(line, "\n");
    }
    return "";
}

static unsigned long cpuinfo_number(const char *text, const char *name)
{
    return strtoul(cpuinfo_field(text, name), NULL, 0);
}

void cpu_id_parse(const char *cpuinfo, char id[CPU_ID_SIZE])
{
    const char *vendor = cpuinfo_field(cpuinfo, "vendor_id"), *cpu = cpuinfo_field(cpuinfo, "cpu");
    if (*vendor)
        snprintf(id, CPU_ID_SIZE, "%.*s-%lu-%02lX", (int)strcspn(vendor, " \n"), vendor,
                 cpuinfo_number(cpuinfo, "cpu family"), cpuinfo_number(cpuinfo, "model"));
    else if (*cpuinfo_field(cpuinfo, "CPU part"))
        snprintf(id, CPU_ID_SIZE, "arm-%02lX-%03lX", cpuinfo_number(cpuinfo, "CPU implementer"),
                 cpuinfo_number(cpuinfo, "CPU part"));
    else if (*cpu)
        snprintf(id, CPU_ID_SIZE, "%.*s", (int)strcspn(cpu, " ,\n"), cpu);
    else
        snprintf(id, CPU_ID_SIZE, "unknown");
}

/* Reading on would make some kernels ask every CPU for its clock rate. */
void cpu_id_read(char id[CPU_ID_SIZE])
{
    char text[1024] = "";
    int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        if (read(fd, text, sizeof text - 1) < 0)
            *text = '\0';
        close(fd);
    }
    cpu_id_parse(text, id);
}

bool linux_is_before(const char *release, const char *version)
{
    return strverscmp(release, version) < 0;
}
