/* Rates, noise and the share of constant series follow a day of Stampede's c414-901. */
#include "bench/cluster/hardware.h"

#include "base/text.h"

#define EVENT(key, fact)                                 \
    {                                                    \
        key, REC_COUNTER, 48, 1, "",                     \
        {                                                \
            (const struct rec_fact[]){{"adds", fact}}, 1 \
        }                                                \
    }
#define COUNTER(key, bits)                                                          \
    {                                                                               \
        .name = (key), .kind = REC_COUNTER, .width = (bits), .scale = 1, .unit = "" \
    }
#define CONTROL(key)                                                            \
    {                                                                           \
        .name = (key), .kind = REC_CONTROL, .width = 64, .scale = 1, .unit = "" \
    }

static const struct rec_key core_keys[] = {
    COUNTER("CYCLES", 48),
    COUNTER("INSTRUCTIONS", 48),
    COUNTER("REFERENCE_CYCLES", 48),
    EVENT("FP_SCALAR", "FLOPS"),
    EVENT("FP_256", "FLOPS*4 VECTOR_FLOPS*4"),
    EVENT("L1D_FILLS", "CACHE_FILLS*64"),
    COUNTER("LOADS", 48),
    COUNTER("LOADS_L1", 48),
    COUNTER("LOADS_L2", 48),
    COUNTER("LOADS_LLC", 48),
    COUNTER("STALLS", 48),
};

static const struct rec_key tacc_core_keys[] = {
    CONTROL("CTL0"),           CONTROL("CTL1"),           CONTROL("CTL2"),     CONTROL("CTL3"),
    COUNTER("CTR0", 48),       COUNTER("CTR1", 48),       COUNTER("CTR2", 48), COUNTER("CTR3", 48),
    COUNTER("FIXED_CTR0", 48), COUNTER("FIXED_CTR1", 48),
};

static const struct rec_key uncore_keys[] = {
    CONTROL("select0"),   CONTROL("select1"),     CONTROL("select2"),       CONTROL("select3"),
    COUNTER("ticks", 44), COUNTER("lookups", 44), COUNTER("occupancy", 44), COUNTER("stalls", 44),
};

static const struct rec_type own_types[] = {
    {.name = "hw_core", .keys = core_keys, .n_keys = COUNT_OF(core_keys)},
    {.name = "intel_snb", .keys = tacc_core_keys, .n_keys = COUNT_OF(tacc_core_keys)},
    {.name = "uncore", .keys = uncore_keys, .n_keys = COUNT_OF(uncore_keys)},
};

static const struct fitting fittings[] = {
    {"hw_core", "16"},
    {"block", "sda"},
    {"cpu", "16"},
    {"ib", "mlx4_0/1 scif0/1"},
    {"imc", "8"},
    {"llite", "/home /work /scratch"},
    {"lnet", "-"},
    {"mdc", "/home /work /scratch"},
    {"mem", "2"},
    {"net", "eth0 eth0.1015 eth1 ib0 lo mic0"},
    {"nfs", "/admin /opt /share /tools"},
    {"numa", "2"},
    {"osc", "/home /work /scratch"},
    {"ps", "-"},
    {"sysv_shm", "-"},
    {"tmpfs", "/dev/shm"},
    {"uncore", "44"},
    {"vfs", "-"},
    {"vm", "-"},
};

