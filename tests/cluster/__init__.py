"""A real etcd, API server and controller manager on loopback, with simulated kubelets. It needs no root."""
