#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/hostlist.h"
#include "reader/accounting/accounting.h"
#include "tests/unit/harness.h"

#define NOON 1704888000 /* of 10 January 2024, in UTC */
#define CHICAGO "CST6CDT,M3.2.0,M11.1.0"

static char seen[1 << 16];

static void say(const char *before, const char *text)
{
    size_t used = strlen(seen);
    snprintf(seen + used, sizeof seen - used, "%s%s", before, text);
}

static void set_zone(const char *zone)
{
    setenv("TZ", zone, 1);
    tzset();
}

static int say_host(void *context, const char *host, struct js_error *error)
{
    (void)context;
    (void)error;
    say(*seen ? " " : "", host);
    return 0;
}

static const char *expanded(const char *list)
{
    struct js_error error;
    *seen = '\0';
    if (hostlist_expand(list, say_host, NULL, &error) < 0)
        say("", error.message);
    return seen;
}

TEST(host_lists_expand)
{
    CHECK_TEXT(expanded("n[08-10,7],m1 login.example.org"), "n08 n09 n10 n7 m1 login.example.org");
    CHECK_TEXT(expanded("r[1-2]n[9-10]x"), "r1n9x r1n10x r2n9x r2n10x");
    CHECK_TEXT(expanded(" \n"), "");
    CHECK_NUMBER(hostlist_count("n[1-512]-[1-512]", NULL), HOSTLIST_MAX_HOSTS);
    CHECK_CONTAINS(expanded("a,n[1-512]-[1-512]"), "more than 262144 hosts");
    CHECK_CONTAINS(expanded("n[0-999999999999999999][0-999999999999999999]"), "more than");
    const char *const bad[] = {"n[1", "n[2-1]", "n[]", "n[1,]", "n]", "n[a]", "n[[1]]", "../x"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_CONTAINS(expanded(bad[i]), "is not a list of hosts");
}

static int64_t seconds_of(const char *text, enum date_order order)
{
    struct moment moment;
    int result = calendar_parse(text, order, &moment, NULL);
    return result < 0 ? result : moment.seconds;
}

TEST(dates_are_read_in_many_spellings)
{
    set_zone("UTC");
    const char *const noons[] = {"2024-01-10T12:00:00",
                                 "2024/1/10 12:00",
                                 "10.01.2024 12:00:00",
                                 "10 Jan 2024 12:00 PM",
                                 "January 10, 2024 12:00",
                                 "Wed Jan 10 12:00:00 2024",
                                 "10-Jan-24 12:00",
                                 "2024-01-10T13:00:00.25+01:00",
                                 "2024-01-10 06:30-0530",
                                 "2024-01-10T12:00:00Z",
                                 "1704888000",
                                 "1704888000123"};
    for (size_t i = 0; i < COUNT_OF(noons); i++)
        CHECK_NUMBER(seconds_of(noons[i], DATE_ORDER_UNKNOWN), NOON);
    CHECK_NUMBER(seconds_of("1/10/2024 12:00 AM", DATE_MONTH_FIRST), NOON - 43200);
    CHECK_NUMBER(seconds_of("10/1/2024 12:00", DATE_DAY_FIRST), NOON);
    CHECK_NUMBER(seconds_of("10/1/2024 12:00", DATE_ORDER_UNKNOWN), -EDOM);
    const char *const bad[] = {"",     "2024-02-30", "2024-01-10 24:00", "2024-01",
                               "soon", "12:00",      "99999999999"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_NUMBER(seconds_of(bad[i], DATE_DAY_FIRST), -EINVAL);
}

TEST(durations_are_read)
{
    const struct {
        const char *text;
        int64_t seconds;
    } cases[] = {{"365-00:00:00", 31536000},
                 {"96:00:01", 345601},
                 {"22:53.824", 1373},
                 {"1-12", 129600},
                 {"90", 90},
                 {"1.5h", 5400},
                 {"2d 12h", 216000},
                 {"1 week", 604800},
                 {"", -1},
                 {"1:60", -1},
                 {"2x", -1},
                 {"-5m", -1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t seconds;
        CHECK_NUMBER(calendar_parse_duration(cases[i].text, &seconds) ? seconds : -1,
                     cases[i].seconds);
    }
}

/* Times count from NOON. */
static int say_record(void *context, const struct accounting_record *record, struct js_error *error)
{
    (void)context;
    (void)error;
    say("", record->id);
    if (record->raw_id)
        say("=", record->raw_id);
    const int64_t times[] = {record->start, record->end};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        char number[32];
        snprintf(number, sizeof number, "%lld", (long long)(times[i] / 1000000000 - NOON));
        if (times[i])
            say(i ? " to " : " from ", number);
    }
    say("", record->never_started ? " never" : "");
    if (record->hosts)
        say(" on ", record->hosts);
    for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++)
        if (record->facts[i] && i < ACCOUNTING_STEPS) {
            say(" ", accounting_fact_names[i]);
            say("=", record->facts[i]);
        }
    say("", "\n");
    return 0;
}

/* test_folder would empty it at each call. */
static const char *folder(void)
{
    static const char *made;
    struct stat status;
    return made && stat(made, &status) == 0 ? made : (made = test_folder());
}

static const char *put(const char *name, const char *text)
{
    static char path[512];
    snprintf(path, sizeof path, "%s/%s", folder(), name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0);
    return path;
}

/* The records, a line each, and then the problems or the error. */
static const char *read_with(struct accounting_reader reader, const char *text,
                             struct accounting_resume *resume)
{
    struct problems problems = {0};
    struct js_error error;
    reader.take = say_record;
    reader.problems = &problems;
    *seen = '\0';
    if (accounting_read_file(&reader, put("file", text), resume, &error) < 0)
        say("error: ", error.message);
    for (size_t i = 0; i < problems.list.count; i++) {
        say(problems.list.items[i].place, ": ");
        say(problems.list.items[i].cause, "\n");
    }
    problems_free(&problems);
    return seen;
}

static const char *read_in(const char *zone, const char *text)
{
    set_zone(zone);
    return read_with((struct accounting_reader){0}, text, NULL);
}

static const char *read_text(const char *text)
{
    return read_in("UTC", text);
}

TEST(memory_is_for_the_job_a_core_or_a_node)
{
    CHECK_TEXT(read_text("JobID|NCPUS|NNodes|ReqMem|AllocTRES\n1|20|2|8G|\n2|20|2|3000Mc|\n"
                         "3|20|2|48000Mn|\n4|||0|cpu=1,mem=1.50G,gres/gpumem=9G\n5|||0?|\n"),
               "1 nodes=2 cores=20 memory_request=8589934592\n"
               "2 nodes=2 cores=20 memory_request=62914560000\n"
               "3 nodes=2 cores=20 memory_request=100663296000\n"
               "4 cores=1 memory_request=1610612736\n5\n");
}

TEST(what_was_allocated_counts_before_what_was_requested)
{
    CHECK_TEXT(read_text("JobID|ReqCPUS|ReqMem|ReqTRES|AllocTRES\n"
                         "1|1|5G|cpu=1,mem=5G,gres/gpu=1|cpu=36,mem=180G,gres/gpu:a100=4\n"
                         "2|1|0n||cpu=1,mem=2G\n3|2|1Gc||cpu=4\n4|2||mem=1G,gres/gpu=1|\n"
                         "5+0|1|1G||cpu=2,mem=2G\n5+1|1|1G||cpu=8,mem=4G\n"),
               "1 cores=36 gpu_count=4 memory_request=193273528320\n"
               "2 cores=1 memory_request=2147483648\n3 cores=4 memory_request=4294967296\n"
               "4 cores=2 gpu_count=1 memory_request=1073741824\n"
               "5+0 cores=2 memory_request=2147483648\n5+1 cores=8 memory_request=4294967296\n");
    CHECK_TEXT(
        read_text("{\"jobs\": [{\"job_id\": 1, \"required\": {\"CPUs\": 1}, \"tres\": {"
                  "\"requested\": [{\"type\": \"mem\", \"count\": 5120}], \"allocated\": ["
                  "{\"type\": \"cpu\", \"count\": 36}, {\"type\": \"mem\", \"count\": 184320},"
                  "{\"type\": \"gres\", \"name\": \"gpu:a100\", \"count\": 4}]}}]}"),
        "1 cores=36 gpu_count=4 memory_request=193273528320\n");
}

TEST(gpus_are_counted_once_and_shares_of_one_are_not)
{
    CHECK_TEXT(
        read_text("JobID|AllocTRES\n1|gres/gpu:a100=2,gres/gpu=2\n2|gres/gpu:a=1,gres/gpu:b=2\n"
                  "3|gres/gpu:1g.10gb=2\n4|gres/shard=4,gres/shard:a100=4\n5|gres/mps=50\n"),
        "1 gpu_count=2\n2 gpu_count=3\n3 gpu_count=2\n4\n5\n");
}

TEST(suspension_is_not_elapsed)
{
    CHECK_TEXT(read_text("JobID|Start|End|Elapsed|Suspended\n"
                         "1|2024-01-10T12:00:00|2024-01-10T14:00:00|01:00:00|\n"
                         "2|2024-01-10T12:00:00|2024-01-10T14:00:00||00:30:00\n"),
               "1 from 0 to 7200 elapsed=3600\n2 from 0 to 7200 elapsed=5400\n");
}

TEST(ids_steps_and_waiting_jobs)
{
    CHECK_TEXT(read_text("JobID|JobIDRaw|State|Start|End|Timelimit|NodeList\n"
                         "4_1|5|CANCELLED by 7|1704888000|1704888001|UNLIMITED|n[1-2]\n"
                         "4_1.batch|5.batch|CANCELLED|1704888000|1704888001||n1\n"
                         "8+1|9|running|1704888000|1704888000|1-00:00:00|n1\n"
                         "8+1.0|9.0|RUNNING|1704888000|Unknown||n1\n"
                         "30_[2-9%1]|30|PENDING|Unknown|Unknown|Partition_Limit|None assigned\n"),
               "4_1=5 from 0 to 1 on n[1-2] state=CANCELLED nodes=2\n"
               "8+1=9 from 0 on n1 state=RUNNING time_limit=86400 nodes=1\n"
               "30_[2-9%1]=30 never state=PENDING\n");
    CHECK_TEXT(read_text("JobID;User\n7.0;ada\n7.0;ada\n1.835.740;bo\n"),
               "7 user=ada\n7 user=ada\n1835740 user=bo\n");
}

TEST(names_hold_anything)
{
    CHECK_TEXT(
        read_text("JobID|JobName|State|\n1|=a|b:c|FAILED|\n2|x\n\ny|z|FAILED|\n3|\"q\"|FAILED|\n"
                  "4|\"open|FAILED|\n5|shut\"|FAILED|\n6|caf\xe9|FAILED|\n"),
        "1 name==a|b:c state=FAILED\n2 name=x\n\ny|z state=FAILED\n3 name=\"q\" state=FAILED\n"
        "4 name=\"open state=FAILED\n5 name=shut\" state=FAILED\n6 name=café state=FAILED\n");
}

TEST(bad_rows_are_reported_and_the_rest_is_kept)
{
    CHECK_TEXT(
        read_text("JobID|JobName|Start|NodeList\n1|cut\n2|a|1704888000|n1\nJob, total\n"
                  "3|b|soon|n1\n4|c|1704888000|n[1-999999]\n5|d|1704888000|n1\n6|e|17048"),
        "2 from 0 on n1 name=a nodes=1\n5 from 0 on n1 name=d nodes=1\n"
        "line 2: it has 2 fields, not 4; the row is left out\n"
        "line 4: it has 1 field, not 4; the row is left out\n"
        "line 5: Start: 'soon' is not a date such as 2024-11-13T11:08:00; the row is left out\n"
        "line 6: NodeList: 'n[1-999999]' names more than 262144 hosts; the row is left out\n"
        "line 8: it has 3 fields, not 4; the row is left out\n");
}

TEST(spreadsheets_give_the_same)
{
    const char *const copies[] = {
        "JobID|JobName|Start|ExitCode|NodeList\n7|a,\"b\" c|2024-01-10T12:00:00|3:0|n[1,3]\n",
        "\xef\xbb\xbfJobs of January,,\r\n\r\nJOBID,Job Name,start,exit_code,nodelist,\r\n,,,,,\r\n"
        "7,\"a,\"\"b\"\" c\",10 Jan 2024 12:00,03:00,\"n[1,3]\",,\r\n",
        "sep=;\rNodeList;Start;JobID;JobName;ExitCode\rn[1,3]; 45301,5 ;7;a,\"b\" c;3:0",
        "JobID\tJobName\tStart\tExitCode\tNodeList\n7\ta,\"b\" c\t10.01.2024 "
        "12:00\t3:00:00\tn[1,3]\n",
    };
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        CHECK_TEXT(read_text(copies[i]),
                   "7 from 0 on n[1,3] name=a,\"b\" c exit_code=3:0 nodes=2\n");
}

TEST(day_and_month_come_from_the_file_or_the_caller)
{
    const char *ambiguous = "JobID,Start\n1,10/01/2024 12:00\n";
    CHECK_CONTAINS(read_text(ambiguous), "line 2: Start: '10/01/2024 12:00' could have the day or");
    CHECK_TEXT(read_with((struct accounting_reader){.dates = "dmy"}, ambiguous, NULL),
               "1 from 0\n");
    CHECK_TEXT(read_text("JobID,Start\n1,1/10/2024 12:00\n2,1/13/2024 12:00\n"),
               "1 from 0\n2 from 259200\n");
}

TEST(the_repeated_hour_is_settled_by_the_other_cells)
{
    /* 01:00 on 3 November is first 25725600 s after NOON, and again 3600 s later. */
    CHECK_TEXT(read_in(CHICAGO,
                       "JobID|Start|End|Elapsed\n1|2024-11-03T01:50:00|2024-11-03T01:10:00|\n"
                       "2|2024-11-03T00:00:00|2024-11-03T01:00:00|02:00:00\n"),
               "1 from 25728600 to 25729800\n2 from 25722000 to 25729200 elapsed=7200\n");
    CHECK_CONTAINS(read_in(CHICAGO, "JobID|Start\n1|2024-11-03T01:00:00\n"),
                   "1 from 25725600\nline 2: a time lies in the hour that daylight saving repeats");
    CHECK_CONTAINS(read_in(CHICAGO, "JobID|Start\n1|2024-03-10T02:30:00\n"),
                   "skipped by daylight saving");
}

TEST(fixed_widths)
{
    CHECK_TEXT(read_text("JobID     JobName      State NodeList \n"
                         "------- --------- ---------- -------- \n"
                         "1       two words OUT_OF_ME+ n[01,03+ \n"
                         "1.batch     batch CANCELLED+       n1 \n"
                         "123456+ very lon+  COMPLETED       n1 \n"
                         "3             a\nb  COMPLETED       n1 \n"),
               "1 name=two words state=OUT_OF_MEMORY\n3 on n1 name=a\nb state=COMPLETED nodes=1\n"
               "line 5: JobID: '123456+' is not whole: sacct cut it short; use sacct -P; the row "
               "is left out\n");
}

TEST(headerless_needs_its_columns)
{
    struct accounting_reader reader = {.columns = "jobid,user%20,jobname"};
    CHECK_CONTAINS(read_text("7|ada|a|b\n"), "give --accounting-columns");
    CHECK_TEXT(read_with(reader, "7|ada|a\n8|bo|a|b\n", NULL),
               "7 user=ada name=a\n8 user=bo name=a|b\n");
    CHECK_TEXT(read_with(reader, "7|ada|a|\n", NULL), "7 user=ada name=a\n");
    CHECK_TEXT(read_with(reader, "User|JobID\nada|7\nJobID|Account\n8|x\n", NULL),
               "7 user=ada\n8 account=x\n");
    CHECK_CONTAINS(read_with(reader, "7|ada\n", NULL), "no row fits the columns");
    CHECK_CONTAINS(read_with((struct accounting_reader){.columns = "user"}, "ada\n", NULL),
                   "must include JobID");
}

TEST(tacc_takes_its_hosts_from_the_lists)
{
    set_zone("UTC");
    put("2024/01/10/hostlist.7", "n1 n1\n\nn2\n");
    put("2024/01/09/prolog_hostfile.8.xYz", "m1\n");
    CHECK_TEXT(read_with((struct accounting_reader){.host_lists = folder()},
                         "7:500:P::1704888000:1704888060:0:normal:2:a::b:COMPLETED:2:32\n"
                         "8:500:P:no:1704888000:1704888060:0:normal:0:c:FAILED:1:16",
                         NULL),
               "7 from 0 to 60 on n1,n2 user=500 account=P name=a::b state=COMPLETED "
               "partition=normal time_limit=120 nodes=2 cores=32\n"
               "8 from 0 to 60 on m1 user=500 account=P name=c state=FAILED partition=normal "
               "nodes=1 cores=16\n");
}

#define GRID_ENGINE(times, status, slots_and_task, category, parallel_task)            \
    "q:n1:g:ada:sim:7:sge:0:" times ":0:" status                                       \
    ":60:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:P:d:mpi:" slots_and_task ":0:0:0:" category \
    ":0.000000:" parallel_task ":0:0:0\n"

TEST(grid_engine)
{
    CHECK_TEXT(read_text("# Version: 6.2\n" GRID_ENGINE("0:1704888000:1704888060", "0", "4:0",
                                                        "NONE", "1.n2")
                             GRID_ENGINE("0:1704888000000:1704888060000", "137", "4:3",
                                         "-l h_rt=1:30:00,h_vmem=2g,gpu=1 -pe mpi 4", "NONE")),
               "7.3=7 from 0 to 60 on n1 user=ada account=P name=sim state=FAILED partition=q "
               "exit_code=0:9 "
               "time_limit=5400 cores=4 gpu_count=1 memory_request=8000000000\n");
}

TEST(pbs)
{
    CHECK_TEXT(
        read_text(
            "01/10/2024 11:00:00;Q;6.a.edu;queue=q\n"
            "01/10/2024 12:00:00;S;6.a.edu;start=1704888000 exec_host=n1/0*4\n"
            "stray\n"
            "01/10/2024 12:01:00;E;7[2].a.edu;jobname=my job account=\"a b=c\" start=1704888000 "
            "exec_host=n1/0-3,6+n2/0+n2/1 Resource_List.pmem=1kb end=1704888060 Exit_status=271\n"),
        "6.a.edu=6 from 0 on n1 state=RUNNING nodes=1 cores=4\n"
        "7[2].a.edu=7[2] from 0 to 60 on n1,n2 account=a b=c name=my job state=FAILED "
        "exit_code=0:15 nodes=2 cores=7 memory_request=7168\n"
        "line 3: it is not a record of PBS; the row is left out\n");
}

#define SET(number) "{\"set\": true, \"infinite\": false, \"number\": " #number "}"

TEST(json_of_later_slurm)
{
    CHECK_TEXT(
        read_text(
            "{\"meta\": {\"jobs\": [\"]\"]}, \"jobs\": [\n"
            "{\"job_id\": 5, \"array\": {\"job_id\": 4, \"task_id\": " SET(
                0) "}, \"name\": \"a\\\"}\","
                   " \"state\": {\"current\": [\"FAILED\"]}, \"exit_code\": {\"return_code\": " SET(
                       3) "},"
                          " \"required\": {\"memory\": 9223372036854779808},"
                          " \"time\": {\"start\": 1704888000, \"limit\": {\"set\": true, "
                          "\"infinite\": true, \"number\": 9}}},\n"
                          "{\"job_id\": 9, \"het\": {\"job_id\": 8, \"job_offset\": " SET(
                              1) "}},\n"
                                 "{\"job_id\": 10, \"na"),
        "4_0=5 from 0 name=a\"} state=FAILED exit_code=3:0\n8+1=9\n"
        "line 4: the job that starts here is not JSON: premature end of input near '\"na'; the row "
        "is left out\n");
}

TEST(flags_of_a_state_in_json_take_its_place)
{
    static const char *const flags[] = {"REQUEUED", "RESIZING", "REVOKED"};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        char text[300], expected[100];
        snprintf(
            text, sizeof text,
            "{\"jobs\": [{\"job_id\": 7, \"cluster\": \"east\", \"state\": {\"current\": "
            "[\"PENDING\", \"%s\"]}, \"time\": {\"start\": 1704888000, \"end\": 1704888060}}]}",
            flags[i]);
        snprintf(expected, sizeof expected, "7 from 0 to 60 state=%s cluster=east\n", flags[i]);
        CHECK_TEXT(read_text(text), expected);
    }
}

