#include "store/listings.h"

#include <jansson.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "base/names.h"
#include "base/text.h"
#include "store/url.h"

#define NO_SIZE UINT64_MAX

enum {
    LONGEST_TEXT = 8192,
    DEEPEST_ELEMENT = 32,
    LAST_YEAR = 2200
};

int64_t server_time(const char *text)
{
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    struct tm utc = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &utc), *comma = strchr(text, ',');
    /* Sun, 06 Nov 1994 08:49:37 GMT. strptime would want the month in the locale's language. */
    if (!rest && comma && (rest = strptime(comma, ", %d ", &utc))) {
        while (utc.tm_mon < 12 && strncmp(rest, months + 3 * (size_t)utc.tm_mon, 3) != 0)
            utc.tm_mon++;
        rest = utc.tm_mon < 12 ? strptime(rest + 3, " %Y %H:%M:%S", &utc) : NULL;
    }
    bool usable = rest && utc.tm_year > 1970 - 1900 && utc.tm_year <= LAST_YEAR - 1900;
    return usable ? timegm(&utc) * INT64_C(1000000000) : 0;
}

uint64_t etag_version(const char *etag)
{
    char bare[256];
    etag += text_starts(etag, "W/") ? 2 : 0;
    etag += *etag == '"';
    snprintf(bare, sizeof bare, "%.*s", (int)strcspn(etag, "\""), etag);
    return *bare ? names_hash(bare) | 1 : 0;
}

void page_free(struct page *page)
{
    free(page->entries.items);
    arena_free(&page->memory);
    *page = (struct page){0};
}

struct xml {
    const struct libraries *expat;
    XML_Parser parser;
    const char *root;
    void (*take)(struct xml *xml, const char *element); /* at its end */
    int depth;
    char text[LONGEST_TEXT + 1];
    size_t length;
    const char *fault;
    bool out_of_memory;

    struct page *page;
    struct stored_file entry;
    bool is_truncated, says_if_truncated, is_encoded;
};

static void stop(struct xml *xml, const char *fault)
{
    xml->fault = xml->fault ? xml->fault : fault;
    xml->expat->XML_StopParser(xml->parser, XML_FALSE);
}

static void stop_for_memory(struct xml *xml)
{
    xml->out_of_memory = true;
    stop(xml, "out of memory");
}

static const char *local_name(const char *name)
{
    const char *space = strrchr(name, ' ');
    return space ? space + 1 : name;
}

static void open_element(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct xml *xml = context;
    xml->length = 0;
    if (!xml->depth && !text_equal(local_name(name), xml->root))
        stop(xml, "it is another kind of document");
    if (++xml->depth > DEEPEST_ELEMENT)
        stop(xml, "its elements nest over 32 deep");
    if (xml->depth == 2)
        xml->entry = (struct stored_file){.size = NO_SIZE};
}

static void take_text(void *context, const char *text, int length)
{
    struct xml *xml = context;
    if ((size_t)length > LONGEST_TEXT - xml->length) {
        stop(xml, "an element is over 8192 bytes long");
        return;
    }
    memcpy(xml->text + xml->length, text, (size_t)length);
    xml->length += (size_t)length;
}

static void close_element(void *context, const char *name)
{
    struct xml *xml = context;
    xml->text[xml->length] = '\0';
    if (!xml->fault)
        xml->take(xml, local_name(name));
    xml->length = 0;
    xml->depth--;
}

/* With no document type there are no entities to expand or to fetch. */
static void refuse_doctype(void *context, const char *name, const char *system, const char *public,
                           int has_subset)
{
    (void)name, (void)system, (void)public, (void)has_subset;
    stop(context, "it has a DOCTYPE");
}

