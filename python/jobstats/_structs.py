"""The structs of jobstats.h, as far as they are used. A test compares their layouts with C's."""

from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint,
    c_uint64,
    c_void_p,
)

CONSTANTS = {
    "JS_ALIGN_LINEAR": 0,
    "JS_ALIGN_NEAREST": 1,
    "JS_ALIGN_NONE": 2,
    "JS_COUNTER": 1,
    "JS_ABSENT": 0,
    "JS_PRESENT": 1,
    "JS_EXACT": 0,
    "JS_LOWER_BOUND": 1,
    "JS_UPPER_BOUND": 2,
    "JS_ESTIMATE": 3,
    "JS_MAX_CORRECTIONS": 32,
}

_corrections = c_uint64 * CONSTANTS["JS_MAX_CORRECTIONS"]


def _each(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class js_error(Structure):
    _fields_ = [("code", c_int), ("message", c_char * 1024)]


class js_problem(Structure):
    _fields_ = [("kind", c_int), ("loses_data", c_bool), *_each(c_char_p, "file place cause")]


class js_run_info(Structure):
    _fields_ = [
        ("job", c_char_p),
        *_each(c_size_t, "number n_runs"),
        *_each(c_int64, "start end interval"),
        ("n_hosts", c_size_t),
        *_each(c_bool, "running pruned lost"),
        ("cluster", c_char_p),
    ]


class js_host_job(Structure):
    _fields_ = [
        *_each(c_char_p, "job user name state"),
        *_each(c_int64, "start end"),
        ("running", c_bool),
    ]


class js_host_info(Structure):
    _fields_ = [*_each(c_char_p, "name full_name"), *_each(c_int64, "start end")]


class js_usage_info(Structure):
    _fields_ = [*_each(c_char_p, "key second_key"), ("clipped", c_bool), ("n_rows", c_size_t)]


class js_usage_row(Structure):
    _fields_ = [
        ("name", c_char_p),
        *_each(c_size_t, "n_runs n_flagged n_uncounted n_failed"),
        *_each(c_double, "core_hours gpu_hours wasted_core_hours"),
        *_each(c_double, "measured_core_hours used_core_hours"),
        ("second_name", c_char_p),
        *_each(c_double, "wasted_gpu_hours energy metered_core_hours"),
        *_each(c_double, "machine_core_hours machine_allocated_hours machine_used_hours"),
    ]


class js_node(Structure):
    _fields_ = [
        *_each(c_char_p, "host cluster"),
        ("last_sample", c_int64),
        *_each(c_bool, "silent slow"),
        ("slow_since", c_int64),
        ("jobs", c_char_p),
        ("n_jobs", c_size_t),
        *_each(c_double, "cpus allocated_cpus load cpu_usage memory_used"),
        ("cpu_model", c_char_p),
        ("as_of", c_int64),
        ("gpu_usage", c_double),
    ]


class js_node_evidence(Structure):
    _fields_ = [
        ("measure", c_char_p),
        ("ratio", c_double),
        *_each(c_size_t, "n_runs n_worse n_users"),
        ("since", c_int64),
        *_each(c_char_p, "jobs message"),
    ]


class js_comparison_info(Structure):
    _fields_ = [
        ("n_earlier", c_size_t),
        ("slower", c_bool),
        *_each(c_double, "elapsed usual"),
        ("message", c_char_p),
    ]


class js_difference(Structure):
    _fields_ = [
        *_each(c_char_p, "name unit"),
        *_each(c_double, "value usual"),
        ("message", c_char_p),
    ]


class js_key(Structure):
    _fields_ = [("name", c_char_p), ("kind", c_int), *_each(c_char_p, "unit about")]


class js_series(Structure):
    _fields_ = [
        *_each(c_void_p, "values states"),
        ("has_values", c_bool),
        ("total", c_uint64),
        *_each(c_double, "seconds coverage"),
        ("bound", c_uint),
    ]


class js_table_info(Structure):
    _fields_ = [
        *_each(c_char_p, "type about device_about"),
        *_each(c_size_t, "n_devices n_keys n_times"),
        ("times", c_void_p),
        ("shared", c_bool),
    ]


class js_mark(Structure):
    _fields_ = [("time", c_int64), *_each(c_char_p, "host kind text")]


class js_metric_definition(Structure):
    _fields_ = [*_each(c_char_p, "name unit about formula caveat label"), ("over_time", c_bool)]


class js_metric(Structure):
    _fields_ = [
        ("definition", POINTER(js_metric_definition)),
        ("value", c_double),
        ("reason", c_char_p),
        ("bound", c_uint),
        ("note", c_char_p),
        ("n_hosts", c_size_t),
        *_each(c_bool, "shared unrecorded"),
        *_each(c_double, "coverage min median max"),
    ]


class js_task_counts(Structure):
    _fields_ = [
        *_each(c_size_t, "n_tasks n_completed n_failed n_running n_pending n_cancelled"),
        *_each(c_size_t, "n_requeued n_unsampled n_pruned"),
        ("may_have_more", c_bool),
    ]


class js_task(Structure):
    _fields_ = [*_each(c_char_p, "job state measure"), ("value", c_double)]


class js_spread(Structure):
    _fields_ = [
        *_each(c_char_p, "measure unit"),
        ("n_tasks", c_size_t),
        *_each(c_double, "min low median high max"),
    ]


class js_quality(Structure):
    _fields_ = [
        *_each(c_size_t, "n_hosts_with_data n_cores n_samples n_gaps n_reboots n_clock_steps"),
        *_each(c_size_t, "n_late_hosts n_early_hosts n_shared_hosts"),
        ("corrections", _corrections),
        *_each(c_size_t, "n_nodes n_partial_hosts"),
        *_each(c_int64, "elapsed suspended"),
        ("coverage", c_double),
        *_each(c_size_t, "n_cut_hosts n_physical_cores"),
        ("memory_held", c_uint64),
        *_each(c_size_t, "n_steps n_ranks"),
    ]


class js_work(Structure):
    _fields_ = [
        *_each(c_double, "cpu_seconds cpu_wait_seconds io_wait_seconds processes threads cpus"),
        *_each(c_double, "memory_peak read_bytes write_bytes read_calls write_calls"),
    ]


class js_step(Structure):
    _fields_ = [
        *_each(c_char_p, "id name state exit_code program application"),
        *_each(c_int64, "start end"),
        *_each(c_size_t, "n_hosts n_ranks"),
        ("cpu_usage", c_double),
        ("work", POINTER(js_work)),
        *_each(c_double, "cpus oom_kills largest_task"),
        *_each(c_bool, "running sampled"),
    ]


class js_rank(Structure):
    _fields_ = [
        *_each(c_char_p, "step rank host program"),
        *_each(c_int64, "start end"),
        ("work", POINTER(js_work)),
    ]


class js_program(Structure):
    _fields_ = [
        *_each(c_char_p, "name application"),
        ("work", POINTER(js_work)),
        ("launcher", c_bool),
    ]


class js_type_quality(Structure):
    _fields_ = [
        ("type", c_char_p),
        *_each(c_size_t, "n_counters n_lower_bounds"),
        ("lowest_coverage", c_double),
        ("corrections", _corrections),
    ]


class js_evidence(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("value", c_double),
        ("unit", c_char_p),
        ("bound", c_uint),
        ("text", c_char_p),
    ]


class js_finding(Structure):
    _fields_ = [
        *_each(c_char_p, "rule message advice"),
        ("core_hours", c_double),
        ("n_evidence", c_size_t),
        ("follows", c_char_p),
        ("gpu_hours", c_double),
        *_each(c_char_p, "sbatch step rank host"),
        ("time", c_int64),
    ]