TEST(a_running_job_has_its_time_so_far_and_its_cluster)
{
    CHECK_TEXT(read_text("JobID|Cluster|State|Start|End|Elapsed\n"
                         "1|east|RUNNING|1704888000|Unknown|10:00:00\n"
                         "2||SUSPENDED|1704888000|Unknown|00:01:00\n3||PENDING|||00:00:00\n"),
               "1 from 0 state=RUNNING elapsed=36000 cluster=east\n"
               "2 from 0 state=SUSPENDED elapsed=60\n3 never state=PENDING\n");
}

TEST(the_readers_zone_counts_and_not_that_of_the_process)
{
    set_zone("JST-9");
    CHECK_TEXT(read_with((struct accounting_reader){.zone = "America/Chicago"},
                         "JobID|Start\n1|2024-01-10T06:00:00\n2|2024-01-10T12:00:00Z\n", NULL),
               "1 from 0\n2 from 0\n");
    static const char *const unknown[] = {
        "", "Mars/Olympus", "Europe", "CET-1CEST,M13.1.0", "zone.tab", "XYZ", "/dev/null"};
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        CHECK_NUMBER(accounting_check_zone(unknown[i], NULL), -EINVAL);
}

TEST(zones_agree_with_the_c_library)
{
    static const char *const names[] = {"UTC",
                                        ":Europe/Dublin",
                                        "America/Nuuk",
                                        "Australia/Lord_Howe",
                                        "Africa/Casablanca",
                                        "Asia/Kathmandu",
                                        "/usr/share/zoneinfo/America/Santiago",
                                        CHICAGO,
                                        "<+0330>-3:30<+0430>,J79/24,J263/24",
                                        "AAA3BBB1,300/-1:30:15,59"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct zone *zone;
        REQUIRE(zone_open(names[i], &zone, NULL) == 0);
        set_zone(names[i]);
        size_t n_wrong = 0;
        /* From 2024 to 2041: files list transitions up to 2037 at most. */
        for (int64_t time = NOON; time < NOON + 17 * INT64_C(31557600); time += 3 * 3600 + 900)
            n_wrong += zone_offset(zone, time) != zone_offset(NULL, time);
        CHECK_NUMBER(n_wrong, 0);
        free(zone);
    }
}