/* The first that fits counts. */
static const struct habit habits[] = {
    {"cpu", "*", "user", BUSY, 96, 0.005, TRUE_CPU_TICKS, 1},
    {"cpu", "*", "system", BUSY, 2, 0.2, TRUE_CPU_TICKS, 1},
    {"cpu", "*", "idle iowait softirq", RARE, 0.5, 1, 0, 0},
    {"hw_core intel_snb", "*", "CYCLES FIXED_CTR1", BUSY, 3e9, 0.002, TRUE_CYCLES, 1},
    {"hw_core intel_snb", "*", "INSTRUCTIONS FIXED_CTR0", BUSY, 4e9, 0.01, TRUE_INSTRUCTIONS, 1},
    {"hw_core intel_snb", "*", "FP_SCALAR CTR0", BUSY, 2e8, 0.005, TRUE_FLOPS, 1},
    {"hw_core intel_snb", "*", "FP_256 CTR1", BUSY, 7e8, 0.005, TRUE_FLOPS, 4},
    {"hw_core", "*", "LOADS_L2 LOADS_LLC", BUSY, 3e6, 0.02, 0, 0},
    {"hw_core", "*", "STALLS", RARE, 1e3, 1, 0, 0},
    {"hw_core", "*", "enabled_* running_*", CLOCK, 1e9, 1e-7, 0, 0},
    {"intel_snb", "*", "CTL0", STILL, 0x639010, 0, 0, 0},
    {"intel_snb", "*", "CTL1", STILL, 0x630211, 0, 0, 0},
    {"intel_snb", "*", "CTL2", STILL, 0x6381d0, 0, 0, 0},
    {"intel_snb", "*", "CTL3", STILL, 0x630151, 0, 0, 0},
    {"hw_core intel_snb", "*", "*", BUSY, 3e8, 0.01, 0, 0},
    {"imc", "*", "read_bytes write_bytes", BUSY, 1e8, 0.01, TRUE_MEMORY_BYTES, 1},
    {"imc", "*", "enabled running", CLOCK, 1e9, 1e-7, 0, 0},
    {"uncore", "*", "select*", STILL, 0x1400111, 0, 0, 0},
    {"uncore", "*", "ticks", CLOCK, 2.7e9, 1e-5, 0, 0},
    {"uncore", "*", "lookups occupancy", BUSY, 1e6, 0.05, 0, 0},
    {"mem", "*", "MemTotal", STILL, 16 << 20, 0, 0, 0},
    {"mem", "*", "MemUsed", LEVEL, 12e6, 1e-4, TRUE_MEMORY_PEAK, 1024},
    {"mem", "*", "FilePages Slab", LEVEL, 5e5, 1e-3, TRUE_MEMORY_PEAK, -1024},
    {"mem", "*", "MemFree *ctive Dirty Mapped AnonPages PageTables", LEVEL, 1e6, 3e-4, 0, 0},
    {"net", "eth0", "?x_bytes", BUSY, 900, 0.1, TRUE_ETHERNET_BYTES, 1},
    {"net", "eth0* ib0 lo", "?x_bytes ?x_packets multicast", BUSY, 5, 0.2, 0, 0},
    {"ib", "mlx*", "port_*_data port_*_packets", BUSY, 2e6, 0.02, 0, 0},
    {"block lnet", "*", "wr_* *_bytes *_msgs", BUSY, 10, 0.2, 0, 0},
    {"ps vfs", "*", "*_use load_* nr_*", LEVEL, 1600, 0.005, 0, 0},
    {"ps numa", "*", "ctxt processes numa_hit local_node", BUSY, 100, 0.1, 0, 0},
    {"llite", "*", "*_bytes [cgmos]* ioctl", RARE, 5, 1, 0, 0},
    {"nfs", "/admin", "*", RARE, 1, 1, 0, 0},
    {"mdc osc vm", "*", "[mpr]*", RARE, 2, 1, 0, 0},
    {"*", "*", "*", STILL, 0, 0, 0, 0},
};

const struct fitting *hardware_fitting(size_t index, bool like_tacc)
{
    static const struct fitting tacc_cores = {"intel_snb", "16"};
    if (like_tacc && !index)
        return &tacc_cores;
    return index < COUNT_OF(fittings) ? &fittings[index] : NULL;
}

const struct rec_type *hardware_schema(const char *type, const struct catalog *types,
                                       struct arena *memory)
{
    for (size_t i = 0; i < COUNT_OF(own_types); i++)
        if (text_equal(own_types[i].name, type))
            return &own_types[i];
    return catalog_schema(catalog_type(types, type), memory);
}

const struct habit *hardware_habit(const char *type, const char *device, const char *key)
{
    const struct habit *habit = habits;
    while (!catalog_matches(habit->type, type) || !catalog_matches(habit->devices, device) ||
           !catalog_matches(habit->keys, key))
        habit++;
    return habit;
}
