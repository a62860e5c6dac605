"""`notify` and Slurm's MailProg, through a real sendmail program to a real SMTP server."""

import os
import random
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from faults import STRACE
from made_job import GIB, Host, clock, with_gpus
from mail_sink import Sink, start_server, write_script
from sampled_node import eventually
from tacc_writer import T0, Answers, write
from test_formats import FORMATS
from test_kept_sacct import Sacct

HOUR, DAY = 3600, 86400
IDLE, BUSY = [0.1] * 4, [1] * 4
ODD_NAME = '-oQ é雪 {user} =?x?= $(id) \x1b[31m"\nBcc: eve@example.org\n.\n' + "x" * 1500


class Site(Answers):
    """A job has 4 CPUs of a node of its own for two hours, and by default wastes 7 core-hours."""

    def __init__(self, jobstats, folder, sink):
        super().__init__(jobstats, folder / "site")
        (self.path / "archive").mkdir(parents=True)
        self.folder, self.sink, self.rows = folder, sink, []
        self.now = int(time.time())
        self.config, self.state = folder / "jobstats.conf", folder / "state/sent"
        self.config.write_text(
            f"[archive]\npath = {self.path}\n[serve]\nslurm_coordinators = no\n"
            "trust_accounting = yes\n"
            f"[mail]\nsendmail = {sink.sendmail}\nstate = {self.state.parent}\n"
            "from = hpc@example.org\ndomain = example.org\nmin_core_hours = 5\n"
        )

    def set(self, *lines):
        self.config.write_text(self.config.read_text() + "".join(f"{line}\n" for line in lines))

    def run(self, *args, **options):
        return super().run(args[0], "--config", self.config, *args[1:], **options)

    def add(self, job, user="ada", host=None, ago=3 * HOUR, seconds=2 * HOUR, **cells):
        """With `ago` of None it is running."""
        host, node = host or Host(IDLE), f"n{len(self.rows)}"
        end = self.now - (ago or 0)
        row = {"JobID": job, "JobIDRaw": job, "User": user, "Account": "bio", "Cluster": "east"}
        row |= {"Partition": "main", "JobName": "melt", "Submit": end - seconds}
        row |= {"State": "RUNNING" if ago is None else "COMPLETED", "Start": end - seconds}
        row |= {"End": "Unknown" if ago is None else end, "Elapsed": clock(seconds), "NNodes": 1}
        row |= {"Timelimit": clock(seconds + 600), "NCPUS": 4, "ReqMem": "10G", "NodeList": node}
        row |= {"AllocTRES": "cpu=4", **cells}
        self.rows.append(row)
        lines = [self.rows[0].keys(), *(one.values() for one in self.rows)]
        quoted = [['"' + str(cell).replace('"', '""') + '"' for cell in line] for line in lines]
        (self.path / "accounting").write_text("".join(",".join(line) + "\n" for line in quoted))
        host.until = end if ago is None else None
        records = host.records(range(end - seconds - T0, end - T0 + 1, 600), str(row["JobIDRaw"]))
        write(self.path / "archive", node, host.schemas.values(), records)

    def add_idle_gpu(self, job, user="ada", **options):
        self.add(job, user, with_gpus(0), ago=None, AllocTRES="cpu=4,gres/gpu=1", **options)

    def send(self, *args, **options):
        assert self.run("notify", "--send", *args, **options) == ""

    def start(self):
        command = [self.jobstats.path, "notify", "--send", "--config", self.config]
        return subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def let_pass(self, seconds):
        """For the state, not for the jobs."""
        text = self.state.read_text()
        self.state.write_text(re.sub(r"(?m)(?<=^. )\d+", lambda m: f"{int(m[0]) - seconds}", text))

    def set_template(self, name, data):
        (self.folder / "mail").mkdir(exist_ok=True)
        (self.folder / f"mail/{name}.txt").write_bytes(data)

    def use_sacct(self, monkeypatch):
        monkeypatch.setenv("PATH", f"{self.folder}/bin:{os.environ['PATH']}")
        (self.path / "accounting").unlink()
        Sacct(self.folder / "bin").knows(*self.rows)
        self.set("[archive]", "accounting = sacct", "[mail]")


@pytest.fixture
def sink(tmp_path):
    made = Sink(tmp_path / "sink")
    server = start_server(made.folder, made.port)
    yield made
    server.stop()


@pytest.fixture
def site(jobstats, tmp_path, sink):
    return Site(jobstats, tmp_path, sink)


