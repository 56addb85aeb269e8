"""The flags that every controller's process takes."""

import argparse
import os

from compliance_operator.api.crds import CUSTOM_RESOURCES
from compliance_operator.cli.common.cluster import add_cluster_arguments
from compliance_operator.cli.common.dates import duration
from compliance_operator.runtime.endpoints import Address
from compliance_operator.runtime.informer import WatchTiming
from compliance_operator.runtime.manager import ManagerOptions


def add_controller_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--namespace",
        metavar="NAME",
        default=os.environ.get("POD_NAMESPACE", "compliance-operator-system"),
        help="the operator's own namespace (default: POD_NAMESPACE, or compliance-operator-system)",
    )
    add("--leader-elect", action="store_true", help="work only while holding the Lease, so that replicas can stand by")
    add(
        "--max-concurrent-reconciles",
        type=count,
        default=1,
        metavar="N",
        help="how many objects are reconciled at once (default: 1)",
    )
    for flag, default, serves in (
        ("--metrics-bind-address", ":8080", "/metrics"),
        ("--health-probe-bind-address", ":8081", "/healthz and /readyz"),
    ):
        add(
            flag,
            type=address,
            default=default,
            metavar="ADDRESS",
            help=f"for {serves}; 0 for none (default: {default})",
        )
    for flag, default, meaning in (
        ("--leader-elect-lease-duration", "15s", "how long a standby waits for a silent leader"),
        ("--watch-timeout", "1m", "how long a watch lasts, and so how long a dead one can go unnoticed"),
        ("--relist-interval", "30m", "how often the caches are listed anew"),
    ):
        add(flag, type=seconds, default=default, metavar="DURATION", help=f"{meaning} (default: {default})")
    add("--log-format", choices=["json", "console"], default="json", help="default: json")
    add("--log-level", choices=["debug", "info", "warning", "error"], default="info", help="default: info")
    add_cluster_arguments(parser)


def manager_options(arguments: argparse.Namespace, lease_name: str, api_group: str) -> ManagerOptions:
    return ManagerOptions(
        namespace=arguments.namespace,
        lease_name=lease_name if arguments.leader_elect else None,
        lease_seconds=arguments.leader_elect_lease_duration,
        health_address=arguments.health_probe_bind_address,
        metrics_address=arguments.metrics_bind_address,
        crds=[resource.definition() for resource in CUSTOM_RESOURCES if resource.group == api_group],
        timing=watch_timing(arguments),
    )


def watch_timing(arguments: argparse.Namespace) -> WatchTiming:
    return WatchTiming(arguments.watch_timeout, arguments.relist_interval)


def count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 64:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to 64")
    return int(text)


def seconds(text: str) -> float:
    return duration(text).total_seconds()


def address(text: str) -> Address | None:
    if text == "0":
        return None
    host, colon, port = text.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not an address such as :8080 or 127.0.0.1:8080")
    return host.strip("[]") or None, int(port)