static int parse_xml(struct xml *xml, const char *text, size_t size, struct js_error *error)
{
    const struct libraries *expat = xml->expat;
    if (!(xml->parser = expat->XML_ParserCreateNS(NULL, ' ')))
        return error_no_memory(error);
    expat->XML_SetUserData(xml->parser, xml);
    expat->XML_SetElementHandler(xml->parser, open_element, close_element);
    expat->XML_SetCharacterDataHandler(xml->parser, take_text);
    expat->XML_SetStartDoctypeDeclHandler(xml->parser, refuse_doctype);
    if (expat->XML_Parse(xml->parser, text, (int)size, XML_TRUE) != XML_STATUS_OK && !xml->fault) {
        enum XML_Error code = expat->XML_GetErrorCode(xml->parser);
        xml->out_of_memory = code == XML_ERROR_NO_MEMORY;
        xml->fault = expat->XML_ErrorString(code);
    }
    expat->XML_ParserFree(xml->parser);
    if (xml->out_of_memory)
        return error_no_memory(error);
    return xml->fault ? error_set(error, EPROTO, "%s", xml->fault) : 0;
}

static const char *keep_text(struct xml *xml)
{
    const char *copy = arena_strdup(&xml->page->memory, xml->text);
    if (!copy)
        stop_for_memory(xml);
    return copy;
}

static void keep_entry(struct xml *xml)
{
    if (!xml->entry.path || (xml->entry.size > INT64_MAX && !S_ISDIR(xml->entry.mode)))
        stop(xml, "an entry has no name or no size");
    else if (!ARRAY_PUSH(xml->page->entries, xml->entry))
        stop_for_memory(xml);
}

static void take_s3_field(struct xml *xml, const char *element)
{
    if (text_equal(element, "Key") || text_equal(element, "Prefix"))
        xml->entry.path = keep_text(xml);
    else if (text_equal(element, "Size"))
        text_to_u64(xml->text, &xml->entry.size);
    else if (text_equal(element, "LastModified"))
        xml->entry.modified = server_time(xml->text);
    else if (text_equal(element, "ETag"))
        xml->entry.version = etag_version(xml->text);
}

static void take_s3(struct xml *xml, const char *element)
{
    if (xml->depth == 3)
        take_s3_field(xml, element);
    if (xml->depth != 2)
        return;
    xml->entry.mode = text_equal(element, "CommonPrefixes") ? S_IFDIR : 0;
    if (xml->entry.mode || text_equal(element, "Contents")) {
        keep_entry(xml);
    } else if (text_equal(element, "IsTruncated")) {
        xml->is_truncated = !text_equal(xml->text, "false");
        xml->says_if_truncated = true;
    } else if (text_equal(element, "NextContinuationToken") && *xml->text) {
        xml->page->next = keep_text(xml);
    } else if (text_equal(element, "EncodingType")) {
        xml->is_encoded = text_equal(xml->text, "url");
    }
}

/* The paths are the page's own. One that holds a NUL names nothing of ours. */
static void decode_paths(struct page *page, bool plus_is_space)
{
    size_t kept = 0;
    for (size_t i = 0; i < page->entries.count; i++)
        if (url_decode((char *)page->entries.items[i].path, plus_is_space))
            page->entries.items[kept++] = page->entries.items[i];
    page->entries.count = kept;
}

int page_parse_s3(const struct libraries *libraries, const char *text, size_t size,
                  struct page *page, struct js_error *error)
{
    struct xml xml = {
        .expat = libraries, .root = "ListBucketResult", .take = take_s3, .page = page};
    int result = parse_xml(&xml, text, size, error);
    if (result < 0)
        return result;
    if (!xml.says_if_truncated || (xml.is_truncated && !page->next))
        return error_set(error, EPROTO, "it does not say how to go on, as ListObjectsV2 does");
    page->next = xml.is_truncated ? page->next : NULL;
    if (xml.is_encoded)
        decode_paths(page, true);
    return 0;
}

/* multistatus / response / propstat / prop / PROPERTY. One that is missing comes back empty. */
static void take_webdav(struct xml *xml, const char *element)
{
    if (xml->depth == 2 && text_equal(element, "response"))
        keep_entry(xml);
    else if (xml->depth == 3 && text_equal(element, "href"))
        xml->entry.path = keep_text(xml);
    else if (xml->depth == 6 && text_equal(element, "collection"))
        xml->entry.mode = S_IFDIR;
    else if (xml->depth != 5 || !*xml->text)
        return;
    else if (text_equal(element, "getcontentlength"))
        text_to_u64(xml->text, &xml->entry.size);
    else if (text_equal(element, "getlastmodified"))
        xml->entry.modified = server_time(xml->text);
    else if (text_equal(element, "getetag"))
        xml->entry.version = etag_version(xml->text);
}