def jobs_in(text):
    return re.findall(r"^Job ([\w:]+)", text, re.M)


# ---- Digests ----


def test_a_digest_has_the_users_largest_waste_once(site, sink):
    site.add(1, host=Host([0.4] * 4), JobName="mild")
    site.add(2, seconds=4 * HOUR, host=Host(IDLE, GIB), JobName="long")
    site.add(3)
    site.add(4, host=Host(BUSY))
    site.add(5, ago=8 * DAY)
    site.add(6, "bob", JobName="secret")
    site.add(7, "small", seconds=HOUR)
    site.set("digest_jobs = 2")
    printed = site.run("notify")
    assert re.findall("^To: (.*)", printed, re.M) == ["ada", "bob"]
    assert not sink.take() and not site.state.parent.exists()

    site.send()
    ada, bob = sink.take()
    assert (ada["Envelope"], ada["To"]) == ("ada@example.org", "ada@example.org")
    assert ada["From"] == "hpc@example.org" and ada.text in printed
    assert ada["Subject"] == "Your jobs could have saved 26 core-hours"
    assert (jobs_in(ada.text), jobs_in(bob.text)) == (["2", "3"], ["6"])
    assert "#SBATCH --mem=" in ada.text and "the other 1 job." in ada.text
    assert "\n\nJob 3 " in ada.text and "\n\n\n" not in ada.text
    assert "secret" not in ada.text and "secret" in bob.text
    site.send()
    assert not sink.take() and site.run("notify") == ""


def test_a_digest_gives_the_advice_for_one_script_once(site):
    for job, hours in (1, 2), (2, 3), (3, 2):
        site.add(job, seconds=hours * HOUR)
    site.add(4, seconds=5 * HOUR, JobName="once")
    site.add(5, host=Host([0] * 4))  # of the same name, with another finding
    printed = site.run("notify")
    assert jobs_in(printed) == ["2", "4", "5"] and "also lists" not in printed
    assert re.findall("worst of (.*) at stake", printed) == ["3 such jobs, with 25 core-hours"]


def test_after_the_cool_down_only_newer_jobs_count(site, sink):
    site.add(1, ago=4 * DAY)
    site.set("cool_down = 3d")
    site.send()
    site.add(2, ago=DAY)
    site.let_pass(2 * DAY)
    site.send()
    assert [jobs_in(mail.text) for mail in sink.take()] == [["1"]]
    site.let_pass(DAY)
    site.send()
    assert [jobs_in(mail.text) for mail in sink.take()] == [["2"]]


def test_exemptions_hold_for_digests_and_warnings(site, sink):
    for first, add in (1, site.add), (11, site.add_idle_gpu):
        add(first, "ada")
        add(first + 1, "bob")
        add(first + 2, "cy", Account="staff")
        add(first + 3, "di", Partition="debug")
    site.set("exempt_users = zoe, bob", "exempt_accounts = staff", "exempt_partitions = debug")
    site.send()
    assert sink.readers() == ["ada", "ada"]


def test_owners_need_the_same_proof_as_for_the_service(site, sink):
    site.add(1)
    site.set("[serve]", "trust_accounting = no")
    site.send()
    assert not sink.take() and "proven to be ada's; see trust_accounting" in site.stderr


def test_a_rehearsal_mails_only_staff_and_records_nothing(site, sink):
    site.add(1)
    site.send("--rehearse", "staff@example.net")
    [mail] = sink.take()
    assert mail["Envelope"] == mail["To"] == "staff@example.net"
    assert mail["Subject"].startswith("[rehearsal for ada] ")
    site.send()
    assert sink.readers() == ["ada"]


@pytest.mark.parametrize("sacct_fails", [False, True])
def test_an_arrays_advice_suits_its_tasks_from_before_the_period(
    site, sink, monkeypatch, sacct_fails
):
    site.add("9_1", host=Host(IDLE, 20 * GIB), ago=60 * DAY, JobIDRaw=101, ReqMem="40G")
    for task in 2, 3:
        cells = {"JobIDRaw": 100 + task, "ReqMem": "40G", "Submit": site.rows[0]["Submit"]}
        site.add(f"9_{task}", host=Host(IDLE, GIB), **cells)
    site.use_sacct(monkeypatch)
    if sacct_fails:
        sacct = site.folder / "bin/sacct"
        sacct.write_text(sacct.read_text() + 'sys.exit("--jobs" in given)\n')
    site.send(status=int(sacct_fails))
    if sacct_fails:
        assert not sink.take() and "no mail could be made for ada: sacct" in site.stderr
    else:
        [mail] = sink.take()
        assert jobs_in(mail.text) == ["array:9"] and "with 3 tasks" in mail.text
        assert "#SBATCH --mem=24G" in mail.text


