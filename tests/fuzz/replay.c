/* Stands in for libFuzzer's main: runs the target once on each of its stored inputs. */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"

static void replay(const char *path)
{
    static uint8_t contents[1 << 20];
    FILE *file = fopen(path, "r");
    if (!file)
        abort();
    size_t size = fread(contents, 1, sizeof contents, file);
    fclose(file);
    uint8_t *exact = malloc(size ? size : 1); /* so that a sanitizer sees a read past its end */
    if (!exact)
        abort();
    fprintf(stderr, "%s\n", path);
    LLVMFuzzerTestOneInput(memcpy(exact, contents, size), size);
    free(exact);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        replay(argv[i]);
    if (argc > 1)
        return EXIT_SUCCESS;

    const char *source = getenv("srcdir"), *name = strrchr(argv[0], '-');
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/tests/fuzz/inputs/%s/*", source ? source : ".",
             name ? name + 1 : "");
    glob_t inputs;
    if (glob(pattern, 0, NULL, &inputs) != 0) {
        fprintf(stderr, "there is no input %s\n", pattern);
        return EXIT_FAILURE;
    }
    for (size_t i = 0; i < inputs.gl_pathc; i++)
        replay(inputs.gl_pathv[i]);
    globfree(&inputs);
    return EXIT_SUCCESS;
}
