"""The lab's pod network as an addon, for tests of clusters with `disableDefaultCNI`."""

from .host import SOURCE

_DEFAULT_CNI = SOURCE / "files/node/kind/manifests/default-cni.yaml"


def manifest(image: str, pod_subnet: str = "${cluster.podSubnet}") -> str:
    """Return kind's network manifest with every object renamed to `lab-network`.

    `image` is LAB_NETWORK_IMAGE, which no node holds until it is preloaded.
    """
    lines = _DEFAULT_CNI.read_text().splitlines(keepends=True)
    text = "".join(line for line in lines if not line.startswith("#"))
    text = text.replace("docker.io/kindest/kindnetd:lab", image)
    return text.replace("kindnet", "lab-network").replace("{{ .PodSubnet }}", pod_subnet)