TEST(a_growing_file_is_resumed)
{
    struct accounting_reader reader = {0};
    struct accounting_resume resume = {0};
    CHECK_TEXT(read_with(reader, "JobID|User\n1|ada\n2|b", &resume), "1 user=ada\n2 user=b\n");
    CHECK_TEXT(read_with(reader, "JobID|User\n1|ada\n2|bo\n", &resume), "1 user=ada\n2 user=bo\n");
    CHECK_NUMBER(resume.appended, false);
    CHECK_TEXT(read_with(reader, "JobID|User\n1|ada\n2|bo\nx\n3|cy\n", &resume),
               "3 user=cy\nline 4: it has 1 field, not 2; the row is left out\n");
    CHECK_NUMBER(resume.appended, true);
    CHECK_CONTAINS(read_with(reader, "JobID|User\n1|eve\n2|bo\nx\n3|cy\n4|di\n", &resume), "=eve");
    CHECK_TEXT(read_with(reader, "JobID|User\n1|eve\n", &resume), "1 user=eve\n");
    CHECK_NUMBER(resume.appended, false);
}

TEST(the_middle_of_a_large_file_is_not_read_again)
{
    static char text[1 << 19];
    struct accounting_reader reader = {0};
    struct accounting_resume resume = {0};
    char *end = stpcpy(text, "\xef\xbb\xbfJobID|User\n1|ada\nUser|JobID\n");
    for (int i = 0; i < 3000; i++)
        end += sprintf(end, "#%99d\n", i);
    read_with(reader, text, &resume);
    memset(text + 100, 'x', (size_t)(end - text) - 100 - (16 << 10));
    end = stpcpy(end, "bo|2\nx\n");
    CHECK_TEXT(read_with(reader, text, &resume),
               "2 user=bo\nline 3005: it has 1 field, not 2; the row is left out\n");
    end[-3 - 100] ^= 1;
    sprintf(end, "cy|3\n");
    read_with(reader, text, &resume);
    CHECK_NUMBER(resume.appended, false);
}

