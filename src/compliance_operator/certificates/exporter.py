"""When a Secret's certificate expires, according to x509-certificate-exporter's series in Prometheus."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

import aiohttp

_SECONDS = 10
_LARGEST_ANSWER = 4 * 2**20


class ExporterError(Exception):
    """The message leaves out the URL, which may hold a password."""


@dataclass(frozen=True)
class Exporter:
    prometheus_url: str
    metric: str
    namespace_label: str
    secret_label: str
    cluster_label: str
    own_cluster: str

    async def expiries(self, cluster: str) -> dict[str, datetime]:
        """By namespace/name. A chain has a series for each certificate, and the first to expire counts."""
        if not self.prometheus_url:
            raise ExporterError("no Prometheus is configured")
        query = f"min by ({self.namespace_label}, {self.secret_label}) ({self._series(cluster)}) > 0"
        try:
            expiries = {}
            for series in json.loads(await self._ask(query))["data"]["result"]:
                labels, (_, seconds) = series["metric"], series["value"]
                key = f"{labels.get(self.namespace_label)}/{labels.get(self.secret_label)}"
                expiries[key] = datetime.fromtimestamp(int(float(seconds)), UTC)
            return expiries
        except aiohttp.ClientResponseError as error:
            raise ExporterError(f"Prometheus answered HTTP {error.status}") from None
        except (aiohttp.ClientError, TimeoutError):
            raise ExporterError("Prometheus cannot be reached") from None
        except (ValueError, LookupError, TypeError, OverflowError, OSError):
            raise ExporterError("Prometheus's answer is not a list of times") from None

    def _series(self, cluster: str) -> str:
        """Series with no cluster label are our own cluster's, never a member's."""
        if not self.cluster_label:
            if cluster != self.own_cluster:
                raise ExporterError("no cluster label is configured")
            return self.metric
        labelled = f"{self.metric}{{{self.cluster_label}={json.dumps(cluster)}}}"
        return f'{labelled} or {self.metric}{{{self.cluster_label}=""}}' if cluster == self.own_cluster else labelled

    async def _ask(self, query: str) -> bytearray:
        url, answer = f"{self.prometheus_url.rstrip('/')}/api/v1/query", bytearray()
        timeout = aiohttp.ClientTimeout(total=_SECONDS)
        async with aiohttp.request("GET", url, params={"query": query}, timeout=timeout) as response:
            response.raise_for_status()
            async for chunk in response.content.iter_any():
                answer += chunk
                if len(answer) > _LARGEST_ANSWER:
                    raise ExporterError(f"Prometheus's answer is over {_LARGEST_ANSWER // 2**20} MiB")
        return answer
