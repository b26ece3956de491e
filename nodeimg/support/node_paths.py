"""Places in a node that Python names. node/lib/common.sh has them for the node's own scripts."""

ADDONS = "/user/addons"
PLAN = f"{ADDONS}/plan.json"
WAIT = f"{ADDONS}/bin/wait"
START = f"{ADDONS}/bin/start"
UNITS = "/etc/systemd/system"
INPUTS = "/etc/nodeimg/inputs"
CREATION = "/var/lib/nodeimg/created.json"