/* Keeps records and problems apart, as an index does. Gives whether it was resumed. */
static bool read_into(const char *text, struct accounting_resume *resume, char kept[2][sizeof seen])
{
    read_with((struct accounting_reader){0}, text, resume);
    if (!resume->appended || strstr(seen, "error: "))
        *kept[0] = *kept[1] = '\0';
    const char *problems = strstr(seen, "line ");
    sprintf(kept[0] + strlen(kept[0]), "%.*s", problems ? (int)(problems - seen) : -1, seen);
    sprintf(kept[1] + strlen(kept[1]), "%s", problems ? problems : "");
    return resume->appended;
}

TEST(any_cutting_gives_the_records_of_one_reading)
{
    /* The first piece starts the file, and any of the rest follow. */
    static const char *const forms[][9] = {
        {"JobID|JobName|User\n", "1|a|ada\n", "1.0|step|\n", "2|two\nlines|bo\n", "3.0|c|cy\n",
         "x\n", "User|JobID|JobName\ndi|4|d\nJobID|JobName|User\n", "# job\n"},
        {"\xef\xbb\xbfTitle\r\nJobID,Name,Start\r\n", "1,a,13/01/2024 10:00\r\n",
         "2,\"b\r\n3,c,\r\n\",2024-01-10 12:00\r\n", "4,d,14/01/2024 10:00\r\n", "\r\n"},
        {"JobID;Start\n1;13/01/2024 10:00\n", "2;01/02/2024 10:00\n", "3;2024-01-10 12:00\n"},
        {"JobID JobName User\n----- ------- ----\n", "1     a       ada\n", "2     b\nc     bo\n",
         "JobID User\n----- ----\n3     cy\nJobID JobName User\n----- ------- ----\n"},
        {"1|ada|p|1704888000|1704888060|1704887000|q|1:00:00|a|FAILED|1|2|n1\n",
         "2|bo|p|1704888000|1704888060|1704887000|q|1:00:00|b\nc|FAILED|1|2|n1\n", "3|cy\n"},
        {"01/10/2024 12:00:00;Q;1.s;queue=q\n", "noise\n",
         "01/10/2024 12:00:00;E;1.s;user=ada start=1704888000 end=1704888060\n"},
    };
    static char pieces[2][sizeof seen], whole[2][sizeof seen];
    uint64_t random = 1;
    set_zone("UTC");
    for (size_t form = 0; form < COUNT_OF(forms); form++) {
        size_t n_choices = 0, n_resumed = 0;
        while (forms[form][n_choices + 1])
            n_choices++;
        for (int round = 0; round < 20; round++) {
            char text[2048], part[sizeof text], *end = stpcpy(text, forms[form][0]);
            for (int i = 0; i < 15; i++)
                end = stpcpy(end, forms[form][1 + test_random(&random) % n_choices]);
            struct accounting_resume resume = {0};
            for (const char *cut = text; cut < end;) {
                cut += 1 + test_random(&random) % (end - cut < 40 ? (size_t)(end - cut) : 40);
                if (test_random(&random) % 4)
                    cut = strchr(cut - 1, '\n') + 1;
                snprintf(part, sizeof part, "%.*s", (int)(cut - text), text);
                n_resumed += read_into(part, &resume, pieces);
                read_into(part, &(struct accounting_resume){0}, whole);
                CHECK_TEXT(pieces[0], whole[0]);
                CHECK_TEXT(pieces[1], whole[1]);
            }
        }
        REQUIRE(n_resumed > 20);
    }
}

