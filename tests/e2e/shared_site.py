"""Two nodes that two users share, as the real daemon records them. All that is Zelda's has a name
of its own, so that a test can look for it in what another user is given."""

import os
import pwd

from model_jobs import COLUMNS, GIB, MIB, Cluster, Job, Part, Work
from model_node import ModelNode

# Root is always staff, so it runs the command as someone else.
VIEWER = pwd.getpwuid(os.geteuid() or 65534)
AS_VIEWER = {} if os.geteuid() else {"user": VIEWER.pw_uid, "group": VIEWER.pw_gid}
ME = VIEWER.pw_name
MINE, MY_LATER, HERS, UNOWNED, BOOKED = "41001", "41002", "98765433", "87654329", "76543297"
SECRETS = ["zelda", "zaccount", "zname", "zprogram", "zmark", "zlink", HERS, UNOWNED, BOOKED]
CLUSTER = Cluster(nodes=2, cores=4, interval=300)


def facts_of(job):
    if str(job) == UNOWNED:
        return []
    words = ("zelda", "zaccount", "zname") if str(job) == HERS else (ME, "lab", "work")
    return [*zip(("user", "account", "name"), words, strict=True), ("cluster", "alpha")]


class SharedNode(ModelNode):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.node.options["sources"] += ",net"

    def put(self, path, text):
        if path.startswith((f"proc/{HERS}", f"proc/{UNOWNED}")):
            text = text.replace("(work)", "(zprogram)")
        super().put(path, text)

    def put_node(self):
        super().put_node()
        rates = {"eth0": 1000, "zlink-zelda": 300, f"j{HERS}": 20}
        rows = [f"{name}: " + f"{rate * self.seconds} " * 16 for name, rate in rates.items()]
        self.put("proc/net/dev", "\n".join(["Inter-|", " face |", *rows]))

    def hook(self, verb, job, facts=()):
        super().hook(verb, job, facts_of(job.id) if facts else ())
        if verb == "begin":
            text = "my phase" if str(job.id) in (MINE, MY_LATER) else "zmark"
            self.set_clocks()
            self.node("mark", "--job", job.id, text, env=self.environment)


def job(name, start, ticks, load, *places):
    work = [Work(loads=(load,), anon=200 * MIB)] * ticks
    parts = [Part(1, GIB, work, node=node, first_core=core) for node, core in places]
    made = Job(parts, minutes=600, id=int(name), start=start)
    made.run(CLUSTER)
    return made


def record(programs, folder):
    """Makes archive/ and sacct.txt, in which one of the viewer's job names claims Zelda's jobs."""
    jobs = [
        job(MINE, 1, 8, 0.9, (0, 0), (1, 0)),
        job(HERS, 0, 12, 0.1, (0, 1), (1, 1)),
        job(UNOWNED, 3, 4, 0.5, (0, 2)),
        job(MY_LATER, 10, 6, 0.02, (0, 0)),
    ]
    for number in range(CLUSTER.nodes):
        node = SharedNode(programs, folder, CLUSTER, number)
        try:
            node.play(jobs, 16)
        finally:
            node.close()
    mine, hers, unowned, later = (next(one.sacct(CLUSTER)) for one in jobs)
    hers = hers.replace("ann|lab|work", "zelda|zaccount|zname")
    booked = hers.replace(HERS, BOOKED).replace("n0,n1", "n[8-9]")
    forged = [hers.replace("zelda", ME), booked.replace("zelda|zaccount", f"{ME}|lab")]
    rows = [COLUMNS, mine, later, hers, booked, *forged, unowned]
    (folder / "sacct.txt").write_text("\n".join(rows).replace("|ann|", f"|{ME}|") + "\n")
    with (folder / "sacct.txt").open("a") as file:
        file.write(f"{HERS}|a row of zelda's that makes no sense\n")
    (folder / "archive/n0/1700000500").write_text(f"zelda's damaged file, of job {HERS}\n")
