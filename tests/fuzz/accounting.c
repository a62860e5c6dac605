/* Accounting of any form, joined to an archive of one job. */
#include <stdlib.h>

#include "tests/fuzz/ask.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct js_archive *archive;
    fuzz_write("accounting", data, size);
    fuzz_write("2023/11/14/hostlist.2", data, size);
    if (!archive) {
        ask_write_job();
        if (!(archive = ask_open(fuzz_folder(), NULL, NULL)))
            abort();
    }
    ask_about_runs(archive, NULL);
    return 0;
}
