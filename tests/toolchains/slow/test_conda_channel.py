"""py-rattler against a small channel on loopback, which stands in for conda-forge as a mirror does."""

import io
import json
import os
import shutil
import socket
import ssl
import subprocess
import tarfile
from dataclasses import replace

import pytest

from ortbuild.errors import HostError, RefusedError, SourceError
from ortbuild.sources import bundle
from ortbuild.sources.fetcher import Fetcher
from ortbuild.support.events import Reporter
from ortbuild.toolchains.base import Installation
from ortbuild.toolchains.ccache import CompilerCache
from ortbuild.toolchains.conda import channel
from ortbuild.toolchains.conda.git import provide_git
from ortbuild.toolchains.conda.packages import PackageSet
from ortbuild.toolchains.conda.sets import cuda_set
from ortbuild.toolchains.conda.toolchain import CondaForge
from tests.plan.helpers import plan_for
from tests.sources.makers import sha256
from tests.sources.server import Handler, serving
from tests.support.engine_images import add_files

TOOL = PackageSet("tool", ("tool",), "2.28")


class Notes(Reporter):
    def __init__(self):
        self.notes = []

    def note(self, message):
        self.notes.append(message)


class WithoutCompressedIndexes(Handler):
    def do_HEAD(self):
        self._head(404, {"Content-Length": 0})


class Channel:
    def __init__(self, server):
        server.RequestHandlerClass = WithoutCompressedIndexes
        self.server, self.records = server, {}
        server.publish("cf/noarch/repodata.json", b'{"packages": {}}')

    def add(self, name, version, *depends, build="0"):
        record = {"name": name, "version": version, "build": build, "build_number": 0, "subdir": "linux-64"}
        record["depends"] = depends
        files = {
            "info/index.json": json.dumps(record),
            "info/files": f"bin/{name}\n",
            f"bin/{name}": f"#!/bin/sh\necho {name} version {version}\n",
        }
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w:bz2") as archive:
            add_files(archive, files)
        file = f"{name}-{version}-{build}.tar.bz2"
        self.records[file] = record | {"sha256": sha256(content.getvalue()), "size": 3 << 20}
        self.server.publish(f"cf/linux-64/{file}", content.getvalue())
        self.server.publish("cf/linux-64/repodata.json", json.dumps({"packages": self.records}).encode())
        return f"/cf/linux-64/{file}"

    def add_toolchain(self, *compilers):
        for version in compilers:
            self.add("gxx_impl_linux-64", version)
        for name, version in (("sysroot_linux-64", "2.28"), ("patch", "2.8"), ("libxcrypt", "4")):
            self.add(name, version)
        self.add("python", "3.10.1", build="0_cpython")


@pytest.fixture
def mirror(monkeypatch):
    with serving() as server:
        monkeypatch.setenv("ORTBUILD_URL_REWRITES", f"conda-forge/={server.url}/cf/")
        yield Channel(server)


@pytest.fixture
def bare_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))


def conda_plan(text=""):
    return plan_for(f"target.toolchain=conda-forge {text}", runner="native", glibc="2.36")


def run_tool(fetcher):
    return subprocess.check_output(channel.program_folder(TOOL, fetcher) / "tool", text=True).strip()


