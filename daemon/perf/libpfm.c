#include "daemon/perf/libpfm.h"

#include <perfmon/pfmlib_perf_event.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/shared_library.h"
#include "base/text.h"

struct libpfm {
    struct shared_library library;
    __typeof__(pfm_initialize) *initialize;
    __typeof__(pfm_terminate) *terminate;
    __typeof__(pfm_get_pmu_info) *get_pmu_info;
    __typeof__(pfm_get_os_event_encoding) *get_encoding;
    __typeof__(pfm_strerror) *strerror;
};

static pthread_mutex_t in_use = PTHREAD_MUTEX_INITIALIZER;

static bool start(struct libpfm *libpfm)
{
    struct shared_library *library = &libpfm->library;
    *library = shared_library_open("libpfm.so.4", LIBRARY_CLOSES);
    libpfm->initialize = shared_library_find(library, "pfm_initialize");
    libpfm->get_pmu_info = shared_library_find(library, "pfm_get_pmu_info");
    libpfm->get_encoding = shared_library_find(library, "pfm_get_os_event_encoding");
    libpfm->strerror = shared_library_find(library, "pfm_strerror");
    libpfm->terminate = shared_library_find(library, "pfm_terminate");
    return !*library->problem && libpfm->initialize() == PFM_SUCCESS;
}

struct libpfm *libpfm_load(void)
{
    struct libpfm *libpfm = calloc(1, sizeof *libpfm);
    if (!libpfm)
        return NULL;
    pthread_mutex_lock(&in_use);
    if (start(libpfm))
        return libpfm;
    libpfm_unload(libpfm);
    return NULL;
}

void libpfm_unload(struct libpfm *libpfm)
{
    if (!libpfm)
        return;
    if (!*libpfm->library.problem)
        libpfm->terminate();
    shared_library_close(&libpfm->library);
    pthread_mutex_unlock(&in_use);
    free(libpfm);
}

const char *libpfm_core_pmu(const struct libpfm *libpfm)
{
    /* The installed library may know more PMUs than the header did. */
    for (unsigned pmu = 0; libpfm && pmu < 4 * PFM_PMU_MAX; pmu++) {
        pfm_pmu_info_t info = {.size = sizeof info};
        if (libpfm->get_pmu_info((pfm_pmu_t)pmu, &info) == PFM_SUCCESS && info.is_present &&
            info.type == PFM_PMU_TYPE_CORE && !text_equal(info.name, "ix86arch"))
            return info.name;
    }
    return "";
}

const char *libpfm_encode(const struct libpfm *libpfm, const char *name, struct perf_code *code)
{
    if (!libpfm)
        return "libpfm.so.4 is not installed";
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t request = {.attr = &attr, .size = sizeof request};
    int result = libpfm->get_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
    if (result != PFM_SUCCESS)
        return libpfm->strerror(result);
    *code = (struct perf_code){.type = attr.type,
                               .config = {attr.config, attr.config1, attr.config2},
                               .exclude_user = attr.exclude_user,
                               .exclude_kernel = attr.exclude_kernel};
    return NULL;
}
