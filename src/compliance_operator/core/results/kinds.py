"""The kinds of object that findings are about."""

_RBAC = "rbac.authorization.k8s.io/v1"

# Each kind that is read, with its API version and its name in a URL.
WORKLOAD_KINDS = {
    "Pod": ("v1", "pods"),
    "ReplicationController": ("v1", "replicationcontrollers"),
    **{kind: ("apps/v1", f"{kind.lower()}s") for kind in ("ReplicaSet", "Deployment", "StatefulSet", "DaemonSet")},
    **{kind: ("batch/v1", f"{kind.lower()}s") for kind in ("Job", "CronJob")},
}
ROLE_KINDS = {kind: (_RBAC, f"{kind.lower()}s") for kind in ("Role", "ClusterRole")}
BINDING_KINDS = {kind: (_RBAC, f"{kind.lower()}s") for kind in ("RoleBinding", "ClusterRoleBinding")}
KINDS = {
    **WORKLOAD_KINDS,
    **ROLE_KINDS,
    **BINDING_KINDS,
    **{kind: ("v1", f"{kind.lower()}s") for kind in ("Namespace", "Service", "ServiceAccount")},
    "NetworkPolicy": ("networking.k8s.io/v1", "networkpolicies"),
}

# Those of add-ons, read where they are installed. Each has its API versions, in order of preference.
_CALICO = ("crd.projectcalico.org/v1", "projectcalico.org/v3")
ADD_ON_WORKLOAD_KINDS = {
    "Rollout": (("argoproj.io/v1alpha1",), "rollouts"),
    "DeploymentConfig": (("apps.openshift.io/v1",), "deploymentconfigs"),
}
ADD_ON_POLICY_KINDS = {
    "CiliumNetworkPolicy": (("cilium.io/v2",), "ciliumnetworkpolicies"),
    "CiliumClusterwideNetworkPolicy": (("cilium.io/v2",), "ciliumclusterwidenetworkpolicies"),
    "NetworkPolicy.projectcalico.org": (_CALICO, "networkpolicies"),
    "GlobalNetworkPolicy.projectcalico.org": (_CALICO, "globalnetworkpolicies"),
}
CLUSTER_WIDE_POLICY_KINDS = ("CiliumClusterwideNetworkPolicy", "GlobalNetworkPolicy.projectcalico.org")
ADD_ON_KINDS = {**ADD_ON_WORKLOAD_KINDS, **ADD_ON_POLICY_KINDS}
# Stands for any other kind that owns a workload or, in a file, holds a pod template.
OTHER_KINDS = "Other"
RUNNER_KINDS = (*WORKLOAD_KINDS, *ADD_ON_WORKLOAD_KINDS, OTHER_KINDS)
