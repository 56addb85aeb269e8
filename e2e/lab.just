# The lab and the end-to-end tests; docs/contributing/lab.md explains them.
lab := source_directory() / "lab/lab"
lab_kubeconfig := env("COMPLIANCE_CACHE", "") / "lab/run/kubeconfig"

# Start a real cluster, install, scan, write report.html, and clean up (needs root)
demo:
    @"{{ lab }}" during e2e/demo

# The end-to-end tests: on the lab, or on the throwaway cluster that E2E_KUBECONFIG names
e2e *ARGS:
    @e2e/run-tests -m 'not slow' "$@"

# The end-to-end tests of a cluster that misbehaves, and the others that are too long for CI
lab-faults *ARGS:
    @e2e/run-tests -m slow "$@"

# On a lab with three control planes: apply and undo `fix`, pass the audit, upgrade with kubeadm, and join a node
e2e-fix *ARGS:
    @LAB_CONTROL_PLANES=3 e2e/run-tests e2e/fix/taking_back.py e2e/fix/audit_as_documented.py "$@"

# The scan pod on a node with systemd and cgroup v2, in QEMU (run it as root, with no lab up)
e2e-vm *ARGS:
    @e2e/vm/vm during pytest --verbose --confcutdir e2e/vm e2e/vm/systemd_node.py "$@"

# Install each earlier release on the lab, scan with it, and upgrade it to this checkout (needs the git history)
e2e-upgrade *ARGS:
    @e2e/run-tests e2e/upgrade/from_releases.py "$@"

# The end-to-end tests on a kind cluster, made and deleted for them (needs Docker and kind)
kind-e2e *ARGS:
    @e2e/kind/run -m 'not slow' "$@"

# Time `check node` against kube-bench or oscap, on the lab (run it as root)
bench-node:
    @"{{ lab }}" during python -m bench.check_node

# Start the lab: three kubeadm nodes with the chart installed (needs root)
lab-up:
    @"{{ lab }}" up

# Rebuild the images from this checkout and roll them out on the lab
lab-reload:
    @"{{ lab }}" reload

# Stop the lab
lab-down:
    @"{{ lab }}" down

# Stop the lab and delete its cached builds
lab-clean:
    @"{{ lab }}" clean

# Run a command on a node of the lab: cp-1, worker-1 or worker-2
[no-exit-message]
lab-on NODE *COMMAND:
    @"{{ lab }}" on "$@"

# kubectl, against the lab
[no-cd, no-exit-message]
kubectl *ARGS:
    @KUBECONFIG="{{ lab_kubeconfig }}" exec kubectl "$@"

# helm, against the lab
[no-cd, no-exit-message]
helm *ARGS:
    @KUBECONFIG="{{ lab_kubeconfig }}" exec helm "$@"

# compliance-operator from this checkout, against the lab
[no-cd, no-exit-message]
cli *ARGS:
    @KUBECONFIG="{{ lab_kubeconfig }}" exec compliance-operator "$@"
