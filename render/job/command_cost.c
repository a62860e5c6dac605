#include "render/job/command_cost.h"

#include <math.h>

#include "render/format/spell.h"

static void write_traffic(FILE *out, const char *label, double bytes, double calls, double storage,
                          const char *direction)
{
    if (!isnan(bytes))
        fprintf(out, "  %-17s%s in %.0f call%s; %s %s storage\n", label,
                spell_quantity(bytes, "B").text, calls, plural((size_t)calls),
                spell_quantity(storage, "B").text, direction);
}

void command_cost_write_text(FILE *out, const struct command_cost *cost)
{
    fprintf(out,
            "\nWhat the kernel counted for the command\n"
            "  Elapsed          %.2f s\n"
            "  CPU time         %.2f s: %.2f user, %.2f system\n"
            "  Largest process  %s resident\n"
            "  Page faults      %.0f minor, %.0f major\n"
            "  Context switches %.0f voluntary, %.0f involuntary\n",
            cost->elapsed, cost->user_time + cost->system_time, cost->user_time, cost->system_time,
            spell_quantity(cost->largest_process, "B").text, cost->minor_faults, cost->major_faults,
            cost->voluntary_switches, cost->involuntary_switches);
    write_traffic(out, "Read", cost->read_bytes, cost->read_calls, cost->storage_read_bytes,
                  "from");
    write_traffic(out, "Written", cost->written_bytes, cost->write_calls,
                  cost->storage_written_bytes, "to");
}

void command_cost_write_json(struct json *json, const struct command_cost *cost)
{
    json_open(json, "command", '{');
    json_number(json, "elapsed", cost->elapsed);
    json_number(json, "cpu_time", cost->user_time + cost->system_time);
    json_number(json, "user_time", cost->user_time);
    json_number(json, "system_time", cost->system_time);
    json_number(json, "largest_process", cost->largest_process);
    json_number(json, "minor_faults", cost->minor_faults);
    json_number(json, "major_faults", cost->major_faults);
    json_number(json, "voluntary_switches", cost->voluntary_switches);
    json_number(json, "involuntary_switches", cost->involuntary_switches);
    json_number(json, "read_bytes", cost->read_bytes);
    json_number(json, "written_bytes", cost->written_bytes);
    json_number(json, "read_calls", cost->read_calls);
    json_number(json, "write_calls", cost->write_calls);
    json_number(json, "storage_read_bytes", cost->storage_read_bytes);
    json_number(json, "storage_written_bytes", cost->storage_written_bytes);
    json_close(json, '}');
}
