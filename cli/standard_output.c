#include "cli/standard_output.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/cli.h"

static int failure;

static ssize_t write_until_failure(void *unused, const char *data, size_t size)
{
    (void)unused;
    if (!failure)
        failure = -file_write_all(STDOUT_FILENO, data, size);
    if (failure)
        errno = failure;
    return failure ? 0 : (ssize_t)size;
}

int standard_output_open(void)
{
    if (isatty(STDOUT_FILENO))
        return 0;
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_until_failure});
    if (!stream)
        return cli_fail("cannot write the output: %m");
    stdout = stream;
    return 0;
}

int standard_output_finish(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    return cli_fail("cannot write the output: %s", strerror(failure ? failure : errno));
}
