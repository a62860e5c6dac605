/* The settings, a template and the state of `notify`, as a bundle. */
#include <stdlib.h>

#include "mail/config.h"
#include "mail/state.h"
#include "mail/template.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const values[N_PLACEHOLDERS] = {"{user}", "{", "", "a", "b", "c"};
    fuzz_clear();
    fuzz_write_bundle("etc", data, size);

    struct js_error error;
    struct mail_config config;
    struct mail_template template;
    mail_config_read(&config, fuzz_path("etc/jobstats.conf"), &error);
    if (template_load(fuzz_path("etc"), MAIL_DIGEST, &config.memory, &template, &error) == 0) {
        free(template_fill(template.subject, values));
        free(template_fill(template.body, values));
    }
    mail_config_free(&config);

    /* What it has rewritten must open again. */
    struct mail_state state;
    int first = state_open(&state, fuzz_path("etc"), true, 1700000000, &error);
    state_close(&state);
    int second = state_open(&state, fuzz_path("etc"), false, 1700000000, &error);
    state_close(&state);
    if (!first && second)
        abort();
    return 0;
}
