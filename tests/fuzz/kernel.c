/* The files of /proc and /sys that the daemon reads, and its own saved state, as a bundle. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/gpu/gpu.h"
#include "daemon/sampling/sampler.h"
#include "tests/fuzz/fuzz.h"

#define TIMEOUT (10 * NS_PER_SECOND)

static void sample(struct config *config, struct spool *spool)
{
    struct js_error error;
    struct sampler *sampler;
    if (sampler_new(&sampler, (struct sampler_setup){config, spool, true, 0}, &error) < 0)
        return;
    sampler_sample(sampler, TIMEOUT, -1, &error);
    sampler_sample(sampler, TIMEOUT, -1, &error);
    /* It is borrowed and may be closed, and then nothing else would free what it has read. */
    struct source *source = &sampler->sources.runners->source;
    gres_order(source);
    free(source->text.data);
    source->text = (struct bytes){0};
    if (!sampler_free(sampler, TIMEOUT))
        abort();
}

/* A bundle's file `mmpmon` is what that program answers. */
static const char *write_config(void)
{
    static const char script[] = "#!/bin/sh\nread -r _\nexec cat \"${0%/*}/node/mmpmon\"\n";
    char text[PATH_MAX + 32];
    if (access(fuzz_path("node/mmpmon"), R_OK) < 0)
        return "/dev/null";
    const char *program = fuzz_write("mmpmon", script, strlen(script));
    chmod(program, 0700);
    return fuzz_write("conf", text,
                      (size_t)snprintf(text, sizeof text, "[gpfs]\nmmpmon = %s\n", program));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    log_to(NULL);
    fuzz_clear();
    fuzz_write("node/proc/version", "", 0);
    fuzz_write_bundle("node", data, size);
    struct config_options options = {.file = write_config()};
    struct rec_fact overrides[] = {{"root", fuzz_path("node")},
                                   {"spool", fuzz_path("node/spool")},
                                   {"hostname", "n1"},
                                   {"sources", "all,-hw_core,-imc"},
                                   {"min_free", "0"}};
    options.overrides.items = overrides;
    options.overrides.count = COUNT_OF(overrides);

    struct js_error error;
    struct config config = {0};
    struct spool spool = SPOOL_CLOSED;
    if (config_load(&config, &options, &error) < 0)
        abort();
    if (spool_open(&spool, &config, true, &error) == 0 && spool_lock(&spool, &error) == 0)
        sample(&config, &spool);
    spool_close(&spool);
    config_free(&config);
    return 0;
}
