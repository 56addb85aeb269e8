# Gives each node cgroups of its own, on hosts with either version, and takes them away again.
CGROUP_ROOT=/sys/fs/cgroup

cgroup_version() { [ "$(stat -f -c %T $CGROUP_ROOT)" = cgroup2fs ] && echo 2 || echo 1; }

make_cgroup() { # FOLDER
  echo "$1" >>"$RUN/cgroups"
  mkdir -p "$1"
}

# Version 1 lets a node nest under the caller, whose limits then still hold.
exec_in_v1_cgroups() { # NAME COMMAND...
  local controllers path parent
  while IFS=: read -r _ controllers path; do
    parent=$CGROUP_ROOT/${controllers#name=}$path
    [ -n "$controllers" ] && [ -d "$parent" ] || continue
    make_cgroup "$parent/$1"
    if [ "$controllers" = cpuset ]; then
      cat "$parent/cpuset.cpus" >"$parent/$1/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$parent/$1/cpuset.mems"
    fi
    echo $BASHPID >"$parent/$1/cgroup.procs"
  done <<<"$(cat /proc/self/cgroup)"
  exec "${@:2}"
}

# Version 2 gives no controllers to the children of a cgroup that has processes, so a node cannot nest there.
exec_in_v2_cgroup() { # NAME COMMAND...
  local controller
  if [ -d /run/systemd/system ]; then
    exec systemd-run --quiet --collect --scope --unit "$1" --property Delegate=yes "${@:2}"
  fi
  for controller in cpu memory pids; do
    grep -qw $controller $CGROUP_ROOT/cgroup.subtree_control ||
      fail "The $controller controller is not enabled in $CGROUP_ROOT/cgroup.subtree_control."
  done
  make_cgroup "$CGROUP_ROOT/$1"
  echo $BASHPID >"$CGROUP_ROOT/$1/cgroup.procs"
  exec "${@:2}"
}

exec_in_cgroups() { # NAME COMMAND...
  if [ "$(cgroup_version)" = 2 ]; then exec_in_v2_cgroup "$@"; else exec_in_v1_cgroups "$@"; fi
}

# Inside a node's cgroup namespace: mounts its cgroups as the host has them.
mount_cgroups() { # FOLDER
  local controllers folder controller
  if [ "$(cgroup_version)" = 2 ]; then
    mount -t cgroup2 cgroup2 "$1"
    mkdir "$1/init"
    echo $$ >"$1/init/cgroup.procs"
    return
  fi
  mount -t tmpfs cgroups "$1"
  while IFS=: read -r _ controllers _; do
    folder=${controllers#name=}
    [ -n "$folder" ] && [ -d "$CGROUP_ROOT/$folder" ] || continue
    mkdir "$1/$folder"
    mount -t cgroup -o "${controllers/name=/none,name=}" cgroup "$1/$folder"
    for controller in ${folder//,/ }; do [ -e "$1/$controller" ] || ln -s "$folder" "$1/$controller"; done
  done </proc/self/cgroup
}

# Version 2 only: empties the node's top cgroup, which lets it hand its controllers down to the kubelet.
delegate_controllers() { # HOST_PID_OF_THE_NODE
  local top
  [ "$(cgroup_version)" = 2 ] || return 0
  top=$CGROUP_ROOT$(sed -n 's/^0:://p' "/proc/$1/cgroup")
  echo "$1" >"$top/init/cgroup.procs"
  sed -E 's/(\w+)/+\1/g' "$top/cgroup.controllers" >"$top/cgroup.subtree_control"
}

remove_cgroups() {
  local folder
  [ -f "$RUN/cgroups" ] || return 0
  while read -r folder; do
    [ ! -d "$folder" ] || find "$folder" -depth -type d -exec rmdir {} + 2>/dev/null || return 1
  done <"$RUN/cgroups"
}
