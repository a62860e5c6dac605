"""To a handle that is narrowed to a viewer, other runs do not exist."""

import ctypes
import errno
import importlib
from ctypes import POINTER, byref, c_char_p, c_size_t, c_void_p

import pytest
from booked_jobs import row, sampled
from tacc_writer import T0

DAY = 86400


class Row(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("n_runs", c_size_t)]


class Viewer:
    """Calls the library itself, as a service would."""

    def __init__(self, library, handle):
        self.library, self.handle = library, handle
        self.error = importlib.import_module("jobstats._structs").js_error()

    def call(self, name, *arguments):
        """Returns the result, and the object that was made."""
        made = c_void_p()
        function = getattr(self.library, name)
        return function(self.handle, *arguments, byref(made), byref(self.error)), made

    def narrow(self, user, *accounts):
        result, made = self.call("js_archive_narrow", user.encode(), words(*accounts))
        assert result == 0
        return Viewer(self.library, made)

    def describe(self, run):
        info = self.library.js_run_get_info(run).contents
        return f"{info.job.decode()}@{info.number}/{info.n_runs}"

    def find(self, job):
        result, run = self.call("js_archive_find", job.encode())
        return self.error.message.decode() if result else self.describe(run)

    def list(self, *filters):
        result, runs = self.call("js_archive_list", words(*filters))
        found, run = [], c_void_p()
        while not result and self.library.js_list_next(runs, byref(run), None) > 0:
            found.append(self.describe(run))
        return found, bool(self.library.js_list_problem(runs, c_size_t(0)))

    def usage(self):
        usage = self.call("js_archive_usage", None, b"user")[1]
        rows = (self.library.js_usage_row(usage, c_size_t(number)) for number in range(9))
        return {one.contents.name.decode(): one.contents.n_runs for one in rows if one}


def words(*texts):
    return (c_char_p * (len(texts) + 1))(*(text.encode() for text in texts))


@pytest.fixture
def whole(binding, prefix, answers, tmp_path):
    runs = [
        ("100", "ann", "bio", "alpha"),
        ("101", "bob", "bio", "alpha"),
        ("102", "cy", "geo", "alpha"),
        ("103", "cy", "bio", "beta"),
        ("104", "bob", "geo", "alpha"),
        ("104", "ann", "bio", "alpha"),
    ]
    text = "Cluster|JobID|JobIDRaw|User|Account|Partition|JobName|State|Start|End|NNodes|NodeList\n"
    for day, (job, user, account, cluster) in enumerate(runs):
        sampled(answers.path, "n1", job, day * DAY, day * DAY + 600)
        text += cluster + "|" + row(job, day * DAY, day * DAY + 600, user=user, account=account)
    (tmp_path / "sacct.txt").write_text(text + "alpha|105|a row of dee's that makes no sense\n")
    (answers.path / "n1" / str(T0 - 9 * DAY)).write_text("another user's damaged file")

    library = ctypes.CDLL(str(prefix / "lib/libjobstats.so.1"))
    structs = importlib.import_module("jobstats._structs")
    library.js_run_get_info.restype = POINTER(structs.js_run_info)
    library.js_usage_row.restype = POINTER(Row)
    library.js_list_problem.restype = c_void_p
    opener = Viewer(library, bytes(answers.path))
    result, handle = opener.call("js_archive_open", words("accounting", f"{tmp_path}/sacct.txt"))
    assert result == 0
    return Viewer(library, handle)


def test_a_viewer_sees_only_their_own_runs(whole):
    ann = whole.narrow("ann")
    assert (len(whole.list()[0]), whole.list()[1], whole.find("104")) == (6, True, "104@2/2")
    assert ann.list() == (["100@1/1", "104@1/1"], False)
    assert ann.list("user", "bob") == ann.list("where", "user != 'ann'") == ([], False)
    assert ann.list("limit", "1", "sort", "-job")[0] == ["104@1/1"]
    assert ann.usage() == {"ann": 2}
    assert ann.find("104@1") == "104@1/1" and "no run 2" in ann.find("104@2")


def test_another_users_job_is_like_one_that_does_not_exist(whole):
    ann = whole.narrow("ann")
    assert "102" in whole.find("109")
    for job in "101", "109":
        message, nearest = ann.find(job).split("nearest: ")
        assert message.startswith(f"no job '{job}'")
        assert sorted(nearest.rstrip(")").split(", ")) == ["100", "104"]


def test_a_viewer_is_not_told_of_other_hosts_files(whole, answers):
    (answers.path / "n2").mkdir()
    (answers.path / f"n2/{T0}.jsl").write_text("rubbish")
    structs = importlib.import_module("jobstats._structs")
    problem = whole.library.js_run_problem
    problem.restype = POINTER(structs.js_problem)
    for viewer, is_told in (whole, True), (whole.narrow("ann"), False):
        run = viewer.call("js_archive_find", b"100")[1]
        problems = [problem(run, c_size_t(number)) for number in range(9)]
        assert any(b"/n2/" in one.contents.file for one in problems if one) == is_told


def test_a_viewer_is_refused_any_host_alike(whole):
    ann = whole.narrow("ann")
    assert ann.call("js_archive_find", b"host:n1")[0] == -errno.EPERM
    assert ann.find("host:n1") == ann.find("host:n2") != whole.find("host:n2")


def test_a_viewer_sees_the_accounts_that_they_were_given(whole):
    assert whole.narrow("dee", "", "bio").usage() == {"ann": 2, "bob": 1, "cy": 1}
    assert whole.narrow("dee", "beta", "bio").list()[0] == ["103@1/1"]
    assert whole.narrow("dee", "beta", "bio").find("100").startswith("no job")
    assert whole.narrow("dee' OR ''='").list()[0] == []


def test_what_is_about_the_whole_archive_is_refused(whole, tmp_path):
    ann = whole.narrow("ann")
    calls = [
        ("js_archive_check",),
        ("js_archive_index", False),
        ("js_archive_summarize", None),
        ("js_archive_prune", words("older_than", "1d")),
        ("js_archive_narrow", b"bob", None),
    ]
    assert [ann.call(*call)[0] for call in calls] == [-errno.EPERM] * len(calls)
    packed = bytes(tmp_path / "packed")
    assert ann.library.js_archive_pack(ann.handle, packed, None, None, None, None) == -errno.EPERM


def test_an_array_is_only_for_those_who_see_its_tasks(whole, tmp_path):
    with (tmp_path / "sacct.txt").open("a") as file:
        for day, user in (20, "ann"), (30, "bob"):
            file.write("alpha|" + row("7_1", day * DAY, day * DAY + 600, user=user))
    ann, cy = whole.narrow("ann"), whole.narrow("cy")
    assert (whole.find("array:7"), ann.find("array:7")) == ("array:7@2/2", "array:7@1/1")
    assert cy.find("array:7") == cy.find("array:8").replace("'8'", "'7'")
    assert "array:" not in cy.find("7") and cy.list("array", "7")[0] == []
    assert ann.list("array", "7", "arrays", "whole")[0] == ["array:7@1/1"]
