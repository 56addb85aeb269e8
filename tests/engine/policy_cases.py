"""Seeded objects, and policies that use each feature of a ValidatingAdmissionPolicy."""

import random
from copy import deepcopy

from tests.fixtures.objects import plain, pod_spec, workload
from tests.fixtures.policies import bound, on, policy

NAMESPACES = {
    "default": {},
    "shop": {"env": "prod", "team": "a"},
    "blog": {"env": "prod", "team": "b", "pod-security.kubernetes.io/enforce": "privileged"},
    "play": {"env": "dev"},
}
WIDGETS = plain("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgetry.example.com") | {
    "spec": {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgetry"},
        "versions": [
            {
                "name": version,
                "served": True,
                "storage": version == "v1",
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
            for version in ("v1", "v1beta1")
        ],
    }
}

_OF_CONTAINER = [
    {"privileged": True, "allowPrivilegeEscalation": None},
    *({"allowPrivilegeEscalation": each} for each in (True, None)),
    *({"capabilities": {"drop": each}} for each in ([], ["all"], ["NET_RAW"])),
    *({"capabilities": {"drop": ["ALL"], "add": [each]}} for each in ("NET_BIND_SERVICE", "CHOWN", "chown", "NET_RAW")),
    {"readOnlyRootFilesystem": False},
    {"procMount": "Unmasked"},
]
_OF_EITHER = [
    *({"runAsUser": each} for each in (0, 1000)),
    *({"runAsNonRoot": each} for each in (True, False, None)),
    *({"seccompProfile": each} for each in ({"type": "Unconfined"}, {"type": "RuntimeDefault"}, None)),
    *({"appArmorProfile": {"type": each}} for each in ("Unconfined", "RuntimeDefault")),
    *({"seLinuxOptions": each} for each in ({"type": "spc_t"}, {"type": "container_engine_t"}, {"user": "u"})),
    {"seLinuxOptions": {"level": "s0"}},
]
_CONTAINER_FIELDS = [
    *({"image": each} for each in ("docker.io/app:latest", "registry.test/app:0.9.0", "kubernetesui/dashboard:2.7.0")),
    *({"ports": [{"containerPort": 80, **each}]} for each in ({}, {"hostPort": 80})),
    {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "a", "key": "a"}}}]},
    {"envFrom": [{"secretRef": {"name": "a"}}]},
    *({"resources": {"limits": each}} for each in ({"cpu": "2", "memory": "3G"}, {"cpu": "1500m"})),
    {"livenessProbe": {"tcpSocket": {"port": 80, "host": "db"}}},
    {"lifecycle": {"preStop": {"httpGet": {"port": 80, "host": "db"}}}},
    {"readinessProbe": {"httpGet": {"port": 80}}},
]
_POD_FIELDS = [
    *({key: True} for key in ("hostPID", "hostIPC", "hostNetwork")),
    {"hostUsers": False},
    {"serviceAccountName": "robot"},
    *(
        {"volumes": [{"name": "data", **each}]}
        for each in ({"hostPath": {"path": "/var"}}, {"nfs": {"server": "nas", "path": "/"}}, {"emptyDir": {}}, {})
    ),
]
_APPARMOR = "container.apparmor.security.beta.kubernetes.io/app"


def _merge(context, change):
    context |= change
    for key in [key for key, value in context.items() if value is None]:
        del context[key]


def _pod_spec(chance):
    """With few faults, so that the API server does not cut its warnings short."""
    spec = deepcopy(pod_spec({"readOnlyRootFilesystem": True}))
    spec["containers"][0] |= {
        "image": "registry.test/app:1.2.0",
        "resources": {"limits": {"cpu": "1", "memory": "1Gi"}},
    }
    if chance.random() < 0.3:
        spec["initContainers"] = [deepcopy(spec["containers"][0]) | {"name": "setup"}]
    for _ in range(chance.choice([0, 1, 1, 2])):
        container, what = chance.choice(spec["containers"] + spec.get("initContainers", [])), chance.randrange(13)
        if what < 5:
            _merge(container["securityContext"], chance.choice(_OF_CONTAINER + _OF_EITHER))
        elif what < 7:
            _merge(spec["securityContext"], chance.choice(_OF_EITHER))
        elif what < 8:
            name = chance.choice(["kernel.msgmax", "net.ipv4.tcp_rmem", "net.ipv4.tcp_notsent_lowat"])
            spec["securityContext"]["sysctls"] = [{"name": name, "value": "1"}]
        elif what < 11:
            container |= chance.choice(_CONTAINER_FIELDS)
        else:
            spec |= chance.choice(_POD_FIELDS)
        if "procMount" in container["securityContext"]:
            spec["hostUsers"] = False
    return spec


