#include "daemon/sources/tree_memory.h"

#include <linux/kcmp.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/common/scan.h"

/* How far ahead of its share of the CPU a division may be, if the memory is steady. */
#define DIVISION_CREDIT (4 * NS_PER_SECOND)

static uint64_t excess(uint64_t amount, uint64_t over)
{
    return amount > over ? amount - over : 0;
}

static void raise_to(uint64_t *most, uint64_t amount)
{
    *most = MAX(*most, amount);
}

/* The kernel's counts lag a little, and not every fault takes a page. */
static uint64_t with_margin(uint64_t amount)
{
    return amount + amount / 20 + (4 << 20);
}

static uint64_t sum_of(const uint64_t kinds[N_PAGE_KINDS])
{
    return kinds[PAGES_ANON] + kinds[PAGES_SHMEM] + kinds[PAGES_HUGETLB];
}

/* 0 if there is no text, or no such line. */
static uint64_t number_after(const char *text, const char *label)
{
    uint64_t number;
    const char *at = text ? strstr(text, label) : NULL;
    return at && scan_literal(&at, label) && scan_u64(&at, &number) ? number : 0;
}

/* All 0 for one that has ended, and for a child of vfork, whose memory is its parent's. */
static struct process_status read_status(struct source *source, const struct tree_member *member)
{
    if (member->is_forked && syscall(SYS_kcmp, member->pid, member->parent, KCMP_VM, 0L, 0L) == 0)
        return (struct process_status){0};
    const char *text = source_read(source, "/proc/%d/status", (int)member->pid);
    return (struct process_status){
        .mapped = {1024 * number_after(text, "\nRssAnon:"),
                   1024 * number_after(text, "\nRssShmem:"),
                   1024 * number_after(text, "\nHugetlbPages:")},
        .files = 1024 * number_after(text, "\nRssFile:"),
        .mark = 1024 * number_after(text, "\nVmHWM:"),
    };
}

/* Pages that a member lets go may live on in another. */
static void release(struct tree_memory *memory, uint64_t mapped, uint64_t counted)
{
    memory->released += mapped;
    memory->uncounted += counted;
}

/* New anonymous pages are the member's own. Those of other kinds may be another's too. */
static void follow(struct tree_memory *memory, struct process_memory *process, int kind,
                   uint64_t mapped)
{
    uint64_t before = process->status.mapped[kind], *counted = &process->counted[kind];
    uint64_t lost = MIN(*counted, excess(before, mapped));
    release(memory, excess(before, mapped), lost);
    *counted -= lost;
    *(kind == PAGES_ANON ? counted : &memory->uncounted) += excess(mapped, before);
    process->status.mapped[kind] = mapped;
}

/* Reads all members again, and takes off what may have passed from one to another meanwhile. What
 * is left was in use at one moment. */
static void confirm(struct source *source, struct tree_memory *memory, struct process_tree *tree,
                    bool after_division)
{
    for (size_t i = 0; i < tree->members.count; i++) {
        struct process_memory *process = &tree->members.items[i].memory;
        struct process_status now = read_status(source, &tree->members.items[i]);
        for (int kind = 0; kind < N_PAGE_KINDS; kind++) {
            uint64_t gained = excess(now.mapped[kind], process->status.mapped[kind]);
            if (!gained)
                follow(memory, process, kind, now.mapped[kind]);
            else if (after_division && kind != PAGES_ANON)
                process->counted[kind] = excess(process->counted[kind], gained);
        }
    }
}

static void add_up(struct tree_memory *memory, const struct process_tree *tree)
{
    memory->mapped = memory->counted = 0;
    for (int kind = 0; kind < N_PAGE_KINDS; kind++) {
        uint64_t counted = 0, largest = 0;
        for (size_t i = 0; i < tree->members.count; i++) {
            const struct process_memory *process = &tree->members.items[i].memory;
            counted += process->counted[kind];
            memory->mapped += process->status.mapped[kind];
            raise_to(&largest, process->status.mapped[kind]);
        }
        memory->counted += counted;
        memory->now[kind] = MAX(counted, largest);
    }
    memory->used = sum_of(memory->now);
    memory->uncounted = MIN(memory->uncounted, excess(memory->mapped, memory->counted));
    raise_to(&memory->counted_peak, memory->used);
    raise_to(&memory->used_max, memory->used);
    raise_to(&memory->peak, memory->used);
}

