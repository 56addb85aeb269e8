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

# In order of preference: real output where the reference data is at hand, then the tests' own fixtures.
recordings() {
  local folder
  for folder in "$REFERENCE_DATA/kube-bench" "$REPOSITORY/tests/fixtures"; do
    [ ! -d "$folder" ] ||
      find "$folder" -regextype posix-extended -regex '.*/(worker|control-plane|cluster)[^/]*\.json' | sort -r
  done
}

build_replay() { # RECORDING...
  local context file number=10
  context=$(new_context kube-bench)
  install -D "$here/replay/kube-bench" "$context/usr/local/bin/kube-bench"
  mkdir -p "$context/opt/kube-bench/cfg"
  for file; do install -D -m 644 "$file" "$context/opt/kube-bench/recordings/$((number++))-${file##*/}"; done
  chmod -R a+rX "$context"
  build "$here/Containerfile" kube-bench "$context"
  archive kube-bench kube-bench-replay
}

build_kube_bench_or_replay() {
  local files
  install_kube_bench
  if [ -d "$SHARE/kube-bench/cfg" ]; then
    cached kube-bench "$(fingerprint "$here/Containerfile" "$SHARE/kube-bench")" build_kube_bench
    return
  fi
  if [ -f "$KUBE_BENCH_REFUSAL" ]; then
    say "\`go install $KUBE_BENCH\` failed (delete $KUBE_BENCH_REFUSAL to ask again):"
    sed 's/^/         /' "$KUBE_BENCH_REFUSAL" >&2
  else
    say "Go is not installed, so kube-bench cannot be."
  fi
  say "CIS scans will REPLAY recorded kube-bench output. They say nothing about this cluster."
  mapfile -t files < <(recordings)
  cached kube-bench "$(fingerprint "$here/Containerfile" "$here/replay" "${files[@]}")" build_replay "${files[@]}"
}