def seeded_objects(seed):
    """Without end. The API server refuses a few as invalid."""
    chance = random.Random(seed)
    workloads = ["Pod"] * 8 + ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob"]
    for number in range(10**6):
        name, home = f"o-{number}", chance.choice([*NAMESPACES, "shop", "blog", "play"])
        labels = chance.choice([{}, {"tier": "web"}, {"tier": "db", "team": "a"}, {"team": "b"}])
        kind = chance.choice([*workloads, "Service", "ConfigMap", "Secret", "Widget", "PriorityClass", "Namespace"])
        if kind in workloads:
            item = workload(kind, name, _pod_spec(chance), home)
            holder = item["spec"].get("jobTemplate", item)
            metadata = (item if kind == "Pod" else holder["spec"]["template"])["metadata"]
            metadata["labels"] = metadata.get("labels", {}) | labels
            if chance.random() < 0.04:
                metadata["annotations"] = {_APPARMOR: chance.choice(["unconfined", "runtime/default"])}
            if kind == "Deployment":
                item["spec"]["replicas"] = chance.randrange(1, 6)
            if kind == "Job":
                item["spec"]["suspend"] = True  # or it gets a pod, whose name is not seeded
            yield item
            continue
        version, body = {
            "Service": ("v1", {"spec": {"ports": [{"port": 80}], "externalIPs": [f"{chance.choice([10, 11])}.0.0.1"]}}),
            "ConfigMap": ("v1", {"data": {"url": chance.choice(["https://a.test/x", "http://a.test", "a.test"])}}),
            "Secret": ("v1", {"type": chance.choice(["Opaque", "example.com/key"]), "stringData": {"a": "CANARY"}}),
            "Widget": ("example.com/v1", {"spec": {"sizes": chance.sample(range(6), 2)}}),
            "PriorityClass": ("scheduling.k8s.io/v1", {"value": chance.randrange(2000)}),
            "Namespace": ("v1", {}),
        }[kind]
        yield plain(version, kind, name, None if kind in ("PriorityClass", "Namespace") else home, labels=labels) | body


def _term(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, **({"values": [*values]} if values else {})}]}


def _limit(name, namespace, most, **labels):
    return plain("v1", "ConfigMap", name, namespace, labels=labels) | {"data": {"most": str(most)}}


