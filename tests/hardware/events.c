/* Shows the event tables as the daemon sees them.
 *
 *   helper-events                 each table's name, and the libpfm PMUs that it is for
 *   helper-events CPUINFO [DIR]   the table for that text and libpfm's PMU, and for each event its
 *                                 key, its listed type and code, and what libpfm makes of its name
 */
#include "daemon/perf/events.h"

#include <inttypes.h>
#include <stdio.h>

#include "daemon/perf/libpfm.h"

static void show_choice(const struct event_tables *all, const char *cpuinfo)
{
    char id[CPU_ID_SIZE];
    cpu_id_parse(cpuinfo, id);
    struct libpfm *libpfm = libpfm_load();
    const struct event_table *table = event_table_for(all, id, libpfm_core_pmu(libpfm));
    printf("%s\t%s\t%s\n", table->name, id, libpfm_core_pmu(libpfm));
    for (size_t i = 0; i < table->events.count; i++) {
        const struct event *event = &table->events.items[i];
        struct perf_code code = {0};
        const char *problem = libpfm_encode(libpfm, event->name, &code);
        printf("%s\t%s\t%u:%#" PRIx64 "\t", event->key, event->adds ? event->adds : "",
               event->code.type, event->code.config[0]);
        if (problem)
            puts(problem);
        else
            printf("%u:%#" PRIx64 "\n", code.type, code.config[0]);
    }
    libpfm_unload(libpfm);
}

int main(int argc, char **argv)
{
    struct event_tables all = {0};
    struct js_error error;
    int result = event_tables_load(&all, argc > 2 ? argv[2] : NULL, &error);
    if (result < 0)
        fprintf(stderr, "%s\n", error.message);
    else if (argc > 1)
        show_choice(&all, argv[1]);
    else
        for (size_t i = 0; i < all.tables.count; i++)
            printf("%s\t%s\n", all.tables.items[i].name, all.tables.items[i].libpfm);
    event_tables_free(&all);
    return result < 0;
}
