"""The parts of kubernetes-asyncio that we use, without its generated API classes and models.

Its package `__init__` files import all of those, which costs 40 MiB and most of a command's start-up time.
Here they are put off until somebody asks for one, which our own code never does.
"""

# ruff: noqa: E402
import importlib
import importlib.util
import sys
from types import ModuleType
from typing import Any


def _defer(name: str) -> ModuleType:
    spec = importlib.util.find_spec(name)
    assert spec and spec.loader
    package, loader = importlib.util.module_from_spec(spec), spec.loader

    def load_the_rest(attribute: str) -> Any:
        if attribute.startswith("__") and attribute != "__version__":
            raise AttributeError(attribute)
        del package.__dict__["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    package.__dict__["__getattr__"] = load_the_rest
    sys.modules[name] = package
    return package


if "kubernetes_asyncio" not in sys.modules:
    _root = vars(_defer("kubernetes_asyncio"))
    _root["client"] = _defer("kubernetes_asyncio.client")
    _client = vars(_root["client"])
    _client["Configuration"] = importlib.import_module("kubernetes_asyncio.client.configuration").Configuration
    # The kubeconfig loader imports this name for a helper that we do not call.
    _client["ApiClient"] = object
    importlib.import_module("kubernetes_asyncio.config")
    del _client["ApiClient"]

from kubernetes_asyncio.client.configuration import Configuration
from kubernetes_asyncio.client.rest import RESTClientObject
from kubernetes_asyncio.config.incluster_config import load_incluster_config
from kubernetes_asyncio.config.kube_config import load_kube_config, load_kube_config_from_dict

__all__ = [
    "Configuration",
    "RESTClientObject",
    "load_incluster_config",
    "load_kube_config",
    "load_kube_config_from_dict",
]
