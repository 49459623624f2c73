"""Ends a leader in each way that a cluster can, and judges the history of the work. `boot` runs it on the node."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from workloads import SOURCE, BeatingOperator, Operator, Work, Workload, Wrapped, snippet, wait_until


class Leader(NamedTuple):
    workload: Workload
    pod: str
    process: int  # The first of its container.

    def has_ended(self) -> bool:
        return not Path(f"/proc/{self.process}").exists()


def find_process(pod: str, program: str) -> int:
    """The oldest process in that Pod whose command line matches."""
    for process in sorted(int(path.name) for path in Path("/proc").glob("[0-9]*")):
        try:
            variables, line = (Path(f"/proc/{process}/{part}").read_text() for part in ("environ", "cmdline"))
        except OSError:
            continue
        if f"HOSTNAME={pod}\0" in variables and re.search(program, line):
            return process
    raise LookupError(f"{pod} runs nothing like {program!r}")


def rollout(leader: Leader) -> None:
    leader.workload.kubectl("rollout", "restart", f"deployment/{leader.workload.name}")
    leader.workload.kubectl("rollout", "status", f"deployment/{leader.workload.name}")


def deletion(*flags: str) -> Callable[[Leader], object]:
    return lambda leader: leader.workload.kubectl("delete", "pod", leader.pod, *flags)


def eviction(leader: Leader) -> None:
    path = f"/api/v1/namespaces/{leader.workload.namespace}/pods/{leader.pod}/eviction"
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": leader.pod}}
    leader.workload.kubectl("create", f"--raw={path}", "--filename=-", given=json.dumps(body))


def drain(leader: Leader) -> None:
    """The only node is drained as the manual says. One replica must stay until there is room for another."""
    line = next(it for it in (SOURCE / "docs/on-call.md").read_text().splitlines() if it.startswith("kubectl drain"))
    with subprocess.Popen(line.split(), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as draining:
        assert draining.stderr is not None
        if not any("disruption budget" in said for said in draining.stderr):
            raise RuntimeError("nothing kept the drain from taking both replicas")
        moment = time.time() + 3
        wait_until("the other replica works", lambda: leader.workload.works_after(moment))
        leader.workload.kubectl("uncordon", "node-1")
        said = draining.stderr.read()
    if draining.returncode != 0:
        raise RuntimeError(f"the drain failed: {said}")


def kill(leader: Leader) -> None:
    os.kill(leader.process, signal.SIGKILL)


def freeze(leader: Leader) -> None:
    os.kill(leader.process, signal.SIGSTOP)
    wait_until("another leads", lambda: leader.workload.leader() != leader.pod)
    time.sleep(1)
    os.kill(leader.process, signal.SIGCONT)


def cut_link(leader: Leader) -> None:
    """To all others, that is the death of its node."""
    link = ["nsenter", f"--net=/proc/{leader.process}/ns/net", "ip", "link", "set", "eth0", "down"]
    subprocess.run(link, check=True)


def limit_memory(workload: Workload) -> None:
    workload.kubectl("set", "resources", "deployment/db", "--containers=db", "--limits=memory=48Mi")


def run_out_of_memory(leader: Leader) -> None:
    os.kill(find_process(leader.pod, "^/bin/bash"), signal.SIGUSR1)
    ending = "jsonpath={.status.containerStatuses[0]..exitCode}"
    wait_until("the kernel kills it", lambda: "137" in leader.workload.kubectl("get", "pod", leader.pod, "-o", ending))


def add_service(workload: Workload) -> None:
    role = "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: label}\n"
    for manifest in (role + snippet("servers.md", "rules"), snippet("servers.md", "apiVersion")):
        workload.kubectl("apply", "--filename=-", given=manifest)
    workload.kubectl("create", "rolebinding", "label", "--role=label", "--serviceaccount=shop:db")
    workload.kubectl(
        "set", "env", "deployment/db", "--containers=db", "TENURE_RUN_LEADER_LABEL=example.com/shop-leader"
    )


def follow_label(leader: Leader) -> None:
    def endpoints() -> list[str]:
        slices = leader.workload.get("endpointslices", "--selector=kubernetes.io/service-name=shop-leader")["items"]
        return [point["targetRef"]["name"] for one in slices for point in one["endpoints"] or []]

    wait_until("the leader is the only endpoint", lambda: endpoints() == [leader.pod])
    deletion()(leader)
    wait_until("its successor is", lambda: endpoints() == [leader.workload.leader()] != [leader.pod])


class Trial(NamedTuple):
    name: str
    strike: Callable[[Leader], object]
    prepare: Callable[[Workload], None] = lambda _: None


COMMON = [
    Trial("a rollout", rollout),
    Trial("a deletion", deletion()),
    Trial("a deletion with --now", deletion("--now")),
    Trial("a deletion by force", deletion("--force", "--grace-period=0")),
    Trial("an eviction", eviction),
    Trial("SIGKILL to PID 1", kill),
    Trial("a frozen leader", freeze),
]
PLAN: list[tuple[Workload, list[Trial]]] = [
    (Operator(), [*COMMON, Trial("a drain", drain)]),
    (BeatingOperator(), [COMMON[0], Trial("a frozen leader", freeze), Trial("a link that is cut", cut_link)]),
    (
        Wrapped(),
        [
            *COMMON,
            Trial("an out-of-memory kill", run_out_of_memory, limit_memory),
            Trial("a deletion, with the leader label in an EndpointSlice", follow_label, add_service),
        ],
    ),
]


def gap_in(history: list[Work]) -> float:
    """The longest pause at a change of worker, or anywhere if one Pod has resumed. Raises if work overlaps."""
    history = sorted(history)
    turns = [worker for worker, _ in itertools.groupby(work.by for work in history)]
    if len(turns) != len(set(turns)):
        raise RuntimeError(f"work overlaps: {turns[:6]}")
    return max(b.at - a.at for a, b in itertools.pairwise(history) if a.by != b.by or len(turns) == 1)


def measure(workload: Workload, trial: Trial) -> float:
    trial.prepare(workload)
    workload.settle()
    pod = workload.leader()
    no_witness = "\0(--leader-elect-resume-file=[^\0]*\0(?!--leader-elect-witness)|run\0)"
    leader = Leader(workload, pod, find_process(pod, no_witness))
    began = time.time() - 0.5
    trial.strike(leader)
    wait_until("the leader has ended", leader.has_ended)
    moment = time.time() + 1
    wait_until("the work goes on", lambda: workload.works_after(moment))
    return gap_in([work for work in workload.history if work.at >= began])


def main(words: list[str]) -> int:
    results: list[bool] = []
    print("| Leader | Trial | Gap |\n|---|---|---|")
    for workload, trials in PLAN:
        chosen = [it for it in trials if not words or any(word in f"{workload.title}: {it.name}" for word in words)]
        if not chosen:
            continue
        with workload:
            for trial in chosen:
                try:
                    result = f"{measure(workload, trial):.2f} s"
                except (LookupError, OSError, RuntimeError, subprocess.SubprocessError) as error:
                    result = f"FAILED: {error}"
                    print(workload.kubectl("get", "pods,events"), file=sys.stderr)
                results.append(not result.startswith("FAILED"))
                print(f"| {workload.title} | {trial.name} | {result} |")
    if not results:
        print("No trial has such a word in its name.", file=sys.stderr)
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
