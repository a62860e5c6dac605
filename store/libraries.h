/* What talking to a server takes. It is loaded only for a URL: libcurl and the thirty libraries
 * behind it take longer to load than most commands take to run. */
#ifndef STORE_LIBRARIES_H
#define STORE_LIBRARIES_H

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <expat.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/error.h"
#include "base/shared_library.h"

#define CURL_FUNCTIONS(X)        \
    X(curl_easy_cleanup);        \
    X(curl_easy_getinfo);        \
    X(curl_easy_init);           \
    X(curl_easy_setopt);         \
    X(curl_easy_strerror);       \
    X(curl_global_init);         \
    X(curl_multi_add_handle);    \
    X(curl_multi_cleanup);       \
    X(curl_multi_info_read);     \
    X(curl_multi_init);          \
    X(curl_multi_perform);       \
    X(curl_multi_remove_handle); \
    X(curl_multi_setopt);        \
    X(curl_multi_wait);          \
    X(curl_slist_append);        \
    X(curl_slist_free_all)

#define EXPAT_FUNCTIONS(X)             \
    X(XML_ErrorString);                \
    X(XML_GetErrorCode);               \
    X(XML_Parse);                      \
    X(XML_ParserCreateNS);             \
    X(XML_ParserFree);                 \
    X(XML_SetCharacterDataHandler);    \
    X(XML_SetElementHandler);          \
    X(XML_SetStartDoctypeDeclHandler); \
    X(XML_SetUserData);                \
    X(XML_StopParser)

#define CRYPTO_FUNCTIONS(X) \
    X(EVP_EncodeBlock);     \
    X(EVP_sha256);          \
    X(HMAC);                \
    X(SHA256)

#undef curl_easy_getinfo
#undef curl_easy_setopt
#undef curl_multi_setopt

struct libraries {
    CURL_FUNCTIONS(SHARED_LIBRARY_MEMBER);
    EXPAT_FUNCTIONS(SHARED_LIBRARY_MEMBER);
    CRYPTO_FUNCTIONS(SHARED_LIBRARY_MEMBER);
};

/* They stay loaded, so there is nothing to release. */
int libraries_load(struct libraries *libraries, struct js_error *error);

#endif
