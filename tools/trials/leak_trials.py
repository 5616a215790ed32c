"""Asks whether real servers leak: as they come, and with a leak planted in three of them."""

import glob
import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common.real_programs import call, free_port, prepared

TRIALS = 10
SECONDS = 90
REQUESTS_PER_SECOND = 25
LEAK_BYTES = 32 << 10  # of each request
GROWTH = "footprint_growth_bytes_per_second"

FILES = {
    "load.py": """import random, socket, sys, time
kind, port, seconds, rate = sys.argv[1], *map(int, sys.argv[2:])
start, served = time.monotonic(), []
for second in range(seconds):  # all at once, so that a busy machine slows the rate less
    time.sleep(max(start + second - time.monotonic(), 0))
    links = [socket.create_connection(("127.0.0.1", port)) for _ in range(rate)]
    for link in links:
        link.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n" if kind == "http" else
                     b"SET k%d %s\\r\\nQUIT\\r\\n" % (random.randrange(200), b"v" * 8000))
    for link in links:
        with link, link.makefile("rb") as reply:
            assert reply.read().startswith((b"HTTP/1.", b"+OK"))
            served.append(time.monotonic() - start)
with open(f"rate-{port}", "w") as file:  # as it came out, in the half that is judged
    print(sum(at > served[-1] / 2 for at in served) / (served[-1] / 2), file=file)
""",
    "leaky_app.py": """import json, os
kept, size = [], int(os.environ["LEAK"])
def app(environ, start):
    if size:
        kept.append(b"x" * size)
    start("200 OK", [])
    return [json.dumps([{"id": i} for i in range(100)]).encode()]
""",
    "server.js": """const kept = [], size = +process.env.LEAK;
require("http").createServer((request, reply) => {
  if (size) kept.push(Buffer.alloc(size, 1));
  reply.end(JSON.stringify(Array.from({length: 100}, (_, id) => ({id}))));
}).listen(process.argv[2], "127.0.0.1");
""",
    "server.go": """package main
import ("bytes"; "encoding/json"; "net/http"; "os"; "strconv"; "sync")
var kept [][]byte
var lock sync.Mutex
func main() {
    size, _ := strconv.Atoi(os.Getenv("LEAK"))
    http.ListenAndServe("127.0.0.1:" + os.Args[1], http.HandlerFunc(
        func(reply http.ResponseWriter, _ *http.Request) {
            lock.Lock()
            defer lock.Unlock()
            if size > 0 { kept = append(kept, bytes.Repeat([]byte("x"), size)) }
            json.NewEncoder(reply).Encode(make([]struct{ Id int }, 100))
        }))
}
""",
    "nginx.conf": """daemon off; worker_processes 2; pid nginx.pid; events {}
http {
    access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
    uwsgi_temp_path t; scgi_temp_path t;
    server { listen 127.0.0.1:PORT; root .; index load.py; }
}
""",
    "query.sql": "select count(*) from pg_class where relpages > 1;\n",
}


def servers(folder: Path) -> dict[str, list[str]]:
    """Each has a port of its own, as they run side by side."""
    ports = [free_port()]
    while len(ports) < 9:
        ports.append(free_port(ports[-1] + 1))
    for name, text in FILES.items():
        (folder / name).write_text(text.replace("PORT", str(ports[0])))
    subprocess.run(["go", "build", "-o", "server", "server.go"], cwd=folder, check=True)

    def served(command: str, kind: str = "http", leak: int = 0) -> list[str]:
        port = ports.pop(0)
        return [command.replace("PORT", str(port)), "--env", f"LEAK={leak}", "--load",
                f"/usr/bin/python3 load.py {kind} {port} {SECONDS} {REQUESTS_PER_SECOND}"]

    found = {"nginx": served(f"/usr/sbin/nginx -e stderr -p {folder} -c nginx.conf"),
             "Redis": served("redis-server --bind 127.0.0.1 --port PORT --save ''", "redis")}
    tools, at = max(glob.glob("/usr/lib/postgresql/*/bin")), f"-h 127.0.0.1 -p {ports.pop(0)}"
    found["PostgreSQL"] = [
        f"{tools}/postgres -D data {at} -k '' -F", "--load",
        f"until {tools}/pg_isready {at}; do sleep 0.5; done; "
        f"{tools}/pgbench {at} -U bench -n -f query.sql -c 2 -R 5 -T {SECONDS} postgres"]
    for name, command in (("gunicorn", "gunicorn -w 2 -b 127.0.0.1:PORT leaky_app:app"),
                          ("Go", "./server PORT"), ("node", "node server.js PORT")):
        found |= {name: served(command), f"{name}, leaking": served(command, leak=LEAK_BYTES)}
    return found


def trial(folder: Path, name: str, words: list[str], count: int) -> bool:
    results, ratios = [], []
    for _ in range(count):
        done = call(folder, "./mapbench", "run", "--once", "--json", *words)
        if done.returncode:
            print(f"{name}: {done.stderr}", flush=True)
            return False
        results += json.loads(done.stdout)["results"]
        if "leaking" in name:
            port = words[-1].split()[-3]
            planted = float((folder / f"rate-{port}").read_text()) * LEAK_BYTES
            ratios.append(results[-1]["metrics"].get(GROWTH, 0) / planted)
    answers = Counter(result["leak"] for result in results)
    text = ", ".join(f"{times} {answer}" for answer, times in answers.most_common())
    if not ratios:
        print(f"{name:18}{text}", flush=True)
        return not answers["yes"]
    print(f"{name:18}{text}; {min(ratios):.2f} to {max(ratios):.2f} of the planted rate",
          flush=True)
    return answers["yes"] == count and all(abs(ratio - 1) <= 0.25 for ratio in ratios)


def main(count: int = TRIALS) -> int:
    with prepared() as (folder, _), ThreadPoolExecutor(9) as pool:
        trials = [pool.submit(trial, folder, name, words, count)
                  for name, words in servers(folder).items()]
        return int(not all(started.result() for started in trials))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
