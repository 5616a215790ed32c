"""A parent that loads data and forks four workers. With an argument, it calls gc.freeze() first."""

import gc
import os
import sys
import time

rows = [{"id": i, "tags": [i, "a"]} for i in range(300_000)]
if sys.argv[1:]:
    gc.freeze()
for _ in range(4):
    if os.fork() == 0:
        gc.collect()
        time.sleep(1)
        os._exit(0)
for _ in range(4):
    os.wait()
