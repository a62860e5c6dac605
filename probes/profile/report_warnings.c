#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/text.h"
#include "probes/profile/report.h"

__attribute__((format(printf, 2, 3))) static void warn(struct profile_report *report,
                                                       const char *format, ...)
{
    size_t count = 0;
    while (report->warnings[count])
        count++;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(report->texts[count], sizeof report->texts[count], format, arguments);
    va_end(arguments);
    report->warnings[count] = report->texts[count];
    messages_warn(report->messages, "%s", report->texts[count]);
}

static void warn_of_coverage(struct profile_report *report)
{
    const struct profile *profile = report->profile;
    double sampled = seconds_of(profile, profile->stacks.total + profile->lost);
    if (profile->cpu_seconds - sampled > fmax(profile->cpu_seconds / 10, seconds_of(profile, 10)))
        warn(report,
             "the samples stand for %.2f s of %.2f s of CPU time; the rest is %sin threads and "
             "processes too brief to be sampled, which a higher --frequency would catch",
             sampled, profile->cpu_seconds, profile->has_kernel ? "" : "in the kernel, or ");
    else if (!profile->stacks.total)
        warn(report, "there are no samples: the target used %.3f s of CPU time in the window",
             profile->cpu_seconds);
    if (profile->counted_share < 0.9)
        warn(report, "a cycle counter was free for only %.0f%% of the time; try --event clock",
             100 * profile->counted_share);
    if (profile->refused_processes)
        warn(report, "processes of other users were left out: %" PRIu64,
             profile->refused_processes);
}

static void warn_of_python(struct profile_report *report)
{
    const struct profile *profile = report->profile;
    if (*profile->python.unknown)
        warn(report, "the frames of %s cannot be read, so you see its interpreter's instead",
             profile->python.unknown);
    if (profile->python.refused)
        warn(report,
             "Python's frames are missing, since its memory may not be read; that takes root, or "
             "the same user and a kernel.yama.ptrace_scope of 0 (or 1, for -- COMMAND)");
    if (share_of(profile, profile->python.missed) >= 0.05)
        warn(report, "%.0f%% of the samples lack their Python frames, which were read too late",
             100 * share_of(profile, profile->python.missed));
}

static void warn_of_symbols(struct profile_report *report)
{
    const struct profile *profile = report->profile;
    struct stack_function *functions = stacks_functions(&profile->stacks);
    for (size_t i = 0; functions && i < profile->stacks.frames.list.count &&
                       share_of(profile, functions[i].self) >= 0.2;
         i++) {
        const char *name = functions[i].name, *file = file_of(profile, name);
        if (!file || *name != '[' || *file == '[' || !text_starts(name + 1, file))
            continue;
        snprintf(report->hint, sizeof report->hint,
                 "%.0f%% of the samples are in parts of %s that have no symbols. Install its debug "
                 "package (dnf debuginfo-install PACKAGE, or apt install PACKAGE-dbgsym), or give "
                 "--debug-dir.",
                 100 * share_of(profile, functions[i].self), file);
        break;
    }
    free(functions);
    if (profile->wanted_lines && !profile->has_lines && profile->stacks.total)
        warn(report, "no sample has a source line; build with -g, or install the debug files");
}

void profile_report_warn(struct profile_report *report)
{
    const struct profile *profile = report->profile;
    if (profile->lost)
        warn(report,
             "%" PRIu64 " samples and other records were lost, since the buffers were full; "
             "lower --frequency or --stack-size",
             profile->lost);
    if (profile->throttled)
        warn(report, "the kernel paused sampling %" PRIu64 " times; lower --frequency",
             profile->throttled);
    warn_of_coverage(report);
    if (share_of(profile, profile->truncated) >= 0.05)
        warn(report,
             "%.0f%% of the stacks lack their outer frames, and start with " PROFILE_TRUNCATED
             "; a larger --stack-size may help",
             100 * share_of(profile, profile->truncated));
    if (profile->without_callers)
        warn(report, "%" PRIu64 " samples lack their callers, since there were too many stacks",
             profile->without_callers);
    if (profile->unreadable.list.count)
        warn(report, "%s%s could not be read, so samples there have no names",
             profile->unreadable.list.items[0],
             profile->unreadable.list.count > 1 ? " and other files" : "");
    warn_of_python(report);
    warn_of_symbols(report);
}
