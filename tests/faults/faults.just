# Every crash point and fault scenario, and the lab's (needs root; --no-lab leaves those out)
[no-exit-message]
faults *ARGS:
    @python -m tests.faults "$@"
