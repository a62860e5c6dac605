#include "store/libraries.h"

#include <pthread.h>

#define CURL_NAME "libcurl.so.4"
#define EXPAT_NAME "libexpat.so.1"
#if OPENSSL_VERSION_MAJOR >= 3
#define CRYPTO_NAME "libcrypto.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)
#else
#define CRYPTO_NAME "libcrypto.so." SHLIB_VERSION_NUMBER
#endif

#define FIND(name) (libraries->name = shared_library_find(&library, #name))

/* The name of the first library that is missing or incomplete, or NULL. */
static const char *find_functions(struct libraries *libraries)
{
    struct shared_library library = shared_library_open(CURL_NAME, LIBRARY_STAYS);
    CURL_FUNCTIONS(FIND);
    if (*library.problem)
        return CURL_NAME;
    library = shared_library_open(EXPAT_NAME, LIBRARY_STAYS);
    EXPAT_FUNCTIONS(FIND);
    if (*library.problem)
        return EXPAT_NAME;
    library = shared_library_open(CRYPTO_NAME, LIBRARY_STAYS);
    CRYPTO_FUNCTIONS(FIND);
    return *library.problem ? CRYPTO_NAME : NULL;
}

int libraries_load(struct libraries *libraries, struct js_error *error)
{
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER; /* libcurl before 7.84 needs it */
    const char *missing = find_functions(libraries);
    if (missing)
        return error_set(error, ENOTSUP, "a URL needs %s, which is not installed", missing);
    pthread_mutex_lock(&starting);
    CURLcode code = libraries->curl_global_init(CURL_GLOBAL_DEFAULT);
    pthread_mutex_unlock(&starting);
    return code ? error_set(error, EIO, "libcurl: %s", libraries->curl_easy_strerror(code)) : 0;
}