static uint64_t doubt_of(const struct tree_memory *memory)
{
    return excess(memory->counted + memory->uncounted, memory->used);
}

static uint64_t page_size(void)
{
    return (uint64_t)sysconf(_SC_PAGESIZE);
}

/* What the whole node has taken in transparent huge pages, each with a single fault. One spans a
 * page table, whose entries have 8 bytes. */
static uint64_t read_thp(struct source *source)
{
    return number_after(source_read(source, "/proc/vmstat"), "\nthp_fault_alloc ") *
           (page_size() / 8) * page_size();
}

/* What happened between two readings. */
struct interval {
    uint64_t thp;              /* new on the node */
    uint64_t faults;           /* of the members that are still there */
    uint64_t rise;             /* the most that they can have added */
    uint64_t copied;           /* pages that a fork shared, which they may have written to */
    uint64_t steady;           /* what those that are not forked held all along */
    uint64_t spike, own_spike; /* the highest peak of one member; and beyond its part of `steady` */
};

/* A process's high-water mark includes mapped files. Reading those takes one fault for many pages,
 * so a mark that the faults do not account for is set aside. */
static void read_mark(struct source *source, struct tree_memory *memory, struct interval *interval,
                      const struct tree_member *member, const struct process_status *now,
                      uint64_t steady)
{
    const struct process_status *before = &member->memory.status;
    uint64_t files = MAX(before->files, now->files);
    uint64_t peak = excess(now->mark, files) + now->mapped[PAGES_HUGETLB];
    if (now->mark > memory->highest_mark) {
        memory->highest_mark = now->mark;
        memory->files_at_mark = files;
    }
    if (peak <= sum_of(now->mapped))
        return;
    /* These are read again, since the mark may have risen after they were. */
    uint64_t faults = excess(process_tree_faults_now(source, member), member->memory.faults);
    uint64_t taken = faults * page_size() + excess(read_thp(source), memory->thp);
    if (peak > with_margin(MAX(sum_of(before->mapped), sum_of(now->mapped)) + taken))
        return;
    raise_to(&interval->spike, peak);
    if (!member->is_forked)
        raise_to(&interval->own_spike, excess(peak, steady));
}

static void read_member(struct source *source, struct tree_memory *memory,
                        struct interval *interval, struct tree_member *member)
{
    struct process_memory *process = &member->memory;
    struct process_status now = read_status(source, member), *before = &process->status;
    /* After a fork the pages are the parent's, and after an exec they are all new. */
    if (member->is_forked && !before->mark)
        before->mapped[PAGES_ANON] = now.mapped[PAGES_ANON];
    if (!member->is_forked && process->was_forked) {
        release(memory, sum_of(before->mapped), sum_of(process->counted));
        *process = (struct process_memory){.faults = process->faults};
    }
    uint64_t faults = now.mark ? excess(member->faults, process->faults) : 0;
    uint64_t taken = faults * page_size();
    uint64_t grown = excess(now.mapped[PAGES_ANON], before->mapped[PAGES_ANON]);
    uint64_t others = excess(now.mapped[PAGES_SHMEM], before->mapped[PAGES_SHMEM]) +
                      excess(now.files, before->files);
    uint64_t resident = before->mapped[PAGES_ANON] + before->mapped[PAGES_SHMEM] + before->files;
    uint64_t room = excess(now.mark, before->mark ? resident : 0);
    uint64_t steady = member->is_forked
                          ? 0
                          : excess(process->counted[PAGES_ANON],
                                   excess(before->mapped[PAGES_ANON], now.mapped[PAGES_ANON]));
    /* A write to a page that a fork shared makes a copy, and changes no count. */
    interval->copied += excess(taken, grown + others);
    if (now.mark > before->mark) {
        taken += interval->thp;
        read_mark(source, memory, interval, member, &now, steady);
    }
    interval->faults += faults;
    interval->steady += steady;
    interval->rise += MAX(grown, MIN(excess(taken, others), room));
    for (int kind = 0; kind < N_PAGE_KINDS; kind++)
        follow(memory, process, kind, now.mapped[kind]);
    process->status = now;
    process->faults = member->faults;
    process->was_forked = member->is_forked;
}