/* Asks a sacct that is this script. */
static const char *ask(const char *script, struct sacct_query query)
{
    const char *path = getenv("PATH");
    char text[1024], *saved = strdup(path ? path : "");
    REQUIRE(saved);
    snprintf(text, sizeof text,
             "#!/bin/sh\nfor word; do case $word in --delimiter=*) d=${word#*=};; esac; done\n"
             "row() { printf %%s $1; for i in $(seq 20); do printf %%s $d; done; "
             "echo \"$2$d$d$d\"; }\n%s\n",
             script);
    REQUIRE(chmod(put("sacct", text), 0700) == 0);
    snprintf(text, sizeof text, "%s:/usr/bin:/bin", folder());
    setenv("PATH", text, 1);
    struct js_error error;
    *seen = '\0';
    if (accounting_call_sacct(&(struct accounting_reader){.take = say_record}, &query, &error) <
        0) {
        say("", strerrorname_np(error.code));
        say(" ", error.message);
    }
    setenv("PATH", saved, 1);
    free(saved);
    return seen;
}

TEST(sacct_is_asked_only_what_is_wanted)
{
    static const char tell[] = "shift 6; row 1 \"$*\"";
    CHECK_TEXT(ask(tell, (struct sacct_query){.job = "4_1"}), "1 cluster=--allusers --jobs=4_1\n");
    CHECK_TEXT(ask(tell, (struct sacct_query){.users = "ada,$(b) *",
                                              .cluster = "east",
                                              .since = NOON * INT64_C(1000000000),
                                              .until = (NOON + 59) * INT64_C(1000000000)}),
               "1 cluster=--user=ada,$(b) * --clusters=east --starttime=2024-01-10T12:00:00 "
               "--endtime=2024-01-10T12:01:00\n");
}

