"""jobstats doctor."""

import json
import os
import signal

import pytest
from sampled_node import proc_stat


def findings(jobstats, node, status=0):
    done = jobstats("doctor", *node.arguments(), "--format=json", status=status)
    found = {}
    for check in map(json.loads, done.stdout.splitlines()):
        assert check["verdict"] == "ok" or check["remedy"]
        found[check["check"]] = found.get(check["check"], "") + "{verdict}: {finding}".format(
            **check
        )
    return found


def test_it_checks_everything_and_changes_nothing(jobstats, node):
    found = findings(jobstats, node)
    assert {"pmu", "permissions", "cgroups", "hooks", "clock", "spool", "config"} < set(found)
    assert found["daemon"].startswith("warning: not running")
    assert not node.spool.exists()
    assert "to mend: systemctl enable" in jobstats("doctor", *node.arguments()).stdout


def test_a_caller_may_ignore_its_children(jobstats, node):
    done = jobstats(
        *("doctor", *node.arguments()),
        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
    )
    assert "not running" in done.stdout


def test_faults_of_config_spool_and_daemon(jobstats, node):
    daemon = node.start()
    assert findings(jobstats, node)["daemon"].startswith(f"ok: running, pid {daemon.pid}")
    node.config.write_text("[daemon]\nmin_free = 900000T\n")
    assert "samples need over" in findings(jobstats, node, status=1)["spool"]

    node.config.write_text("[daemon]\ninterval = x\n")
    node.spool.chmod(0o777)
    daemon.send_signal(signal.SIGSTOP)
    found = findings(jobstats, node, status=1)
    assert found["config"].startswith(f"fault: {node.config}:2: interval")
    assert found["spool"].startswith("fault: anyone can write")
    assert found["daemon"] == "fault: it does not answer"


def test_slurms_hooks_and_cgroups(jobstats, node, monkeypatch):
    monkeypatch.delenv("SLURM_CONF", raising=False)
    node.put("proc/stat", proc_stat({0: 1}))
    node.put("sys/fs/cgroup/cgroup.controllers", "cpuset cpu io\n")
    node.put("etc/hooks/10-jobstats", "#!/bin/sh\njobstatsd begin 1\n").chmod(0o755)
    settings = "prolog = /etc/hooks/*\n#Epilog=/etc/hooks/*\n"
    node.put("etc/slurm/slurm.conf", settings)
    found = findings(jobstats, node)
    assert "no executable Epilog" in found["hooks"] and "no memory controller" in found["cgroups"]

    node.put("sys/fs/cgroup/cgroup.controllers", "cpuset cpu io memory\n")
    settings = settings.replace("#", "") + "TaskPlugin=task/affinity,task/cgroup\n"
    for flags in ("", "PrologFlags=Alloc\n"):
        node.put("etc/slurm/slurm.conf", settings + flags)
        assert "starts no step" in findings(jobstats, node)["hooks"]
    node.put("etc/slurm/slurm.conf", settings + "PrologFlags=Contain\n")
    found = findings(jobstats, node)
    assert found["hooks"].startswith("ok") and "warning" not in found["cgroups"]


@pytest.mark.parametrize("folder", ["memory/pbs_jobs.service/jobid", "pbs_jobs.service/jobs"])
def test_pbs_with_its_cgroup_hook_needs_no_scripts(jobstats, node, monkeypatch, folder):
    monkeypatch.delenv("SLURM_CONF", raising=False)
    node.put("proc/stat", proc_stat({0: 1}))
    node.put("var/spool/pbs/mom_priv/config", "")
    assert "lacks a prologue" in findings(jobstats, node)["hooks"]
    node.put(f"sys/fs/cgroup/{folder}/cgroup.procs", "")
    assert findings(jobstats, node)["hooks"].startswith("ok")
    for name in "prologue", "epilogue":
        node.put(f"var/spool/pbs/mom_priv/{name}", "jobstatsd\n").chmod(0o500)
    assert "runs no epilogue" in findings(jobstats, node)["hooks"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_debians_kernel_needs_one_more_capability(jobstats, node):
    node.put("proc/stat", proc_stat({0: 1}))
    node.put("proc/sys/kernel/perf_event_paranoid", "3\n")
    assert findings(jobstats, node)["permissions"].startswith("warning: perf_event_paranoid is 3")
    unit = "[Service]\nCapabilityBoundingSet=CAP_SYS_ADMIN\n"
    node.put("etc/systemd/system/jobstatsd.service.d/counters.conf", unit)
    assert findings(jobstats, node)["permissions"].startswith("ok")


def test_a_typing_error_in_a_sites_rule_is_named(jobstats, node):
    assert findings(jobstats, node)["schemas"].startswith("ok")
    rules = node.config.parent / "schemas/rules/site.ini"
    rules.parent.mkdir(parents=True)
    rules.write_text("[rule quiet]\nwhen = cpu_usgae < 0.1\n")
    assert findings(jobstats, node, status=1)["schemas"].startswith(f"fault: {rules}:2:")
