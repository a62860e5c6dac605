#include "store/libraries.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

#define CURL_NAME "libcurl.so.4"
#define EXPAT_NAME "libexpat.so.1"
#if OPENSSL_VERSION_MAJOR >= 3
#define CRYPTO_NAME "libcrypto.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)
#else
#define CRYPTO_NAME "libcrypto.so." SHLIB_VERSION_NUMBER
#endif

#define LOOK_UP(name) (complete = complete && (libraries->name = dlsym(handle, #name)))

static bool find_curl(struct libraries *libraries, void *handle)
{
    bool complete = handle;
    CURL_FUNCTIONS(LOOK_UP);
    return complete;
}

static bool find_expat(struct libraries *libraries, void *handle)
{
    bool complete = handle;
    EXPAT_FUNCTIONS(LOOK_UP);
    return complete;
}

static bool find_crypto(struct libraries *libraries, void *handle)
{
    bool complete = handle;
    CRYPTO_FUNCTIONS(LOOK_UP);
    return complete;
}

static void *load(const char *name)
{
    return dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
}

int libraries_load(struct libraries *libraries, struct js_error *error)
{
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER; /* libcurl before 7.84 needs it */
    const char *missing = !find_curl(libraries, load(CURL_NAME))       ? CURL_NAME
                          : !find_expat(libraries, load(EXPAT_NAME))   ? EXPAT_NAME
                          : !find_crypto(libraries, load(CRYPTO_NAME)) ? CRYPTO_NAME
                                                                       : NULL;
    if (missing)
        return error_set(error, ENOTSUP, "a URL needs %s, which is not installed", missing);
    pthread_mutex_lock(&starting);
    CURLcode code = libraries->curl_global_init(CURL_GLOBAL_DEFAULT);
    pthread_mutex_unlock(&starting);
    return code ? error_set(error, EIO, "libcurl: %s", libraries->curl_easy_strerror(code)) : 0;
}
