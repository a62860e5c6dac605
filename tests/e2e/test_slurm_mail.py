"""MailProg under a real Slurm, with a real `mail`, sendmail and SMTP server."""

import os
import sys

import mail_sink
import pytest
from sampled_node import eventually
from slurm_cluster import INSIDE, Cluster, own_cgroups
from test_sacct import SLURM_CONF, start_database

pytestmark = pytest.mark.system


@pytest.fixture
def mailing(prefix, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("a Slurm cluster needs root")
    if not own_cgroups():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the cluster needs cgroup v1")
    with Cluster(prefix, tmp_path, f"{SLURM_CONF}MailProg={INSIDE}/bin/mailprog\n") as cluster:
        sink = mail_sink.Sink(tmp_path / "sink")
        sendmail = f"{INSIDE}/sink/sendmail"
        (tmp_path / "etc/jobstats.conf").write_text(
            f"[archive]\npath = {INSIDE}/spool\naccounting = sacct\n"
            f"[mail]\nsendmail = {sendmail}\nfrom = hpc@example.org\n"
        )
        mail = f'exec s-nail -:/ -Smta={sendmail} -Ssendwait -r slurm@example.org "$@"'
        mail_sink.write_script(tmp_path / "bin/mail", mail)
        mail_sink.write_script(
            tmp_path / "bin/mailprog",
            f"export JOBSTATS_CONFIG={INSIDE}/etc/jobstats.conf JOBSTATS_MAIL={INSIDE}/bin/mail\n"
            "export JOBSTATS_LOGGER=true\n"
            f'exec {prefix}/libexec/jobstats/slurm-mail "$@"',
        )
        cluster.boot()
        cluster.spawn("sink", sys.executable, mail_sink.__file__, f"{INSIDE}/sink", sink.port)
        start_database(cluster)
        cluster.start_slurm()
        eventually((sink.folder / "ready").exists)
        yield cluster, sink


def test_slurms_mail_has_the_report(mailing):
    cluster, sink = mailing
    to = "--mail-user=ada@example.net"
    script = f"{cluster.prefix}/bin/jobstatsd mark 'é mark'; sleep 1; exit 3"
    job = cluster.submit(script, "-N2", "--mail-type=BEGIN,FAIL", to, "--job-name=-x 雪")
    array = cluster.submit("sleep 1", "--array=1-2", "--mail-type=END", to)
    eventually(lambda: sink.count() == 3, timeout=60)
    mails = sink.take()
    assert {mail["Envelope"] for mail in mails} == {"ada@example.net"}

    [began] = [mail for mail in mails if " Began" in mail["Subject"]]
    assert began["From"] == "slurm@example.org" and not began.text.strip()
    [failed] = [mail for mail in mails if " Failed" in mail["Subject"]]
    assert failed["Subject"].startswith(f"Slurm Job_id={job} Name=-x 雪 Failed, Run time")
    assert all(word in failed.text for word in ("FAILED", "2 nodes", "é mark")), failed.text
    [summary] = [mail for mail in mails if "Array Summary" in mail["Subject"]]
    assert f"array:{array}" in summary.text and "2 completed" in summary.text, summary.text
    assert "no report" not in summary.text
