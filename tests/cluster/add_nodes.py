"""Starts a Ray node for each line of input, the head first, and prints the ids of its processes.

`ray start` refuses a second node in the mode that keeps Ray on 127.0.0.1.
"""

import json
import sys

from ray.cluster_utils import Cluster

if __name__ == "__main__":
    cluster = Cluster(shutdown_at_exit=False)
    options = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "include_log_monitor": False}
    head = {"gcs_server_port": int(sys.argv[1]), "include_dashboard": False, "no_monitor": True}
    for number, _ in enumerate(sys.stdin):
        node = cluster.add_node(**options, **({} if number else head))
        started = [info.process.pid for infos in node.all_processes.values() for info in infos]
        print(json.dumps(started), flush=True)