_PODS, _DEPLOYMENTS = on("pods"), on("deployments", group="apps")
_CONTAINERS = "object.spec.containers + object.spec.?initContainers.orValue([])"
_BY_CONFIG_MAP = {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}}
_FEW = "object.spec.replicas <= int(params.data.most)"
PARAMS = [_limit("limit", "shop", 2), _limit("limit", "play", 4), _limit("x", "default", 4, use="limit")]
PARAMS += [_limit("y", "default", 3, use="limit")]
# Each has a binding, so that the API server runs it too.
FEATURES = [
    policy(
        "variables",
        _PODS,
        {
            "expression": "size(variables.strangers) == 0",
            "messageExpression": "'runs ' + variables.strangers.join(', ')",
        },
        "true || variables.broken",
        variables={
            "broken": "object.spec.nothing == 1",
            "all": _CONTAINERS,
            "strangers": "variables.all.map(c, c.image).filter(image, !image.startsWith('registry.test/'))",
        },
    ),
    policy(
        "quantities",
        _PODS,
        {
            "expression": "object.spec.containers.all(c, quantity(c.resources.limits.cpu).isLessThan(quantity('1.2')))",
            "messageExpression": "object.kind + '/' + object.metadata.name + ' is large'",
        },
    ),
    policy(
        "conditions",
        _PODS,
        {
            "expression": "!object.spec.containers[0].image.endsWith(':0.9.0')",
            "messageExpression": "string(object.nope)",
        },
        "object.spec.serviceAccountName == 'default'",
        conditions=[
            "request.operation == 'CREATE' && oldObject == null",
            "request.kind.kind == 'Pod'",
            "request.namespace != 'play'",
        ],
    ),
    policy(
        "selectors",
        _PODS,
        "has(object.spec.initContainers)",
        match={"namespaceSelector": {"matchLabels": {"env": "prod"}}, "objectSelector": _term("tier", "In", "db")},
    ),
    policy(
        "namespace-object",
        [_PODS, on("configmaps")],
        "object.metadata.labels.team == namespaceObject.metadata.labels.team",
        match={"namespaceSelector": _term("team", "Exists"), "objectSelector": _term("tier", "DoesNotExist")},
        conditions=["object.metadata.?labels.?team.hasValue()"],
    ),
    policy("narrowed", _PODS, "!object.metadata.name.endsWith('7')"),
    policy("param-in-namespace", _DEPLOYMENTS, _FEW, **_BY_CONFIG_MAP),
    policy("params-by-label", _DEPLOYMENTS, _FEW, **_BY_CONFIG_MAP),
    policy("no-param", _DEPLOYMENTS, "object.spec.replicas <= int(params.?data.?most.orValue('4'))", **_BY_CONFIG_MAP),
    policy(
        "addresses", on("services"), "object.spec.?externalIPs.orValue([]).all(a, cidr('10.0.0.0/8').containsIP(a))"
    ),
    policy(
        "urls",
        on("configmaps"),
        "!has(object.data.url) || isURL(object.data.url) && url(object.data.url).getScheme() == 'https'",
    ),
    policy("secret-types", on("secrets"), "object.type == 'Opaque'", failurePolicy="Ignore"),
    policy(
        "other-version",
        on("widgetry", group="example.com", version="v1beta1"),
        "object.apiVersion == 'example.com/v1beta1' && object.spec.sizes.isSorted() && object.spec.sizes.sum() < 7",
    ),
    policy(
        "wildcards",
        on("*", group="*", version="*", operations=["*"], scope="Cluster"),
        "request.resource.resource == 'namespaces' ? request.namespace != object.metadata.name : object.value < 1000",
        match={"objectSelector": _term("tier", "Exists"), "namespaceSelector": _term("tier", "NotIn", "web")},
    ),
    policy(
        "names",
        on("pods", resourceNames=[f"o-{number}" for number in range(40)]),
        "false",
        match={"excludeResourceRules": [on("pods", resourceNames=[f"o-{number}" for number in range(20)])]},
    ),
]
_SCOPES = {
    "narrowed": {
        "matchResources": {
            "namespaceSelector": _term("env", "NotIn", "dev"),
            "objectSelector": _term("tier", "NotIn", "web"),
        }
    },
    "param-in-namespace": {"paramRef": {"name": "limit", "parameterNotFoundAction": "Allow"}},
    "params-by-label": {
        "paramRef": {
            "namespace": "default",
            "selector": {"matchLabels": {"use": "limit"}},
            "parameterNotFoundAction": "Deny",
        }
    },
}
BINDINGS = [bound(name := each["metadata"]["name"], **_SCOPES.get(name, {})) for each in FEATURES]

