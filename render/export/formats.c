#include "base/array.h"
#include "render/export/export.h"

/* The first ending that fits a file's name chooses its format. */
const struct export_format export_formats[N_EXPORT_FORMATS] = {
    {"npz", export_npz, .endings = {".npz"}},
    {"csv", export_csv, {".csv"}, .is_text = true},
    {"trace", export_trace, {".trace", ".trace.json", ".perfetto.json"}, .is_text = true},
    {"json", export_json, {".json"}, .is_text = true},
    {"js1", export_js1, {".js1"}, .is_text = true},
    {"msgpack", export_msgpack, .endings = {".msgpack", ".mpk"}},
    {"pickle", export_pickle, .endings = {".pickle", ".pkl"}},
    {"sqlite", export_sqlite, .endings = {".sqlite", ".sqlite3", ".db"}},
    {"tacc", export_tacc, {".tacc", ".tar", ".tar.gz", ".tgz"}, .keeps_own_times = true},
};

const struct export_format *export_format_of(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(export_formats); i++)
        for (const char *const *ending = export_formats[i].endings; *ending; ending++)
            if (path_has_ending(path, *ending))
                return &export_formats[i];
    return NULL;
}

const char *const export_alignments[] = {"linear", "nearest", "none", NULL};