# ---- Warnings and summaries ----


def test_a_running_job_brings_one_warning(site, sink):
    stop = site.now - T0 - 2 * HOUR
    site.add_idle_gpu(1)
    site.add(2, host=Host([lambda t: t < stop] * 4), ago=None, seconds=4 * HOUR)
    site.add(3, "busy", with_gpus(90), ago=None, AllocTRES="cpu=4,gres/gpu=1")
    site.add_idle_gpu(4, "young", seconds=1800)
    site.add(5, "paused", Host([lambda t: t < stop + 5400] * 4), ago=None, seconds=4 * HOUR)
    site.send()
    [mail] = sink.take()
    assert mail["Envelope"] == "ada@example.org" and sorted(jobs_in(mail.text)) == ["1", "2"]
    assert "GPU did no work" in mail.text and "The work stopped" in mail.text

    site.add_idle_gpu("9_1", JobIDRaw=101)
    site.send()
    assert not sink.take()
    site.set("warning_cool_down = 0")
    site.send()
    site.add_idle_gpu("9_2", JobIDRaw=102)
    site.send()
    assert [jobs_in(mail.text) for mail in sink.take()] == [["9_1"]]


def test_coordinators_are_those_of_the_service(site, sink, monkeypatch):
    site.add(1, "ada")
    site.add(2, "bob", Account="geo")
    site.add(3, "cy", Account="geo", Cluster="west")
    script = 'case "$*" in *cluster*) echo east;; *) echo "gus|geo"; echo "ada|";; esac'
    write_script(site.folder / "sacctmgr", script)
    monkeypatch.setenv("PATH", f"{site.folder}:{os.environ['PATH']}")
    site.set("digests = no", "[serve]", "slurm_coordinators = yes", "coordinator = ann bio")
    site.set("coordinator = nil empty")
    site.send()
    rows = {
        mail["Envelope"]: re.findall(r"^  (\w+) +(\d+) +(\d+) +(\d+)", mail.text, re.M)
        for mail in sink.take()
    }
    assert rows == {
        "ann@example.org": [("ada", "1", "8", "7")],
        "gus@example.org": [("bob", "1", "8", "7")],
    }


# ---- Nobody is told twice ----


def test_a_refused_mail_is_tried_again(site, sink):
    site.add(1, "ada")
    site.add(2, "bob")
    sink.refuse("ada@example.org")
    site.send(status=1)
    assert "no mail went to ada" in site.stderr and sink.readers() == ["bob"]
    sink.refuse()
    sink.sendmail.rename(site.folder / "away")
    site.send(status=1)
    (site.folder / "away").rename(sink.sendmail)
    site.send()
    assert sink.readers() == ["ada"]


def test_a_kill_at_each_write_tells_nobody_twice(site, sink):
    site.add(1, "ada")
    site.add_idle_gpu(2, "bob")
    site.run("notify")
    n_kills = 0
    for call in "write", "fdatasync", "fsync", "renameat,renameat2", "wait4":
        for nth in range(1, 99):
            shutil.rmtree(site.state.parent, ignore_errors=True)
            command = [*STRACE, "-o/dev/null", f"-einject={call}:signal=KILL:when={nth}"]
            command += [site.jobstats.path, "notify", "--send", "--config", site.config]
            # A sendmail that was started goes on, and holds this pipe until it ends.
            reading, writing = os.pipe()
            status = subprocess.call(command, pass_fds=[writing])
            os.close(writing)
            os.read(reading, 1)
            os.close(reading)
            site.send()
            readers = sink.readers()
            assert readers == ["ada", "bob"] or (len(readers) == 1 and "may not" in site.stderr)
            if status == 0:
                break
            n_kills += 1
    assert n_kills >= 12


def test_two_at_once_tell_nobody_twice(site, sink):
    users = [f"user{number}" for number in range(8)]
    for number, user in enumerate(users):
        site.add(number + 1, user)
    assert [process.wait() for process in [site.start() for _ in range(4)]] == [0] * 4
    assert sink.readers() == users


def test_the_released_state_is_read(site, sink):
    for number, user in enumerate(["sent", "refused", "doubtful", "torn"], 1):
        site.add(number, user)
    site.state.parent.mkdir()
    shutil.copy(FORMATS / "notify-state-1", site.state)
    site.let_pass(T0 - site.now + DAY)
    site.send()
    assert sink.readers() == ["refused", "torn"] and "may not have gone" in site.stderr


