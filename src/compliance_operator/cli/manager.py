"""Run the scan controller until it is stopped."""

import argparse
import os
from pathlib import Path

import structlog
import yaml
from prometheus_client import CollectorRegistry
from pydantic import ValidationError

from compliance_operator import __version__
from compliance_operator.api.config import CONFIG_KEY, JobSettings, OperatorConfig
from compliance_operator.api.names import GROUP
from compliance_operator.cli.common.cluster import credentials_of, with_cluster
from compliance_operator.cli.common.controller_flags import (
    add_controller_arguments,
    manager_options,
    seconds,
    watch_timing,
)
from compliance_operator.core.errors import CommandError
from compliance_operator.core.importers.rule_library import load_rule_library
from compliance_operator.core.results.failure import ScanProblem
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.logs import configure_logs
from compliance_operator.runtime.manager import manage, system_clock
from compliance_operator.runtime.resources import CONFIG_MAPS, PODS
from compliance_operator.scans.controller import ControllerOptions, ScanController
from compliance_operator.scans.run.lifecycle import SingletonScope
from compliance_operator.scans.run.signing_key import KeyFiles

log = structlog.get_logger()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--operator-config-name", metavar="NAME", help="the immutable ConfigMap of settings (default: built-in ones)")
    add(
        "--singleton-scope",
        choices=[scope.value for scope in SingletonScope],
        default="cluster",
        help="allow one active scan in the cluster, or one for each scanner or benchmark (default: cluster)",
    )
    add("--knowledge-dir", type=Path, metavar="DIR", help="kube-bench cfg/ folders and XCCDF files, for rule text")
    add("--signing-key-file", type=Path, metavar="FILE", help="the Ed25519 key that signs each run")
    add("--public-key-file", type=Path, metavar="FILE", help="sign only if the key matches this published one")
    add(
        "--signing-key-wait",
        type=seconds,
        default="3m",
        metavar="DURATION",
        help="how long after the start a run waits for a key file that is absent (default: 3m)",
    )
    add("--publish-policy-reports", action="store_true", help="publish each latest run as policy reports")
    add("--webhook-url-file", type=Path, metavar="FILE", help="holds a URL to tell of regressions, errors and expiries")
    add_controller_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    configure_logs(arguments.log_format, arguments.log_level)
    try:
        library = load_rule_library(arguments.knowledge_dir) if arguments.knowledge_dir else None
    except ScanProblem as problem:
        raise CommandError(f"--knowledge-dir: {problem.message}") from None
    keys = None
    if arguments.signing_key_file:
        keys = KeyFiles(arguments.signing_key_file, arguments.public_key_file, arguments.signing_key_wait)

    async def serve(client: Client) -> int:
        config = await _read_config(client, arguments.namespace, arguments.operator_config_name)
        options = ControllerOptions(
            namespace=arguments.namespace,
            settings=await _with_builtin_image(client, arguments.namespace, config.scan_job),
            timing=watch_timing(arguments),
            workers=arguments.max_concurrent_reconciles,
            scope=SingletonScope(arguments.singleton_scope),
            keys=keys,
            rule_library=library,
            publish_policy_reports=arguments.publish_policy_reports,
            config=config,
            webhook_url_file=arguments.webhook_url_file,
        )
        log.info("starting", version=__version__, namespace=options.namespace, config=arguments.operator_config_name)
        registry = CollectorRegistry()
        controller = ScanController(client, options, registry, system_clock)
        process = manager_options(arguments, lease_name="compliance-operator", api_group=GROUP)
        return await manage(credentials_of(arguments), client, controller, registry, process)

    try:
        return with_cluster(arguments, serve)
    except OSError as error:
        raise CommandError(f"cannot serve probes or metrics: {error}") from None


async def _with_builtin_image(client: Client, namespace: str, settings: JobSettings) -> JobSettings:
    if settings.images.builtin or not (name := os.environ.get("POD_NAME")):
        return settings
    pods = [pod async for pod in client.items(PODS.within(namespace), fields=f"metadata.name={name}")]
    return settings.with_own_image(pods[0]["spec"]) if pods else settings


async def _read_config(client: Client, namespace: str, name: str | None) -> OperatorConfig:
    if not name:
        return OperatorConfig()
    config_map = await client.get(CONFIG_MAPS.within(namespace), name)
    where = f"the ConfigMap {namespace}/{name}"
    if not config_map or CONFIG_KEY not in config_map.get("data", {}):
        raise CommandError(f"{where} does not exist, or has no {CONFIG_KEY}")
    if not config_map.get("immutable"):
        raise CommandError(f"{where} must be immutable, so that a change of settings is a rollout")
    try:
        return OperatorConfig.model_validate(yaml.safe_load(config_map["data"][CONFIG_KEY]) or {})
    except yaml.YAMLError as error:
        raise CommandError(f"{where} is not YAML: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise CommandError(f"{where}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
