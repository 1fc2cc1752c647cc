"""Two real Ray nodes on this machine, for tests and benchmarks. It needs Linux and root.

Each host has its own network, processes, host name, /dev/shm and folder `local`, which holds its
TMPDIR and Ray's files. As on Debian, its name means 127.0.1.1. One veth pair joins the nodes, and
another joins the head to a client. No route leads anywhere else. The namespaces have no names, so
they end with this process, however it ends.

    with two_nodes(cores=(0, 1)) as cluster:
        cluster.throttle(12.5e6)
        words = ["train", "cluster.workers=2", f"output.dir={cluster.shared}/run"]
        done = cluster.head.run(hgnn_dist(*words))
        print(done.stdout, cluster.sent())
"""

from .cluster import DASHBOARD, HEAD, SECOND, Cluster, hgnn_dist, two_nodes
from .host import Host, obstacle, process_of

__all__ = [
    "DASHBOARD",
    "HEAD",
    "SECOND",
    "Cluster",
    "Host",
    "hgnn_dist",
    "obstacle",
    "process_of",
    "two_nodes",
]
