/* The first process of a guest. It profiles the command in its arguments, by cycles if it can, and
 * prints a line of JSON and the folded stacks. */
#include <inttypes.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <termios.h>
#include <unistd.h>

#include "probes/profile/profile.h"

static int profile_command(char **command, struct js_error *error)
{
    struct target target;
    struct profile profile;
    int result = target_open(&target, &(struct target_options){.command = command}, error);
    if (result < 0)
        return result;
    result = profile_target(&target, &(struct profile_options){.frequency = 3000}, &profile, error);
    if (!result) {
        printf("BEGIN-RESULTS {\"cycles\": %d, \"samples\": %" PRIu64 ", \"lost\": %" PRIu64
               ", \"seconds_per_sample\": %g, \"cpu_seconds\": %g, \"counted_share\": %g}\n",
               profile.event == PROFILE_CYCLES, profile.stacks.total, profile.lost,
               profile.seconds_per_sample, profile.cpu_seconds, profile.counted_share);
        result = stacks_write(stdout, &profile.stacks, error);
        puts("END-RESULTS");
    }
    profile_free(&profile);
    target_close(&target);
    return result;
}

int main(int count, char **words)
{
    struct js_error error;
    if (count < 2 || getpid() != 1)
        return 2;
    mount("proc", "/proc", "proc", 0, NULL);
    mount("sys", "/sys", "sysfs", 0, NULL);
    if (profile_command(words + 1, &error) < 0)
        puts(error.message);
    fflush(stdout);
    tcdrain(STDOUT_FILENO);
    return reboot(RB_POWER_OFF);
}