@pytest.mark.parametrize(
    "text, message",
    [
        ("jobstats-notify 2\n", "sent: a newer jobstats wrote it"),
        ("", "sent: it is not the state of notify"),
        ("jobstats-notify 1\n+ 1 a\n+ x b\n", "sent, line 3: it is damaged"),
    ],
)
def test_no_mail_goes_on_a_state_that_cannot_be_read(site, sink, text, message):
    site.add(1)
    site.state.parent.mkdir()
    site.state.write_text(text)
    site.send(status=1)
    assert message in site.stderr and not sink.take() and site.state.read_text() == text


# ---- Text stays text ----


def test_names_stay_text(site, sink):
    site.add(1, "o'neil", JobName=ODD_NAME)
    for number, user in enumerate(["-bp", "a,eve", "|id", "a\nBcc: eve", "雪"], 2):
        site.add(number, user)
    site.send()
    [mail] = sink.take()
    assert mail["Envelope"] == "o'neil@example.org" and "Bcc" not in mail
    assert "Name: -oQ é雪 {user} =?x?= $(id) \\x1b[31m" in mail.text
    assert mail.text.endswith("on a login node.\n")
    assert site.stderr.count("cannot be a mail address") == 5


def test_a_template_arrives_as_it_was_written(site, sink):
    site.add(1)
    subject = "Für {user}: " + "雪é =?_" * 20
    body = ".\n..\nFrom x \n{{count} = {count}\t\n" + "." * 3000 + "\n"
    body += "".join(random.Random(1).choices(".= é雪\nx", k=3000)) + "\n"
    site.set_template(
        "digest", f"\ufeffSubject: {subject}\n\n{body}".replace("\n", "\r\n").encode()
    )
    site.send()
    [mail] = sink.take()
    assert mail["Subject"] == subject.replace("{user}", "ada")
    assert mail.text == body.replace("{{count} = {count}", "{count} = 1")


@pytest.mark.parametrize(
    "template, setting, message",
    [
        (b"Subject: a\n\n{usr}\n", "", "warning.txt, line 3: '{usr}' is not one of {user}"),
        (b"Subject: \xe9\n\nb\n", "", "warning.txt, line 1: save it as plain text in UTF-8"),
        (b"Hello\n", "", "warning.txt: its first line must start with 'Subject:'"),
        (b"Subject: a\nCc: b\n\nc\n", "", "it needs a subject, an empty line, and a body"),
        (None, "cool_down = 7", "'7' is not a time with its unit"),
        (None, "cooldown = 7d", "no such key; nearest: cool_down"),
        (None, "min_core_hours = 1,000", "'1,000' is not a number"),
        (None, "from = HPC <hpc@example.org>", "is not a plain address"),
        (None, "warn_rules = idle_gpus", "idle_gpu"),
    ],
)
def test_a_mistake_stops_all_mail(site, sink, template, setting, message):
    site.add(1)
    site.set(setting)
    if template:
        site.set_template("warning", template)
    site.send(status=1)
    assert message in site.stderr and not sink.take()


# ---- Slurm's MailProg. test_slurm_mail.py has it under Slurm itself. ----


@pytest.fixture
def mailprog(site, prefix):
    """Calls it as slurmctld does. What goes to `mail` is added to the file `plain`."""
    plain = write_script(site.folder / "plain-mail", f'printf "%s\\0" "$@" >>{site.folder}/plain')
    logger = write_script(site.folder / "logger", f'echo "$@" >>{site.folder}/log')

    def call(subject, address="ada", kind="Ended", **variables):
        variables = {"JOB_USER": "ada", "CLUSTER_NAME": "east", "JOB_MAIL_TYPE": kind, **variables}
        environment = {f"SLURM_{name}": value for name, value in variables.items()}
        environment |= {"JOBSTATS_CONFIG": site.config, "JOBSTATS_MAIL": plain}
        environment["JOBSTATS_LOGGER"] = logger
        command = [prefix / "libexec/jobstats/slurm-mail", "-s", subject, address]
        command = ["sh", "-c", '"$@" && kill -s KILL 0', "sh", *command]  # its own group, at once
        done = subprocess.run(
            command, env=environment, capture_output=True, timeout=30, start_new_session=True
        )
        assert done.returncode == -9, done.stderr

    return call


