"""Checks, verdicts, scanners and reports. Pure: no asyncio and no Kubernetes client."""