TEST(users_whom_sacct_does_not_know_have_no_jobs)
{
    static const char picky[] =
        "for u in bo x; do case ,${7#*=}, in *,$u,*) "
        "echo \"sacct: error: Invalid user id: $u\" >&2; exit 1;; esac; done; row 1 $7";
    CHECK_TEXT(ask(picky, (struct sacct_query){.users = "x"}), "");
    CHECK_TEXT(ask(picky, (struct sacct_query){.users = "bob,bo,ada,x"}),
               "1 cluster=--user=bob,ada\n");
}

TEST(sacct_is_judged_whatever_becomes_of_sigchld)
{
    const struct sigaction actions[] = {{.sa_handler = SIG_IGN},
                                        {.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDWAIT},
                                        {.sa_handler = SIG_DFL}};
    const struct sacct_query all = {0};
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        REQUIRE(sigaction(SIGCHLD, &actions[i], NULL) == 0);
        CHECK_TEXT(ask("row 1 east", all), "1 cluster=east\n");
        CHECK_TEXT(ask("row 1 east; echo down >&2; exit 1", all), "EIO sacct failed: down");
        CHECK_CONTAINS(ask("row 1 east; kill -9 $$", all), "EIO sacct failed");
    }
    CHECK_NUMBER(waitpid(-1, NULL, WNOHANG), -1);
}

