"""Print the version."""

import argparse

from compliance_operator import __version__


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are none."""


def run(arguments: argparse.Namespace) -> int:
    print(f"compliance-operator {__version__}")
    return 0
