"""`make bench`: every benchmark in turn, or those named."""

import subprocess
import sys

for name in sys.argv[1:] or ("validation", "build", "preload", "commands", "apply", "boot"):
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"bench.{name}"], check=True)
