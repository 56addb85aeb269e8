# Run these through ./dev, which installs what they need.
set positional-arguments
set shell := ["bash", "-euo", "pipefail", "-c"]

import 'e2e/lab.just'
import? 'tests/faults/faults.just'

[private]
default:
    @just --list --unsorted --list-heading $'Usage: ./dev RECIPE\n'

# Install .venv and the tools, and nothing more
setup: programs
    @compliance-operator version

# More processes than cores, because these tests often wait for a server. GOGC halves what starting one costs.

# Lint, types, layers, unit tests, and controller tests against a real API server
test *ARGS: lint programs
    GOGC=400 pytest -m 'not slow' --numprocesses 4 --dist loadgroup "$@"

# The quick tests: no server, no browser, no whole commands, and none of the large inputs
unit *ARGS:
    pytest -m 'not slow and not server' --numprocesses 2 \
        --ignore=tests/{cli,deployment,faults,engine/test_shared_cases.py,engine/test_lost_evidence.py,fixes} \
        --ignore=tests/core/scanners/test_{bad_input,kube_bench_script}.py "$@"

# Chromium, oscap, busybox, pdftotext and promtool, where they are missing
[private]
programs:
    @hack/install_programs.sh >&2

# ruff, strict mypy, import-linter, and vulture for code that nothing calls
lint:
    ruff check .
    ruff format --check .
    mypy
    lint-imports
    vulture

# The scale benchmark, such as `./dev bench --nodes 1000`; it needs Go, to build kwok
bench *ARGS:
    @python -m bench "$@"

# Completing a run with a long history against a short one, such as `./dev bench-completion --nodes 1000`
bench-completion *ARGS:
    @python -m bench.completion "$@"

# `period` and `report --archive` over a long archive against a short one
bench-period *ARGS:
    @python -m bench.period "$@"

# The cluster-wide checks against kubectl and trivy, such as `./dev bench-cluster --pods 10000`
bench-cluster *ARGS:
    @python -m bench.check_cluster "$@"

# What a report in each namespace costs the manager, such as `./dev bench-namespaces --namespaces 1000`
bench-namespaces *ARGS:
    @python -m bench.namespaces "$@"

# `check manifests` against trivy and checkov, and its memory on 10,000 objects
bench-manifests *ARGS:
    @python -m bench.check_manifests "$@"

# What `check manifests` names in each folder, against `check cluster` once it is created on a real API server
[no-cd]
compare-manifests *FOLDERS:
    @PYTHONPATH="{{justfile_directory()}}${PYTHONPATH:+:$PYTHONPATH}" python -m bench.compare_manifests "$@"

# Write the CRDs, docs/fields.md, docs/rules.md and the manifests again, after a change to the models, rules or chart
generate:
    python hack/generate_crds.py
    python hack/generate_field_reference.py
    python hack/generate_rule_reference.py
    python hack/generate_references.py
    python hack/render_manifests.py

# Rewrite the tables of each version's defaults and roles, from hack/defaults/releases.toml. It needs Go.
generate-defaults:
    python -m hack.defaults

# Run a program with .venv and the tools on PATH
[no-cd, no-exit-message]
run *ARGS:
    @"$@"
