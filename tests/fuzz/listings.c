/* What servers answer, as each kind of listing; and the same text as a URL. */
#include <stdlib.h>
#include <string.h>

#include "store/listings.h"
#include "store/store.h"
#include "tests/fuzz/fuzz.h"

static void check_names(int result, struct page *page)
{
    for (size_t i = 0; !result && i < page->entries.count; i++)
        if (strchr(page->entries.items[i].path, '/'))
            abort();
    page_free(page);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct libraries libraries;
    if (!libraries.XML_Parse && libraries_load(&libraries, NULL) < 0)
        abort();
    char *text = fuzz_copy(data, size), shown[256];
    struct page page = {0};
    int result = page_parse_s3(&libraries, text, size, &page, NULL);
    for (size_t i = 0; !result && i < page.entries.count; i++)
        if (!page.entries.items[i].path)
            abort();
    page_free(&page);
    check_names(page_parse_webdav(&libraries, text, size, "/p", &page, NULL), &page);
    check_names(page_parse_autoindex(text, size, &page, NULL), &page);
    server_time(text);
    store_printable(shown, sizeof shown, text);
    if (store_is_url(text) && (strpbrk(shown, "?#") || (*shown == 'h' && strchr(shown, '@'))))
        abort();
    free(text);
    return 0;
}
