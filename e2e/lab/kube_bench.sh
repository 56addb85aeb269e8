# The kube-bench image: the real program where `go install` gives it, otherwise a replay of recorded output.
KUBE_BENCH=github.com/aquasecurity/kube-bench@v0.15.6
KUBE_BENCH_REFUSAL=$COMPLIANCE_CACHE/kube-bench-refusal.txt

# Asks once: a failure is kept in the cache, and stands until someone deletes that file.
install_kube_bench() {
  local output
  [ ! -d "$SHARE/kube-bench/cfg" ] && [ ! -f "$KUBE_BENCH_REFUSAL" ] && command -v go >/dev/null || return 0
  say "go install $KUBE_BENCH"
  if output=$(cd / && GOBIN=$SHARE/kube-bench go install $KUBE_BENCH 2>&1); then
    cp -r --no-preserve=mode "$(go env GOMODCACHE)/$KUBE_BENCH/cfg" "$SHARE/kube-bench/"
  else
    tail -n 5 <<<"$output" >"$KUBE_BENCH_REFUSAL"
  fi
}

build_kube_bench() {
  local context
  context=$(new_context kube-bench)
  install -D -t "$context/usr/local/bin" "$SHARE/kube-bench/kube-bench" "$TOOLS/kubectl"
  mkdir -p "$context/opt/kube-bench"
  cp -r "$SHARE/kube-bench/cfg" "$context/opt/kube-bench/"
  chmod -R a+rX "$context"
  build "$here/Containerfile" kube-bench "$context"
  archive kube-bench
}

build_replay() { # FOLDER_OF_RECORDINGS
  local context
  context=$(new_context kube-bench)
  install -D "$here/replay/kube-bench" "$context/usr/local/bin/kube-bench"
  mkdir -p "$context/opt/kube-bench/cfg"
  cp -r "$1" "$context/opt/kube-bench/recordings"
  chmod -R a+rX "$context"
  build "$here/Containerfile" kube-bench "$context"
  archive kube-bench kube-bench-replay
}

build_kube_bench_or_replay() {
  local recordings
  install_kube_bench
  if [ -d "$SHARE/kube-bench/cfg" ]; then
    cached kube-bench "$(fingerprint "$here/Containerfile" "$SHARE/kube-bench")" build_kube_bench
    return
  fi
  if [ -f "$KUBE_BENCH_REFUSAL" ]; then
    say "\`go install $KUBE_BENCH\` failed when it was tried (delete $KUBE_BENCH_REFUSAL to ask again):"
    sed 's/^/         /' "$KUBE_BENCH_REFUSAL" >&2
  else
    say "Go is not installed, so kube-bench cannot be."
  fi
  say "CIS scans will REPLAY recorded kube-bench output. They say nothing about this cluster."
  recordings=$(new_context recordings)
  PYTHONPATH=$REPOSITORY "$REPOSITORY/.venv/bin/python" -B "$here/replay/write_recordings.py" "$REFERENCE_DATA" "$recordings"
  cached kube-bench "$(fingerprint "$here/Containerfile" "$here/replay" "$recordings")" build_replay "$recordings"
}
