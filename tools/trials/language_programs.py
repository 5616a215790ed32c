"""The programs of language_trials. Each can also write its runtime's own profile."""

PYTHON = {
    "judge.py": """import os, sys
def report():
    pass
def end():
    report()
    sys.exit() if os.environ.get("MEMRAY") else os._exit(0)  # it needs an orderly end
""",
    # Neither judge can see Python start, so both begin here. Ours is taken less an empty program's.
    "judged.py": """import atexit, contextlib, json, judge, memray, runpy, sys, tracemalloc
tool, *sys.argv = sys.argv[1:]
# Else the program would replace the table of interned strings that the empty one is charged for.
room = [sys.intern(str(number)) for number in range(200_000)]
def save_traces():
    lines = tracemalloc.take_snapshot().statistics("lineno")
    with open("judged.json", "w") as file:
        json.dump({str(line.traceback[0]): line.size for line in lines}, file)
if tool == "tracemalloc":
    judge.report = save_traces
    tracemalloc.start()
if tool == "memray":
    stack = contextlib.ExitStack()
    tracker = memray.Tracker("lines.bin", trace_python_allocators=True, follow_fork=True,
                             file_format=memray.FileFormat.AGGREGATED_ALLOCATIONS)
    judge.report = atexit.register(stack.close)
    stack.enter_context(tracker)
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
""",
    "memray_lines.py": """import collections, json, memray, pathlib
sizes = collections.Counter()
for path in pathlib.Path().glob("lines.bin*"):
    for record in memray.FileReader(path).get_leaked_allocation_records():
        for _, file, line in record.stack_trace(1):
            sizes[f"{file}:{line}"] += record.size
    path.unlink()
print(json.dumps(sizes))
""",
    "empty.py": """import judge
judge.end()
""",
    "frames.py": """import io, judge, numpy, pandas
random = numpy.random.default_rng(1)
count = 300_000
table = pandas.DataFrame({"user": random.integers(0, 50_000, count), "price": random.random(count)})
table["name"] = table["user"].map("user-{}".format)
again = pandas.read_csv(io.StringIO(table.to_csv()))
totals = again.groupby("name")["price"].agg(["sum", "mean"])
joined = again.join(totals, on="name").sort_values("sum")
records = joined.head(60_000).to_dict("records")
judge.end()
""",
    "trees.py": """import glob, judge, os, parso
paths = sorted(glob.glob(os.path.dirname(os.__file__) + "/*.py"))[:30]
trees = [parso.parse(open(path).read()) for path in paths]
judge.end()
""",
    "shop.py": """import flask, judge
app, pages = flask.Flask(__name__), {}
LIST = app.jinja_env.from_string("{% for row in rows %}<li>{{ row.name }}{% endfor %}")
@app.route("/<int:number>")
def page(number):
    rows = [{"name": f"item {number}.{at}", "price": at / 7} for at in range(100)]
    pages[number] = rows, LIST.render(rows=rows), flask.json.dumps(rows)
    return pages[number][1]
@app.route("/end")
def end():
    judge.report()
    return ""
""",
    "fetch.py": """import http.client, sys, time
def get(path):
    link = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    link.request("GET", path)
    assert link.getresponse().status == 200
for attempt in range(600):
    try:
        get("/0")
        break
    except ConnectionError:
        time.sleep(0.1)
for number in range(int(sys.argv[2])):
    time.sleep(float(sys.argv[3]))
    get(f"/{number}")
get("/end")
""",
}

