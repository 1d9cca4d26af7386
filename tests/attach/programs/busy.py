"""Three threads that allocate, and print a line for each round."""

import json
import threading


def work(number):
    while True:
        for _ in range(20):
            rows = [{"id": i, "name": str(i) * 9} for i in range(500)]
            assert json.loads(json.dumps(rows)) == rows
        print(f"worker {number}", flush=True)


for other in (1, 2):
    threading.Thread(target=work, args=(other,)).start()
work(0)
