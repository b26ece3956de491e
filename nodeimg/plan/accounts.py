"""The ServiceAccounts of Kubernetes' own controllers, made ahead of the controller manager.

It runs no controller until it has made an account for each, at three requests apiece and twenty a
second. An account that is already there costs it one, which saves every boot some seconds.
"""

from __future__ import annotations

# Those that a kubeadm cluster runs, by the first minor version of Kubernetes that does so.
_CONTROLLERS = {
    0: """
        attachdetach-controller bootstrap-signer certificate-controller
        clusterrole-aggregation-controller cronjob-controller daemon-set-controller
        deployment-controller disruption-controller endpoint-controller endpointslice-controller
        endpointslicemirroring-controller ephemeral-volume-controller expand-controller
        generic-garbage-collector horizontal-pod-autoscaler job-controller namespace-controller
        node-controller persistent-volume-binder pod-garbage-collector pv-protection-controller
        pvc-protection-controller replicaset-controller replication-controller
        resourcequota-controller root-ca-cert-publisher service-account-controller
        statefulset-controller token-cleaner ttl-after-finished-controller ttl-controller
    """,
    29: "legacy-service-account-token-cleaner",
    30: "validatingadmissionpolicy-status-controller",
    33: "service-cidrs-controller",
    34: "resource-claim-controller volumeattributesclass-protection-controller",
}


def controller_accounts(minor: int) -> list[str]:
    return [
        name for since, names in _CONTROLLERS.items() if since <= minor for name in names.split()
    ]
