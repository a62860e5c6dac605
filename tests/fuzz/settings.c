/* The config file and a site's schemas, as a bundle. */
#include "daemon/config/config.h"
#include "daemon/perf/events.h"
#include "tests/fuzz/ask.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_clear();
    fuzz_write_bundle("etc", data, size);
    ask_write_job();

    struct js_error error;
    struct config config = {0};
    config_load(&config, &(struct config_options){.file = fuzz_path("etc/jobstats.conf")}, &error);
    config_free(&config);

    struct event_tables tables = {0};
    event_tables_load(&tables, fuzz_path("etc"), &error);
    event_tables_free(&tables);

    struct js_archive *archive = ask_open(fuzz_path("archive"), "config_dir", fuzz_path("etc"));
    if (archive)
        ask_about_runs(archive, NULL);
    js_archive_unref(archive);
    return 0;
}
