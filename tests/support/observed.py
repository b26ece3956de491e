"""All that a test can observe of a one-node cluster, less what differs between any two."""

import json
import re

from tests.support.preloaded import shell

# Records of what happened and when, which differ between two plain clusters too.
_HISTORY = {"events", "events.events.k8s.io", "certificatesigningrequests.certificates.k8s.io"}
_VOLATILE = {"uid", "resourceVersion", "creationTimestamp", "managedFields", "status", "generation"}
_VOLATILE |= {"renewTime", "acquireTime", "holderIdentity", "expiration", "generateName"}
_RANDOM = [
    # The cluster's name is in kindnet's template.
    (r'(?<=kindnet-)[4-9bcdf]{7,10}\b|(?<=revision-hash=")\w+', "REVISION"),
    (r"-----BEGIN CERT.*?END CERTIFICATE-----|LS0tLS1CRUdJTi[\w+/=]+", "CERTIFICATE"),
    (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME"),
    (r"172\.18\.0\.\d+", "ADDRESS"),
    (r"eyJ[\w.-]+", "SIGNATURE"),
    (r"apiserver-[a-z2-7]{26}", "apiserver-ID"),
    (r"\b[0-9a-f]{32}\b", "HASH"),
    (r"10\.244\.0\.[1-9]\d*", "POD"),
    (
        r"(kube-api-access|kindnet|kube-proxy|kube-dns|-[0-9a-f]{8,10})-[b-z2-9]{5}\b(?![-/.])",
        r"\1-X",
    ),
]
_KEYS = r"""
    cd /etc/kubernetes
    describe() { openssl pkey -noout -text | sed -n "s|^modulus.*|$1 RSA|p; s|^NIST.*|$1 ECDSA|p"; }
    for key in pki/{,etcd/}*.key /var/lib/kubelet/pki/kubelet.key; do describe $key < $key; done
    for config in *.conf; do
        key=$(sed -n 's/.*client-key-data: //p' $config)
        [[ -z $key ]] || base64 -d <<< "$key" | describe $config
    done
"""
_FILES = (
    "/etc/kubernetes/kubelet.conf /var/lib/kubelet/{config.yaml,kubeadm-flags.env} /kind/*.conf"
)


def observe(cluster):
    """A set of lines, each of which names one field, flag, key or line of a file."""
    lines = {
        f"{obj['kind']} {obj['metadata'].get('namespace', '')}/{obj['metadata']['name']} {field}"
        for obj in _objects(cluster)
        for field in _fields(obj)
    }
    node = cluster.control_plane
    lines |= {f"key {line}" for line in shell(node, _KEYS).decode().splitlines()}
    files = shell(node, f"grep '' {_FILES}; find /kind /etc/kubernetes -printf '%p %m\\n'")
    lines |= {f"file {line}" for line in files.decode().splitlines()}
    lines |= {f"image {names}" for names in _image_names(cluster)}
    return {_steady(line.replace(cluster.name, "NAME")) for line in lines}


def _objects(cluster):
    kinds = set(cluster.kubectl("api-resources", "--verbs=list", "-o=name").stdout.split())
    return cluster.get("--all-namespaces", ",".join(kinds - _HISTORY))["items"]


def _fields(value, path=""):
    """Lists count as sets, so that one flag more is one line more."""
    if isinstance(value, dict) and value:
        for key in value.keys() - _VOLATILE:
            yield from _fields(value[key], f"{path}.{key}")
    elif isinstance(value, list) and value:
        for item in value:
            yield from _fields(item, path)
    else:
        yield f"{path}={json.dumps(value)}"


def _image_names(cluster):
    names = cluster.exec("ctr", "-n", "k8s.io", "images", "ls", "-q").stdout.split()
    return [name for name in names if not name.startswith("sha256:")]


def _steady(line):
    for pattern, replacement in _RANDOM:
        line = re.sub(pattern, replacement, line)
    return line