HOLDERS = {
    "trees.go": """package main
import ("go/parser"; "go/token"; "os"; "path/filepath"; "runtime"; "runtime/pprof")
var kept []interface{}
func main() {
    if os.Getenv("JUDGE") != "" { runtime.MemProfileRate = 4096 }
    paths, _ := filepath.Glob(runtime.GOROOT() + "/src/cmd/compile/internal/*/*.go")
    for round := 0; round < 3; round++ {
        for _, path := range paths {
            tree, _ := parser.ParseFile(token.NewFileSet(), path, nil, 0)
            if round > 0 { kept = append(kept, tree) }
        }
    }
    if os.Getenv("JUDGE") != "" {
        runtime.GC()
        file, _ := os.Create("judged.pb.gz")
        pprof.WriteHeapProfile(file)
    }
}
""",
    "records.js": """const kept = [];
function parse(id) { return JSON.parse(JSON.stringify({id, tags: Array(40).fill("t" + id)})); }
function index(id) { return new Map([[id, "n" + id]]); }
function discard(id) { return JSON.stringify(Array.from({length: 50}, (_, at) => at + id)); }
const steps = [id => kept.push(parse(id)), id => kept.push(index(id)), discard];
for (let id = 0; id < 200000; id++) for (const step of steps) step(id);
process.exit(kept.length ? 0 : 1);
""",
    "Records.java": """import java.lang.management.ManagementFactory;
import java.nio.file.*;
import java.util.*;
import javax.management.ObjectName;
public class Records {
    static class Order { long a, b, c, d, e, f, g, h; Order next; }
    static Order orders;
    static final Map<Integer, String> names = new HashMap<>();
    static volatile Object last;
    static void order() { Order order = new Order(); order.next = orders; orders = order; }
    static void name(int id) { names.put(id, "name " + id); }
    static void discard() { last = new int[200]; }
    public static void main(String[] arguments) throws Exception {
        for (int id = 0; id < 1500000; id++) { order(); discard(); if (id % 5 == 0) name(id); }
        if (System.getenv("JUDGE") != null)
            Files.writeString(Path.of("judged.txt"), (String) ManagementFactory
                .getPlatformMBeanServer().invoke(
                    new ObjectName("com.sun.management:type=DiagnosticCommand"), "gcClassHistogram",
                    new Object[] {null}, new String[] {String[].class.getName()}));
    }
}
""",
}

# Each request keeps 32 KiB, and makes ten times as much garbage.
SERVERS = {
    "leaky.py": """kept = []
def remember():
    kept.append([str(number) * 100 for number in range(100, 192)])
def render():
    return [str(number) * 100 for number in range(100, 999)]
def app(environ, start):
    remember()
    start("200 OK", [])
    return [render()[0].encode()]
""",
    "leaky.go": """package main
import ("bytes"; "net/http"; "os"; "sync")
var kept [][]byte
var last []byte
var lock sync.Mutex
func fill(block []byte) []byte { copy(block, bytes.Repeat([]byte("x"), 8)); return block }
func remember() { for i := 0; i < 32; i++ { kept = append(kept, fill(make([]byte, 1024))) } }
func render() { for i := 0; i < 320; i++ { last = fill(make([]byte, 1024)) } }
func main() {
    http.ListenAndServe("127.0.0.1:" + os.Args[1], http.HandlerFunc(
        func(http.ResponseWriter, *http.Request) {
            lock.Lock()
            defer lock.Unlock()
            remember()
            render()
        }))
}
""",
    "leaky.js": """const kept = [];
let last;
function remember() { for (let i = 0; i < 32; i++) kept.push(new Array(128).fill(i)); }
function render() { for (let i = 0; i < 320; i++) last = new Array(128).fill(i); }
require("http").createServer((request, reply) => { remember(); render(); reply.end(); })
  .listen(process.argv[2], "127.0.0.1");
""",
    "Leaky.java": """import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.ArrayList;
public class Leaky {
    static final ArrayList<byte[]> kept = new ArrayList<>();
    static volatile byte[] last;
    static void remember() { for (int i = 0; i < 32; i++) kept.add(new byte[1024]); }
    static void render() { for (int i = 0; i < 320; i++) last = new byte[1024]; }
    public static void main(String[] arguments) throws Exception {
        var server = HttpServer.create(
            new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 0);
        server.createContext("/", exchange -> {
            remember();
            render();
            exchange.sendResponseHeaders(200, -1);
            exchange.close();
        });
        server.start();
    }
}
""",
}