def test_a_lock_and_a_bundle_hold_a_set_while_the_channel_moves_on(mirror, tmp_path, monkeypatch):
    mirror.add("library", "1")
    mirror.add("tool", "1", "library")
    first = Fetcher(Reporter())
    channel.download(TOOL, first)
    bundle.start_bundle(tmp_path / "bundle")
    bundle.export(first.store, first.fetched, tmp_path / "bundle")
    assert [(each.name, each.origin) for each in first.fetched] == [
        ("tool/library", "conda-forge/linux-64/library-1-0.tar.bz2"),
        ("tool/tool", "conda-forge/linux-64/tool-1-0.tar.bz2"),
    ]
    mirror.add("tool", "2")

    assert run_tool(Fetcher(Reporter())) == "tool version 1"
    assert run_tool(Fetcher(Reporter(), refresh=True)) == "tool version 2"

    monkeypatch.setenv("ORTBUILD_HOME", str(tmp_path / "locked"))
    locked, indexes = Fetcher(Reporter()), mirror.server.count(".json")
    locked.locked = first.fetched
    assert run_tool(locked) == "tool version 1"
    assert mirror.server.count(".json") == indexes

    monkeypatch.setenv("ORTBUILD_HOME", str(tmp_path / "offline"))
    with pytest.raises(SourceError, match="offline"):
        run_tool(Fetcher(Reporter(), offline=True))
    assert run_tool(Fetcher(Reporter(), offline=True, bundle=tmp_path / "bundle")) == "tool version 1"


def test_a_package_that_is_not_the_indexes_is_refused(mirror):
    mirror.server.files[mirror.add("tool", "1")] += b"\0"
    with pytest.raises(SourceError, match="wrong SHA-256"):
        run_tool(Fetcher(Reporter()))


def test_a_private_ca_and_a_password_reach_the_index_and_the_packages(tmp_path, monkeypatch):
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    subprocess.run(
        f"{request} -keyout ca.key -out ca.pem -subj /CN=ca && "
        f"{request} -keyout key.pem -out site.pem -CA ca.pem -CAkey ca.key -subj /CN=site "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        shell=True,
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "site.pem", tmp_path / "key.pem")
    settings, before = tmp_path / "settings.toml", os.environ.get("SSL_CERT_FILE")
    monkeypatch.setenv("ORTBUILD_SETTINGS", str(settings))
    with serving(tls) as server:
        Channel(server).add("tool", "1")
        url = server.url.replace("//", "//bob:hunter2@")
        rule = f'retries = 0\nrewrite = {{"conda-forge/" = "{url}/cf/"}}\n'
        settings.write_text(rule)
        with pytest.raises(SourceError, match="index of conda-forge") as raised:
            run_tool(Fetcher(Reporter()))
        settings.write_text(f'{rule}ca_bundle = "ca.pem"')
        assert run_tool(Fetcher(Reporter())) == "tool version 1"
    assert "hunter2" not in raised.value.message
    assert all(headers["Authorization"] for _, headers in server.requests)
    assert os.environ.get("SSL_CERT_FILE") == before