static const char *bare_path(const char *href)
{
    char *path = (char *)href;
    if (*path != '/' && strstr(path, "://")) {
        path = strstr(path, "://") + 3;
        path += strcspn(path, "/");
    }
    for (size_t n = strlen(path); n && path[n - 1] == '/'; n--)
        path[n - 1] = '\0';
    return path;
}

static bool all_lie_in(const struct page *page, const char *folder)
{
    size_t length = strlen(folder);
    for (size_t i = 0; i < page->entries.count; i++) {
        const char *path = page->entries.items[i].path;
        if (!text_starts(path, folder) || (path[length] && strrchr(path, '/') != path + length))
            return false;
    }
    return true;
}

int page_parse_webdav(const struct libraries *libraries, const char *text, size_t size,
                      const char *folder, struct page *page, struct js_error *error)
{
    struct xml xml = {.expat = libraries, .root = "multistatus", .take = take_webdav, .page = page};
    int result = parse_xml(&xml, text, size, error);
    if (result < 0)
        return result;
    decode_paths(page, false);
    struct stored_file *entries = page->entries.items;
    const char *shortest = folder;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < page->entries.count; i++) {
        entries[i].path = bare_path(entries[i].path);
        if (S_ISDIR(entries[i].mode) && strlen(entries[i].path) < least) {
            shortest = entries[i].path;
            least = strlen(shortest);
        }
    }
    /* Behind a proxy the server may know the folder by another path. */
    folder = all_lie_in(page, folder) ? folder : shortest;
    if (!all_lie_in(page, folder))
        return error_set(error, EPROTO, "an entry lies outside the folder");
    size_t length = strlen(folder), kept = 0;
    for (size_t i = 0; i < page->entries.count; i++) {
        if (!entries[i].path[length] && !S_ISDIR(entries[i].mode))
            return error_set(error, ENOENT, "it is a file, and no folder");
        if (entries[i].path[length]) {
            entries[kept] = entries[i];
            entries[kept++].path += length + 1;
        }
    }
    page->entries.count = kept;
    return 0;
}

static int take_index_entry(const json_t *item, struct page *page, struct js_error *error)
{
    const char *name = json_string_value(json_object_get(item, "name"));
    const char *type = json_string_value(json_object_get(item, "type"));
    const char *time = json_string_value(json_object_get(item, "mtime"));
    const json_t *size = json_object_get(item, "size");
    if (!name || !type || strchr(name, '/'))
        return error_set(error, EPROTO, "an entry has no type, or no plain name");
    bool is_folder = text_equal(type, "directory");
    if (!is_folder && !text_equal(type, "file"))
        return 0;
    if (!is_folder && (!json_is_integer(size) || json_integer_value(size) < 0))
        return error_set(error, EPROTO, "an entry has no size");
    struct stored_file entry = {.path = arena_strdup(&page->memory, name),
                                .size = (uint64_t)json_integer_value(size),
                                .modified = time ? server_time(time) : 0,
                                .mode = is_folder ? S_IFDIR : 0};
    return entry.path && ARRAY_PUSH(page->entries, entry) ? 0 : error_no_memory(error);
}

/* jansson takes some 200 bytes for an empty object. No real entry is shorter than 32. */
static bool is_too_dense(const char *text, size_t size)
{
    size_t n_values = 0;
    for (size_t i = 0; i < size; i++)
        n_values += text[i] == '{' || text[i] == '[' ? 4 : text[i] == ',';
    return n_values > size / 4 + 1024;
}

int page_parse_autoindex(const char *text, size_t size, struct page *page, struct js_error *error)
{
    json_t *index = is_too_dense(text, size) ? NULL : json_loadb(text, size, 0, NULL);
    int result = json_is_array(index) ? 0 : error_set(error, EPROTO, "it is not a JSON index");
    for (size_t i = 0; !result && i < json_array_size(index); i++)
        result = take_index_entry(json_array_get(index, i), page, error);
    json_decref(index);
    return result;
}
