"""What runs on the node, and the history of its work."""

import http.client
import itertools
import json
import os
import re
import ssl
import subprocess
import textwrap
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

SOURCE = Path(__file__).resolve().parents[2]


class Work(NamedTuple):
    """One piece of work, and the replica or the term that did it."""

    at: float
    by: str


def wait_until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.2)


def snippet(page: str, start: str) -> str:
    """The block of YAML on that page of the manual that begins so."""
    blocks: list[str] = re.findall(r"```yaml\n(.*?)```", (SOURCE / "docs" / page).read_text(), re.DOTALL)
    return next(block for block in blocks if block.startswith(start))


def new_lines(file: BinaryIO) -> Iterator[str]:
    while (line := file.readline()).endswith(b"\n"):
        yield line.decode()
    file.seek(-len(line), 1)


class Workload(ABC):
    """A Deployment of two replicas, whose Lease has the same name, in a namespace of its own."""

    name: str
    namespace: str
    title: str

    def __init__(self) -> None:
        self.history: list[Work] = []
        self._has_ended = threading.Event()
        self._observer = threading.Thread(target=self._observe, daemon=True)

    def __enter__(self) -> None:
        self.kubectl("create", "namespace", self.namespace)
        self.deploy()
        self._observer.start()

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()
        self._observer.join()
        self.kubectl("delete", "deployment", self.name, "--cascade=foreground")

    def _observe(self) -> None:
        while not self._has_ended.wait(0.02):
            self.history.extend(self.new_work())

    @abstractmethod
    def deploy(self) -> None: ...

    @abstractmethod
    def new_work(self) -> Iterator[Work]: ...

    def kubectl(self, *words: str, given: str | None = None) -> str:
        line = ["kubectl", f"--namespace={self.namespace}", *words]
        return subprocess.run(line, input=given, stdout=subprocess.PIPE, text=True, check=True, timeout=180).stdout

    def get(self, *words: str) -> dict[str, Any]:
        return dict(json.loads(self.kubectl("get", "--output=json", *words)))

    def leader(self) -> str:
        """The name of its Pod."""
        return str(self.get("lease", self.name)["spec"]["holderIdentity"]).split("_")[0]

    def works_after(self, moment: float) -> bool:
        return any(work.at > moment for work in self.history[-100:])

    def settle(self) -> None:
        """Waits for two ready Pods that have never crashed, so that no back-off lengthens the next trial."""

        def is_calm() -> bool:
            pods = self.get("pods")["items"]
            calm = 0
            for pod in pods:
                states = pod["status"].get("containerStatuses", [])
                if "deletionTimestamp" in pod["metadata"]:
                    continue
                if any(state["restartCount"] > 0 or "terminated" in state["state"] for state in states):
                    self.kubectl("delete", "pod", pod["metadata"]["name"])
                elif any(state["ready"] for state in states):
                    calm += 1
            return calm == len(pods) == 2

        self.kubectl("rollout", "status", f"deployment/{self.name}")
        wait_until("two replicas are ready", is_calm)
        moment = time.time() + 1
        wait_until("one of them works", lambda: self.works_after(moment))


class Operator(Workload):
    """The example operator. Its Website is edited all the time, and the API server logs which Pod follows up."""

    name = "website-operator"
    namespace = "websites"
    title = "the operator"

    def deploy(self) -> None:
        self.kubectl("apply", "--filename=-", given=(SOURCE / f"{self.namespace}.yaml").read_text())
        self.kubectl("wait", "--for=condition=Established", "crd/websites.example.com")
        spec = {"image": "none", "replicas": 0, "html": ""}
        website = {"apiVersion": "example.com/v1", "kind": "Website", "metadata": {"name": "a"}, "spec": spec}
        self.kubectl("create", "--filename=-", given=json.dumps(website))
        self._edits = itertools.count()
        self._audit = Path("log/audit").open("rb")  # noqa: SIM115
        self._audit.seek(0, os.SEEK_END)
        self._server = http.client.HTTPSConnection("10.96.0.1", context=ssl.create_default_context(cafile="server.crt"))

    def new_work(self) -> Iterator[Work]:
        self._server.request(
            "PATCH",
            f"/apis/example.com/v1/namespaces/{self.namespace}/websites/a",
            json.dumps({"spec": {"html": str(next(self._edits))}}),
            {
                "Authorization": f"Bearer {Path('token').read_text().strip()}",
                "Content-Type": "application/merge-patch+json",
            },
        )
        self._server.getresponse().read()
        for entry in map(json.loads, new_lines(self._audit)):
            at = datetime.fromisoformat(entry["requestReceivedTimestamp"]).timestamp()
            yield Work(at, entry["user"]["extra"]["authentication.kubernetes.io/pod-name"][0])


class BeatingOperator(Operator):
    """The same at tolerant timings, with a heartbeat timeout of a second."""

    namespace = "beating"
    title = "the operator with heartbeats"

    def settle(self) -> None:
        super().settle()
        wait_until(
            "there is a deputy",
            lambda: not self.get("lease", self.name)["metadata"]["annotations"]["tenure/heartbeat"].endswith("deputy="),
        )


class Wrapped(Workload):
    """The manual's Pod for `tenure run`. Its worker prints each piece of work, with the term's token."""

    name = "db"
    namespace = "shop"
    title = "tenure run"

    def deploy(self) -> None:
        rights = (SOURCE / "examples/manifests/lease-rbac.yaml").read_text()
        self.apply(rights.replace("my-operator", self.name).replace("my-namespace", self.namespace))
        self.apply(
            "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: db}\nspec:\n  replicas: 2\n"
            "  selector: {matchLabels: {app: shop}}\n  template:\n    metadata: {labels: {app: shop}}\n    spec:\n"
            + textwrap.indent(snippet("command.md", "serviceAccountName"), " " * 6)
        )
        self._logs: dict[Path, BinaryIO] = {}

    def apply(self, manifest: str) -> None:
        self.kubectl("apply", "--filename=-", given=manifest)

    def new_work(self) -> Iterator[Work]:
        # A log stays readable while it is open, though the kubelet removes it with its Pod.
        try:
            for path in Path("/var/log/pods").glob(f"{self.namespace}_*/db/*.log"):
                if path not in self._logs:
                    self._logs[path] = path.open("rb")
        except FileNotFoundError:
            pass
        for log in self._logs.values():
            for line in new_lines(log):
                if found := re.search(r" work (\S+) (\S+)$", line):
                    yield Work(float(found[2]), found[1])
