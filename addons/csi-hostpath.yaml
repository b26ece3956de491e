summary: CSI driver for tests, with snapshots, clones and resizing
upstream: https://github.com/kubernetes-csi/csi-driver-host-path
notes: |
  Brings the snapshot CRDs and their controller, the StorageClass csi-hostpath-sc and the
  VolumeSnapshotClass csi-hostpath-snapclass. kind's own class stays the default. The driver
  runs on one node, and so does every pod that uses its volumes.
since: 1.17.0
versions:
  - version: 1.18.0
    kubernetes: {min: "1.34"}
    sha256: 886f526c4ec17289e300efd933f295c42ac82e6cac28b839a057b7c5539e9221
    parts:
      {folder: "1.34", attacher: 4.12.0, monitor: 0.18.0, provisioner: 6.3.0, resizer: 2.2.1, snapshotter: 8.6.0}
  - version: 1.17.1
    kubernetes: {min: "1.30"}
    sha256: fef114b029f9cfa8fd7159285840d7908311190413be31f922c8ddbceb25335f
    parts:
      {folder: "1.30", attacher: 4.8.0, monitor: 0.14.0, provisioner: 5.2.0, resizer: 1.13.1, snapshotter: 8.2.0}
addon:
  needs: []
  manifests:
    - https://raw.githubusercontent.com/kubernetes-csi/csi-driver-host-path/v${version}/deploy/kubernetes-${version.folder}/hostpath/csi-hostpath-plugin.yaml
    - https://raw.githubusercontent.com/kubernetes-csi/csi-driver-host-path/v${version}/deploy/kubernetes-${version.folder}/hostpath/csi-hostpath-driverinfo.yaml
    - https://raw.githubusercontent.com/kubernetes-csi/csi-driver-host-path/v${version}/deploy/kubernetes-${version.folder}/hostpath/csi-hostpath-snapshotclass.yaml
    - https://raw.githubusercontent.com/kubernetes-csi/csi-driver-host-path/v${version}/examples/csi-storageclass.yaml
    - https://raw.githubusercontent.com/kubernetes-csi/external-attacher/v${version.attacher}/deploy/kubernetes/rbac.yaml
    - https://raw.githubusercontent.com/kubernetes-csi/external-provisioner/v${version.provisioner}/deploy/kubernetes/rbac.yaml
    - https://raw.githubusercontent.com/kubernetes-csi/external-resizer/v${version.resizer}/deploy/kubernetes/rbac.yaml
    - https://raw.githubusercontent.com/kubernetes-csi/external-health-monitor/v${version.monitor}/deploy/kubernetes/external-health-monitor-controller/rbac.yaml
    - https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/v${version.snapshotter}/deploy/kubernetes/csi-snapshotter/rbac-csi-snapshotter.yaml
    - https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/v${version.snapshotter}/deploy/kubernetes/snapshot-controller/rbac-snapshot-controller.yaml
    - https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/v${version.snapshotter}/deploy/kubernetes/snapshot-controller/setup-snapshot-controller.yaml
    - https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/v${version.snapshotter}/client/config/crd/snapshot.storage.k8s.io_volumesnapshotclasses.yaml
    - https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/v${version.snapshotter}/client/config/crd/snapshot.storage.k8s.io_volumesnapshotcontents.yaml
    - https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/v${version.snapshotter}/client/config/crd/snapshot.storage.k8s.io_volumesnapshots.yaml
  patches:
    # Upstream waits 35 s to see whether it exits for lack of the CRDs, which here come first.
    - target: {kind: Deployment, name: snapshot-controller}
      patch:
        spec: {replicas: 1, minReadySeconds: 0}
  wait:
    # The kubelet gives its node this label once the driver has registered.
    - {resource: nodes, selector: topology.hostpath.csi/node, condition: Ready}