static void release_ended(struct tree_memory *memory, const struct process_tree *tree)
{
    uint64_t mapped = memory->mapped, counted = memory->counted;
    for (size_t i = 0; i < tree->members.count; i++) {
        mapped -= sum_of(tree->members.items[i].memory.status.mapped);
        counted -= sum_of(tree->members.items[i].memory.counted);
    }
    release(memory, mapped, counted);
}

bool tree_memory_read(struct source *source, struct tree_memory *memory, struct process_tree *tree)
{
    uint64_t thp = read_thp(source);
    if (!memory->peak)
        memory->thp = thp;
    struct interval interval = {.thp = excess(thp, memory->thp)};
    uint64_t doubt = doubt_of(memory), used = memory->used, mapped = memory->mapped;
    if (doubt <= used / 100)
        memory->released = 0;
    release_ended(memory, tree);
    for (size_t i = 0; i < tree->members.count; i++)
        read_member(source, memory, &interval, &tree->members.items[i]);
    memory->uncounted += interval.copied;
    doubt = MIN(doubt + interval.copied, excess(mapped, used));
    if (tree->members.count > 1 && interval.faults)
        confirm(source, memory, tree, false);
    add_up(memory, tree);

    uint64_t spike = MAX(interval.spike, interval.steady + interval.own_spike);
    raise_to(&memory->used_max, spike);
    raise_to(&memory->peak, spike);

    uint64_t faults = excess(tree->reaped.faults + tree->living.faults, memory->faults);
    uint64_t of_ended = excess(faults, interval.faults) * page_size();
    uint64_t possible = used + MIN(doubt, memory->released) + interval.rise + of_ended;
    raise_to(&memory->possible_peak, possible);
    raise_to(&memory->possible_with_thp, possible + interval.thp);
    memory->faults += faults;
    memory->thp = thp;
    return faults * page_size() + excess(mapped, memory->mapped) > used / 100;
}

/* Shares of anonymous and shared pages are there from Linux 5.3. Huge pages have none, so all that
 * are shared are taken for the same ones. */
static bool read_shares(struct source *source, struct tree_memory *memory,
                        struct tree_member *member, uint64_t *shared_hugetlb)
{
    struct process_memory *process = &member->memory;
    const char *text = source_read(source, "/proc/%d/smaps_rollup", (int)member->pid);
    if (!text || !strstr(text, "\nPss_Anon:"))
        return !read_status(source, member).mark;
    uint64_t shared = 1024 * number_after(text, "\nShared_Hugetlb:");
    follow(memory, process, PAGES_ANON, 1024 * number_after(text, "\nAnonymous:"));
    process->counted[PAGES_ANON] = 1024 * number_after(text, "\nPss_Anon:");
    process->counted[PAGES_SHMEM] = 1024 * number_after(text, "\nPss_Shmem:");
    process->counted[PAGES_HUGETLB] =
        1024 * number_after(text, "\nPrivate_Hugetlb:") + excess(shared, *shared_hugetlb);
    raise_to(shared_hugetlb, shared);
    return true;
}

void tree_memory_divide(struct source *source, struct tree_memory *memory,
                        struct process_tree *tree, bool is_changing)
{
    int64_t now = clock_steady(), cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t doubt = doubt_of(memory), used = memory->used;
    if (doubt <= used / 100 || now < memory->next_division - (is_changing ? 0 : DIVISION_CREDIT))
        return;
    bool is_whole = true;
    uint64_t shared_hugetlb = 0;
    for (size_t i = 0; i < tree->members.count; i++)
        if (tree->members.items[i].memory.status.mark)
            is_whole &= read_shares(source, memory, &tree->members.items[i], &shared_hugetlb);
    if (is_whole)
        memory->uncounted = 0;
    confirm(source, memory, tree, true);
    raise_to(&memory->possible_peak, used + MIN(doubt, memory->released));
    add_up(memory, tree);
    memory->next_division = MAX(now, memory->next_division) +
                            IDLE_PER_CPU_TIME * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
}

void tree_memory_add_reaped(struct tree_memory *memory, uint64_t mark)
{
    uint64_t peak = excess(mark, memory->files_at_mark);
    if (mark > memory->highest_mark && peak > memory->peak &&
        peak <= with_margin(memory->possible_with_thp))
        memory->used_max = memory->peak = peak;
}

const char *tree_memory_bound(const struct tree_memory *memory)
{
    if (memory->peak > with_margin(memory->counted_peak))
        return "estimate";
    return memory->possible_peak > with_margin(memory->peak) ? "lower" : NULL;
}