def test_the_index_is_asked_through_the_proxy(mirror, monkeypatch):
    mirror.add("tool", "1")
    with serving() as proxy:
        proxy.RequestHandlerClass = WithoutCompressedIndexes
        proxy.files = mirror.server.files
        monkeypatch.setenv("http_proxy", proxy.url)
        for name in ("no_proxy", "NO_PROXY", "HTTP_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert run_tool(Fetcher(Reporter())) == "tool version 1"
    assert not mirror.server.requests


def test_auto_gives_its_reason_and_the_size_of_the_download(mirror):
    mirror.add_toolchain("12.4.0")
    heard = Notes()
    CondaForge(conda_plan(), Fetcher(heard), HostError("No compiler.")).check()
    assert heard.notes == ["No compiler. The toolchain comes from conda-forge: 15 MiB to download."]


def test_a_set_that_cannot_be_solved_gives_the_clash_and_the_nearest_that_the_rules_accept(mirror):
    mirror.add_toolchain("7.5.0", "14.1.0")
    mirror.add("gxx_impl_linux-64", "11.1.0", "sysroot_linux-64 2.17")
    with pytest.raises(RefusedError, match=r"sysroot_linux-64 ==2\.17") as raised:
        CondaForge(conda_plan("gcc=11"), Fetcher(Reporter())).check()
    assert "`--set target.gcc=14`" in raised.value.fix


def test_a_later_cudnn_serves_unless_the_recipe_names_one(mirror):
    for spec in cuda_set(conda_plan("cuda=12.4")).specs[:-1]:
        mirror.add(spec.split()[0], "12.4")
    mirror.add("cudnn", "9.7.1")
    packages = channel.packages_of(cuda_set(conda_plan("cuda=12.4")), Fetcher(Reporter()))
    assert ("cudnn", "9.7.1") in [each[:2] for each in packages]
    mirror.add_toolchain("11.4.0")
    with pytest.raises(RefusedError) as raised:
        CondaForge(conda_plan("cuda=12.4 cudnn=9.2"), Fetcher(Reporter(), refresh=True)).check()
    assert "target.cudnn=9.7" in raised.value.fix


def test_auto_without_the_channel_still_says_what_the_host_lacks(mirror):
    mirror.server.files.clear()
    with pytest.raises(HostError, match=r"No compiler.*out of reach") as raised:
        CondaForge(conda_plan(), Fetcher(Reporter()), HostError("No compiler.", "Install one.")).check()
    assert raised.value.fix.startswith("Install one.")


def with_ccache(reporter):
    fetcher, installation = Fetcher(reporter), Installation()
    CompilerCache(replace(conda_plan(), recipe=plan_for().recipe), fetcher).install(installation)
    assert not fetcher.fetched and not installation.facts
    return installation


@pytest.mark.parametrize(("own", "fetched"), [("3.4.1", True), (None, True), ("4.7.5", False)])
def test_ccache_is_fetched_only_where_the_host_has_no_recent_one(mirror, bare_path, tmp_path, own, fetched):
    mirror.add("ccache", "4.14")
    if own:
        (tmp_path / "ccache").write_text(f"#!/bin/sh\necho ccache version {own}\n")
        (tmp_path / "ccache").chmod(0o755)
    installation = with_ccache(Reporter())
    found = [shutil.which("ccache", path=installation.located(each)) for each in installation.programs]
    assert [subprocess.check_output(each) for each in found] == [b"ccache version 4.14\n"] * fetched
    assert bool(mirror.server.requests) == fetched


def test_without_ccache_the_build_goes_on_and_the_channel_is_not_asked_again(mirror, bare_path):
    mirror.server.files.clear()
    for asks in (True, False):
        heard = Notes()
        mirror.server.requests.clear()
        assert not with_ccache(heard).programs
        assert ["no compiler cache" in note for note in heard.notes] == [True]
        assert bool(mirror.server.requests) == asks


@pytest.mark.parametrize("silent", [True, False])
def test_a_silent_or_malformed_mirror_leaves_a_build_without_ccache(bare_path, tmp_path, monkeypatch, silent):
    (tmp_path / "settings.toml").write_text("timeout = 0.1\nretries = 0\n")
    monkeypatch.setenv("ORTBUILD_SETTINGS", str(tmp_path / "settings.toml"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1] if silent else "abc"
        monkeypatch.setenv("ORTBUILD_URL_REWRITES", f"conda-forge/=http://127.0.0.1:{port}/cf/")
        assert not with_ccache(Reporter()).programs


def test_a_set_that_was_solved_for_another_machine_is_not_recalled(mirror, monkeypatch):
    mirror.add("tool", "1")
    channel.packages_of(TOOL, Fetcher(Reporter()))
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    with pytest.raises(SourceError, match="offline"):
        channel.packages_of(TOOL, Fetcher(Reporter(), offline=True))


@pytest.mark.parametrize("toolchain", ["auto", "conda-forge"])
def test_a_bare_host_gets_git_unless_the_recipe_keeps_to_the_system(mirror, bare_path, toolchain):
    mirror.add("git", "2")
    provide_git(conda_plan("target.toolchain=system"), Fetcher(Reporter()))
    assert not shutil.which("git")
    provide_git(conda_plan(f"target.toolchain={toolchain}"), Fetcher(Reporter()))
    assert subprocess.check_output("git") == b"git version 2\n"