TEST(a_sacct_that_hangs_is_killed)
{
    int held[2]; /* by sacct, for as long as it lives */
    REQUIRE(pipe(held) == 0);
    CHECK_TEXT(ask("row 1 east; sleep 1000", (struct sacct_query){.timeout = 1}),
               "ETIMEDOUT sacct gave no answer in 1 s");
    close(held[1]);
    CHECK_NUMBER(read(held[0], &(char){0}, 1), 0);
    close(held[0]);
}

TEST(damage_to_one_row_leaves_the_others)
{
    static const char sound[] = "JobID|JobName|Start|ReqMem|NodeList\n1|a|1704888000|1G|n1\n"
                                "2|b\"c|2024-01-10T12:00:00|3Mc|n[1-2]\n3|d|1704888000|1G|n1\n";
    static const char noise[] = "|\"[]-:.,;+_ \n\r09\xff";
    size_t first = (size_t)(strstr(sound, "2|b") - sound), length = strcspn(sound + first, "\n");
    uint64_t random = 1;
    for (int round = 0; round < 500; round++) {
        char text[sizeof sound];
        memcpy(text, sound, sizeof sound);
        for (int i = 0; i < 3; i++)
            text[first + test_random(&random) % length] =
                noise[test_random(&random) % (sizeof noise - 1)];
        CHECK_CONTAINS(read_text(text), "1 from 0 on n1 name=a ");
        CHECK_CONTAINS(seen, "3 from 0 on n1 name=d ");
    }
}
