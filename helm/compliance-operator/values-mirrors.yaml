# An example for clusters that cannot reach Docker Hub. Name your build of the operator as well:
#   helm install ... --values values-mirrors.yaml --set image.repository=REGISTRY/compliance-operator
scanJob:
  images:
    kubeBench: hub.oepkgs.net/openfuyao/aquasec/kube-bench:v0.15.6
    openSCAP: cr.openfuyao.cn/openfuyao/openscap:1.4.4
