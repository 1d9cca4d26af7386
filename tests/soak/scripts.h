// But for the web application, each prints a line a round, until a file named
// "stop" appears. A round starts threads and a child, and fails if any of them
// does.

#ifndef TESTS_SOAK_SCRIPTS_H_
#define TESTS_SOAK_SCRIPTS_H_

namespace heapsift::test {

inline constexpr char kPythonScript[] = R"(
import collections, json, os, random, re, sqlite3, subprocess, sys, zlib
from concurrent.futures import ThreadPoolExecutor
cache = collections.deque(maxlen=50)
def work(count):
    rows = [{"id": i, "note": "ab " * random.randrange(99)} for i in range(count)]
    text = zlib.decompress(zlib.compress(json.dumps(rows).encode()))
    cache.append(re.findall(r"\d+", text.decode()))
    assert json.loads(text) == rows
    return sqlite3.connect(":memory:").execute("select ?", [count]).fetchone()[0]
while not os.path.exists("stop"):
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(work, [2000] * 16)
        # While the threads are allocating.
        child = os.fork()
        if child == 0:
            blocks = [bytes(1000) for _ in range(5000)]
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        subprocess.run(["true"], check=True)
        assert sum(results) == 32000
    print("round", flush=True)
)";

inline constexpr char kFlaskScript[] = R"(
import collections, flask
app = flask.Flask(__name__)
visits = collections.deque(maxlen=200)
@app.route("/")
def index():
    visits.append([f"visit {i}" for i in range(500)])
    return flask.jsonify(rows=[{"id": i} for i in range(100)])
)";

inline constexpr char kNodeScript[] = R"(
const {execFileSync} = require('child_process');
const {once} = require('events');
const {Worker} = require('worker_threads');
const work = `
  const zlib = require('zlib');
  for (let i = 0; i < 100; i++) {
    const rows = Array.from({length: 500}, (_, id) => ({id, note: 'ab'.repeat(i)}));
    const text = zlib.gunzipSync(zlib.gzipSync(JSON.stringify(rows)));
    require('assert').equal(JSON.parse(text).length, 500);
    require('crypto').createHash('sha256').update(text).digest();
  }`;
(async () => {
  while (!require('fs').existsSync('stop')) {
    const ends = [1, 2, 3].map(() => once(new Worker(work, {eval: true}), 'exit'));
    execFileSync('true');
    eval(work);
    await Promise.all(ends);
    console.log('round');
  }
})();
)";

inline constexpr char kJavaSource[] = R"(
import java.io.*;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.*;
import java.util.zip.*;
public class Soak {
  // Each of these classes takes its memory from malloc.
  static int work() throws IOException {
    var packed = new ByteArrayOutputStream();
    try (var out = new GZIPOutputStream(packed)) {
      out.write(new byte[ByteBuffer.allocateDirect(100000).capacity()]);
    }
    try (var in = new GZIPInputStream(new ByteArrayInputStream(packed.toByteArray()))) {
      return in.readAllBytes().length;
    }
  }
  public static void main(String[] arguments) throws Exception {
    while (!new File("stop").exists()) {
      var pool = Executors.newFixedThreadPool(16);
      var results = new ArrayList<Future<Integer>>();
      for (int i = 0; i < 200; i++) results.add(pool.submit(Soak::work));
      pool.shutdown();
      if (new ProcessBuilder("true").start().waitFor() != 0) throw new Error();
      for (var result : results) if (result.get() != 100000) throw new Error();
      System.gc();
      System.out.println("round");
    }
  }
}
)";

}  // namespace heapsift::test

#endif  // TESTS_SOAK_SCRIPTS_H_
