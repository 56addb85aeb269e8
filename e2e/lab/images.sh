# Builds the nodes' root file system and every image, into archives under $SHARE/images.
# A build is repeated only when the files that it reads have changed.

buildah() {
  BUILDAH_ISOLATION=chroot command buildah --root "$LAB/store" --runroot "$LAB/store-run" "$@"
}

fingerprint() { # FILE_OR_FOLDER...
  find -L "$@" -name __pycache__ -prune -o -type f -print0 | sort -z | xargs -0 cksum | cksum
}

cached() { # NAME FINGERPRINT COMMAND...
  local stamp=$LAB/built/$1
  [ "$(cat "$stamp" 2>/dev/null)" != "$2" ] || return 0
  say "Building $1"
  rm -f "$stamp"
  logged "building-$1" "${@:3}"
  echo "$2" >"$stamp"
}

build() { # CONTAINERFILE TARGET CONTEXT [BUILDAH_FLAG...]
  buildah bud --layers --pull-never --file "$1" --target "$2" --tag "localhost/$2" "${@:4}" "$3"
}

# Saves an image under a tag made from its ID, so that a new build is a rollout, and records that name.
archive() { # TARGET [NAME]
  local id name
  id=$(buildah images --quiet "localhost/$1:latest")
  name=localhost/${2:-$1}:$id
  rm -f "$SHARE/images/$1.tar"
  buildah push --quiet "localhost/$1" "docker-archive:$SHARE/images/$1.tar:$name"
  echo "$name" >"$SHARE/images/$1.name"
}

image_name() { cat "$SHARE/images/$1.name"; }

new_context() { # NAME
  rm -rf "$LAB/contexts/$1"
  mkdir -p "$LAB/contexts/$1"
  echo "$LAB/contexts/$1"
}

build_debian() {
  local root container
  root=$(new_context debian)
  mmdebstrap --variant=minbase --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
    --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' trixie "$root" http://deb.debian.org/debian
  install "$here/add-packages" "$root/usr/local/sbin/"
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$root" /
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin "$container"
  buildah commit --quiet --rm "$container" localhost/debian
  rm -rf --one-file-system "$root"
}

build_kubernetes() {
  local context container target
  context=$(new_context kubernetes)
  cp "$TOOLS"/kube{let,adm,ctl,-proxy,-apiserver,-controller-manager,-scheduler} "$context"
  for target in node kube-proxy control-plane; do build "$here/Containerfile" $target "$context"; done
  archive kube-proxy
  archive control-plane
  container=$(buildah from --pull-never localhost/node)
  rm -rf --one-file-system "$LAB/rootfs" "$context"
  cp -a "$(buildah mount "$container")" "$LAB/rootfs"
  buildah rm "$container"
}

build_operator() { # [SOURCE_FOLDER ARCHIVE]
  local source=${1:-$REPOSITORY} name=${2:-operator} bundle=${PIP_CERT:-${SSL_CERT_FILE:-}}
  build "$here/Containerfile" python "$(new_context python)"
  build "$source/Containerfile" operator "$source" --build-arg BASE_IMAGE=localhost/python \
    ${bundle:+--secret "id=ca-bundle,src=$bundle"}
  buildah tag localhost/operator "localhost/$name"
  archive "$name" compliance-operator
}

build_openscap() { # NAME CONTENT
  local context
  context=$(new_context openscap)
  install -D "$2" "$context/scap-content/scap-rule.xml"
  build "$REPOSITORY/Containerfile" openscap "$context" --build-arg OPENSCAP_BASE_IMAGE=localhost/debian
  archive openscap "$1"
  install -m 644 "$2" "$SHARE/scap-rule.xml"
}

build_scanners() {
  local name=openscap-stig content=$REFERENCE_DATA/stig-content/derived-Kubernetes_V2R4_SCAP_1-3.xml
  [ -f "$content" ] || name=openscap-sample content=$REPOSITORY/e2e/content/sample-data-stream.xml
  cached openscap "$(fingerprint "$REPOSITORY/Containerfile" "$content")" build_openscap $name "$content"
  build_kube_bench_if_given
}

build_images() {
  local builds=() pid failed=0
  mkdir -p "$SHARE/images" "$LAB/built"
  cached debian "$(fingerprint "$here/add-packages")" build_debian
  # A running cluster has the root file system mounted.
  if ! cluster_is_up; then
    cached kubernetes "$(fingerprint "$here/Containerfile" "$TOOLS/kubeadm")" build_kubernetes &
    builds+=($!)
  fi
  cached operator "$(cd "$REPOSITORY" && fingerprint Containerfile pyproject.toml constraints.txt hack/install_*.py src)" \
    build_operator &
  builds+=($!)
  build_scanners &
  builds+=($!)
  for pid in "${builds[@]}"; do wait "$pid" || failed=1; done
  return $failed
}
