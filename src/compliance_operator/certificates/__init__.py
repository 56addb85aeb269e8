"""The KdcCertificate controller: gather a cluster's Ingresses and Secrets, decide in pure functions, apply."""
