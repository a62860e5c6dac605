/* The type gpu_activity. Functions return 0 or -errno. */
#ifndef DAEMON_GPU_ACTIVITY_H
#define DAEMON_GPU_ACTIVITY_H

#include "base/shared_library.h"
#include "daemon/gpu/gpu.h"

struct activity;

/* *out is left as it is if this NVML has no GPM. */
int activity_open(struct shared_library *library, struct activity **out);
void activity_close(struct activity *gpm);

/* Adds the row of a GPU or a slice. A slice's load also goes in `readings`, its row of type gpu. */
int activity_read(struct activity *gpm, struct source *source, const struct gpu *gpu,
                  struct rec_row readings);

/* Forgets those that have not been read since the last call, such as slices that are gone. */
void activity_forget_unread(struct activity *gpm);

#endif
