#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""bundles.py MANIFEST ROOT OUT [NAME=VALUE...]: do a kubelet's part.

Makes the OCI bundle OUT/POD.CONTAINER for each container, with ROOT as its image
and those variables overridden. A readiness probe's arguments go in "probe" there.
A field that would change the container, and is not understood, is an error.
"""
import glob
import json
import os
import re
import sys

import yaml

# What a runtime gives to a container that says nothing
CAPABILITIES = ("AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE "
                "NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT").split()
MEMLOCK = 64 << 10
MOUNTS = [
    ("/proc", "proc", []),
    ("/dev", "tmpfs", ["mode=755", "size=64m"]),
    ("/dev/shm", "tmpfs", ["mode=1777", "size=64m"]),
    ("/sys", "sysfs", ["ro"]),
    ("/sys/fs/cgroup", "cgroup", ["ro"]),
]


def only(fields, known):
    if unknown := set(fields) - set(known.split()):
        sys.exit(f"not understood: {', '.join(unknown)}")
    return fields


def process(container, overrides):
    security = only(container.get("securityContext", {}),
                    "runAsUser runAsGroup capabilities allowPrivilegeEscalation "
                    "readOnlyRootFilesystem")
    change = only(security.get("capabilities", {}), "add drop")
    dropped = change.get("drop", [])
    kept = [] if "ALL" in dropped else [name for name in CAPABILITIES if name not in dropped]
    capabilities = ["CAP_" + name for name in kept + change.get("add", [])]
    env = {only(one, "name value")["name"]: one["value"] for one in container.get("env", [])}
    env.update(overrides)
    return {
        "args": [re.sub(r"\$\((\w+)\)", lambda name: env[name[1]], word)
                 for word in container["command"]],
        "env": [f"{name}={value}" for name, value in env.items()],
        "cwd": "/",
        "user": {"uid": security.get("runAsUser", 0), "gid": security.get("runAsGroup", 0)},
        # With none ambient, a user other than root loses them at exec.
        "capabilities": dict.fromkeys(["bounding", "effective", "permitted"], capabilities),
        "noNewPrivileges": not security.get("allowPrivilegeEscalation", True),
        "rlimits": [{"type": "RLIMIT_MEMLOCK", "hard": MEMLOCK, "soft": MEMLOCK}],
    }


def mounts(pod, container):
    volumes = {only(one, "name hostPath")["name"]: one["hostPath"] for one in pod["volumes"]}
    for path, kind, options in MOUNTS:
        yield {"destination": path, "type": kind, "source": kind, "options": options}
    for mount in container["volumeMounts"]:
        volume = volumes[only(mount, "name mountPath readOnly")["name"]]
        if volume["type"] == "DirectoryOrCreate":
            os.makedirs(volume["path"], 0o755, exist_ok=True)
        yield {"destination": mount["mountPath"], "type": "bind", "source": volume["path"],
               "options": ["rbind", "rprivate", "ro" if mount.get("readOnly") else "rw"]}


def linux(pod, container):
    limits = only(only(container.get("resources", {}), "limits").get("limits", {}),
                  "memory rdma/hca")
    nodes = glob.glob("/dev/infiniband/*") if "rdma/hca" in limits else []
    devices = [{"path": path, "type": "c", "fileMode": 0o666,
                "major": os.major(os.stat(path).st_rdev), "minor": os.minor(os.stat(path).st_rdev)}
               for path in nodes]
    resources = {"devices": [{"allow": False, "access": "rwm"}] +
                 [{"allow": True, "access": "rw", "type": "c", "major": one["major"],
                   "minor": one["minor"]} for one in devices]}
    if "memory" in limits:
        number, unit = re.fullmatch(r"(\d+)([MG])i", limits["memory"]).groups()
        resources["memory"] = {"limit": int(number) << {"M": 20, "G": 30}[unit]}
    namespaces = ["mount", "uts", "cgroup"] + [
        kind for kind, field in [("pid", "hostPID"), ("ipc", "hostIPC"), ("network", "hostNetwork")]
        if not pod.get(field)]
    return {"namespaces": [{"type": kind} for kind in namespaces], "devices": devices,
            "resources": resources}


def bundle(path, root, pod, container, overrides):
    only(container, "name image command env readinessProbe securityContext resources volumeMounts")
    read_only = container.get("securityContext", {}).get("readOnlyRootFilesystem", False)
    os.makedirs(path)
    with open(f"{path}/config.json", "w") as config:
        json.dump({"ociVersion": "1.0.0", "root": {"path": root, "readonly": read_only},
                   "process": process(container, overrides), "linux": linux(pod, container),
                   "mounts": list(mounts(pod, container))}, config)
    if "readinessProbe" in container:
        with open(f"{path}/probe", "w") as probe:
            print(*container["readinessProbe"]["exec"]["command"], sep="\n", file=probe)


def main(manifest, root, out, *variables):
    with open(manifest) as text:
        documents = list(yaml.safe_load_all(text))
    for document in documents:
        spec = document["spec"]
        pod = only(spec if document["kind"] == "Pod" else spec["template"]["spec"],
                   "hostNetwork hostPID hostIPC restartPolicy affinity initContainers containers "
                   "volumes")
        for container in pod.get("initContainers", []) + pod["containers"]:
            bundle(f"{out}/{document['metadata']['name']}.{container['name']}", root, pod,
                   container, dict(one.split("=", 1) for one in variables))


main(*sys.argv[1:])