# Each is true.
FUNCTIONS = r"""
[1, 2, 2].isSorted() && ![2, 1].isSorted() && ['a', 'b'].isSorted()
[1, 2].sum() == 3 && [1.5, 2.0].sum() == 3.5 && [3, 1].min() == 1 && ['a', 'b'].max() == 'b'
[1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2 && ['a'].indexOf('b') == -1
'héllo'.indexOf('l') == 2 && 'héllo'.lastIndexOf('l') == 3 && 'abab'.indexOf('a', 1) == 2 && 'a'.indexOf('') == 0
'a1b22'.find('[0-9]+') == '1' && 'abc'.find('(b)(c)') == 'bc' && 'a'.find('x') == ''
'a1b22c3'.findAll('[0-9]+') == ['1', '22', '3'] && 'a1b2'.findAll('\\d', 1) == ['1'] && 'aab'.findAll('^a') == ['a']
'a1'.findAll('\\d', 0) == [] && 'é1'.findAll('\\pL') == ['é'] && 'ab'.findAll('x*') == ['', '', '']
quantity('1') == quantity('1000m') && quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('1e3') == quantity('1k')
quantity('2Ki').asInteger() == 2048 && !quantity('1500m').isInteger() && quantity('50m').asApproximateFloat() == 0.05
quantity('1k').add(1).sub(quantity('2')).compareTo(quantity('999')) == 0 && quantity('0.1n') == quantity('1n')
sign(quantity('-1')) == -1 && quantity('1m').isLessThan(quantity('+.5'))
!isQuantity('1K') && !isQuantity('') && !isQuantity('1 Mi') && !isQuantity('1Mb')
isQuantity('1E') && isQuantity('1.')
isIP('::1') && !isIP('01.2.3.4') && !isIP('::ffff:1.2.3.4') && !isIP('fe80::1%eth0') && !isIP('1.2.3')
string(ip('2001:DB8::0001')) == '2001:db8::1' && !ip.isCanonical('2001:DB8::1') && ip('::1').family() == 6
ip('127.0.0.2').isLoopback() && ip('0.0.0.0').isUnspecified() && ip('169.254.0.1').isLinkLocalUnicast()
ip('10.0.0.1').isGlobalUnicast() && !ip('255.255.255.255').isGlobalUnicast() && ip('ff02::1').isLinkLocalMulticast()
cidr('10.0.0.0/8').containsIP(ip('10.1.1.1')) && !cidr('10.0.0.0/8').containsIP('::1') && !isCIDR('10.0.0.0')
cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16') && !cidr('10.0.0.0/16').containsCIDR(cidr('10.0.0.0/8'))
cidr('10.1.2.3/8').masked() == cidr('10.0.0.0/8') && cidr('10.1.2.3/8').ip() == ip('10.1.2.3')
cidr('::/0').prefixLength() == 0 && !isCIDR('10.0.0.0/33') && string(cidr('10.1.2.3/8')) == '10.1.2.3/8'
url('https://u:p@A.test:80/a').getHost() == 'A.test:80' && url('https://[::1]:80/').getHostname() == '::1'
url('https://a.test').getPort() == '' && url('/a b').getEscapedPath() == '/a%20b'
url('HTTP://a').getScheme() == 'http'
url('/?k=1&k=2&e').getQuery() == {'k': ['1', '2'], 'e': ['']} && url('https://a.test').getQuery() == {}
!isURL('a.test') && !isURL('https://a:b:c/') && !isURL('') && !isURL('https://a b/')
isURL('mailto:a') && !isURL('/%zz')
semver('1.2.3').isLessThan(semver('1.10.0')) && semver('1.0.0').isGreaterThan(semver('1.0.0-rc.1'))
semver('1.0.0-2').compareTo(semver('1.0.0-10')) == -1 && semver('1.0.0+a') == semver('1.0.0+b')
!isSemver('v1.0.0') && isSemver('v1.0', true) && semver('v01.2', true).minor() == 2 && semver('1.2.3').patch() == 3
sets.contains([1, 2], [2]) && sets.intersects([1], [1, 2]) && sets.equivalent([1, 1], [1])
{'a': 1}.all(k, v, k == 'a' && v == 1) && [5].transformList(i, v, i + v) == [5] && [1].existsOne(i, v, v == 1)
{'a': 1}.transformMap(k, v, v + 1) == {'a': 2} && {'a': 1, 'b': 0}.transformMapEntry(k, v, v > 0, {v: k}) == {1: 'a'}
1 < 1.5 && size([1]) >= 1u && '%s %d'.format(['a', 1]) == 'a 1' && 'A b'.lowerAscii().split(' ').join('-') == 'a-b'
!has(oldObject.spec) && oldObject.?spec.?a.orValue(1) == 1 && [?optional.none(), 1] == [1]
optional.unwrap([optional.of(1), optional.none()]) == [1] && [optional.none(), optional.of('')].unwrapOpt() == ['']
format.named('uuid').hasValue() && !format.named('email').hasValue() && format.uri().validate('/') == optional.none()
size(format.named('dns1123Label').value().validate('A').value()) == 1 && format.named('date').value() == format.date()
duration('90m') > duration('1h') && timestamp('2026-01-01T00:00:00Z').getFullYear() == 2026
""".strip().splitlines()

FORMATS = [f"dns{name}{end}" for name in ("1123Label", "1123Subdomain", "1035Label") for end in ("", "Prefix")]
FORMATS += ["qualifiedName", "labelValue", "uri", "uuid", "byte", "date", "datetime"]
TEXTS = ["", "a", "1a", "a-", "-", "a.-", "A_b.c", "a.b", "a..b", "a.test/B", "/a", "a/b/c", "a\n", "é", "aGk=", "aGk"]
TEXTS += ["a" * 64, "a" * 254, "https://a.test/x", "123e4567-E89b-12d3-a456-426614174000", "0" * 32, "0" * 31]
TEXTS += [f"2024-02-29{each}" for each in ("", "T23:59:59.5Z", "t01:00:00+01:00", "T24:00:00Z", "T01:00:00")]
TEXTS += ["2023-02-29", "20240229", "2024-02-29 01:00:00Z"]