def plain_mail(site):
    path = site.folder / "plain"
    eventually(lambda: path.exists() and path.read_text().count("\0") == 3)
    return path.read_text().split("\0")[:-1]


def next_mail(sink):
    eventually(sink.count, timeout=60)
    [mail] = sink.take()
    return mail


def test_it_returns_at_once_and_the_mail_waits_for_this_runs_samples(site, sink, mailprog):
    site.add(7, ago=5 * HOUR, JobName="earlier")
    site.set("wait = 50s", "max_waiting = 1")
    subject = f"Slurm Job_id=7 Name={ODD_NAME[:200]} Ended"
    mailprog(subject, "ada,friend@example.net", JOB_RUN_TIME="02:00:00")
    eventually(lambda: "jobstats-mail-0" in Path("/proc/net/unix").read_text())
    mailprog("Slurm Job_id=8 Name=crowded Ended")
    assert "There was no report" in next_mail(sink).text

    site.add(7, ago=1, JobName="later")
    mail = next_mail(sink)
    assert mail["Envelope"] == "ada@example.org,friend@example.net" and "Bcc" not in mail
    assert mail["Subject"] == subject.replace("\n", "\\x0a").replace("\x1b", "\\x1b")
    assert site.run("show", "7") in mail.text and "later" in mail.text


def test_an_arrays_mail_waits_for_every_task(site, sink, mailprog):
    for task in 1, 2:
        site.add(f"9_{task}", JobIDRaw=100 + task, ago=1)
    late = site.path / "archive/n1"
    late.rename(site.folder / "late")
    site.set("wait = 50s")
    mailprog("Slurm Array Task Job_id=9_1 (101) Name=melt Ended")
    assert site.run("show", "9_1") in next_mail(sink).text
    site.run("show", "array:9", "--wait=0.5", "--format=json")
    assert "the wait for its last samples ran out" in site.stderr
    mailprog("Slurm Array Summary Job_id=9_* (9) Name=melt Failed", kind="Failed")
    (site.folder / "late").rename(late)
    assert site.run("show", "array:9") in next_mail(sink).text


def test_there_is_no_advice_on_a_part_of_an_array(site, sink, mailprog):
    site.add("9_1", JobIDRaw=101, ago=1)
    site.set("wait = 0")
    mailprog("Slurm Array Summary Job_id=9_* (9) Name=melt Ended", ARRAY_TASK_COUNT="2")
    assert next_mail(sink).text.startswith("There was no report")


def test_the_mail_holds_only_what_the_owner_may_see(site, sink, mailprog):
    site.add(7, "bob", ago=1, JobName="secret")
    site.set("wait = 0")
    mailprog("Slurm Job_id=7 Name=mine Ended", "bob")
    assert next_mail(sink).text.startswith("There was no report")


@pytest.mark.parametrize("kind", ["Began", "Reached 80% of time limit", "Requeued"])
def test_other_mail_passes_through(site, mailprog, kind):
    mailprog(f"Slurm Job_id=7 Name={ODD_NAME} {kind}", "a@example.net,b", kind)
    assert plain_mail(site) == ["-s", f"Slurm Job_id=7 Name={ODD_NAME} {kind}", "a@example.net,b"]


@pytest.mark.parametrize("address", ["-E x", "|id", "a,/tmp/x"])
def test_what_is_no_address_is_replaced_by_the_owner(site, mailprog, address):
    mailprog("Slurm Job_id=7 Name=x Began", address, "Began")
    assert plain_mail(site)[2] == "ada"


@pytest.mark.parametrize("fault", ["config", "sendmail", "killed", "stopped", "subject"])
def test_the_plain_mail_goes_if_jobstats_fails(site, mailprog, fault):
    site.add(7, ago=1)
    # The second is as systemd stops a service. The waiting mail has a session of its own.
    kills = {
        "killed": "kill -KILL $(ps -o ppid= -p $PPID)",
        "stopped": "kill -TERM $(ps -o pid= -s $(ps -o sid= -p $$))",
    }
    if fault in kills:
        site.set(f"sendmail = {write_script(site.folder / 'killer', kills[fault])}")
    site.set({"config": "what", "sendmail": "sendmail = /bin/false"}.get(fault, ""))
    subject = "Another Slurm's words" if fault == "subject" else "Slurm Job_id=7 Name=x Ended"
    mailprog(subject)
    assert plain_mail(site) == ["-s", subject, "ada"]
    if fault == "sendmail":
        log = site.folder / "log"
        eventually(lambda: log.exists() and "/bin/false failed with status 1" in log.read_text())
