"""Times the command line on small and large inputs, with a schema file and a scripted server."""

import csv
import json
import os
import random
import shutil
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from processes import measure_command

SHIPMENT = {
    "type": "object",
    "required": ["code", "city", "weight"],
    "properties": {
        "code": {"type": "string", "pattern": "^S[0-9]+$"},
        "city": {"type": "string", "maxLength": 40},
        "weight": {"type": "number", "minimum": 0},
    },
}
CITIES = ["Bergen", "São Paulo", "杭州", "Cape Town", "乌鲁木齐"]


class ScriptedServer(BaseHTTPRequestHandler):
    """Answers every request with `body`."""

    body = b""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.body)

    def log_message(self, *_: object) -> None:
        pass


def make_reply(count: int, first_number: int = 0) -> str:
    numbers = range(first_number, first_number + count)
    shipments = [{"code": f"S{number}", "city": CITIES[number % 5], "weight": number / 8} for number in numbers]
    return json.dumps({"shipments": shipments}, ensure_ascii=False)


def set_reply(text: str, chunk_length: int) -> None:
    deltas = [{"delta": {"content": text[start : start + chunk_length]}} for start in range(0, len(text), chunk_length)]
    choices = [*deltas, {"delta": {}, "finish_reason": "stop"}]
    ScriptedServer.body = "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices).encode()


def measure_commands(binary: Path, work_dir: Path) -> None:
    schema, data, table, output = (work_dir / name for name in ("schema.json", "data", "rows.csv", "out"))
    shipments = {"type": "array", "items": SHIPMENT}
    schema.write_text(json.dumps({"type": "object", "properties": {"shipments": shipments}}))
    server = ThreadingHTTPServer(("127.0.0.1", 0), ScriptedServer)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ.update(OPENAI_BASE_URL=f"http://127.0.0.1:{server.server_port}", OPENAI_API_KEY="")
    ask: list[object] = ["ask", schema, "Ship w1 w20 w300.", "--model", "openai/m", "--stream"]

    def prepare_check(count: int) -> list[object]:
        data.write_text(make_reply(count))
        return ["check", schema, data]

    def prepare_table(count: int) -> list[object]:
        with table.open("w", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *((row, make_reply(2, row)) for row in range(count))])
        shutil.rmtree(output, ignore_errors=True)
        return ["batch", schema, table, "--out", output]

    def prepare_export(count: int) -> list[object]:
        measure_command(binary, *prepare_table(count))
        return ["export", output, "--format", "csv"]

    def prepare_attachment(kilobytes: int) -> list[object]:
        set_reply(make_reply(1), 100)
        data.write_bytes(b"%PDF-1.7" + random.randbytes(kilobytes * 1000))
        return [*ask, "--attach", data]

    def prepare_examples(count: int) -> list[object]:
        set_reply(make_reply(1), 100)
        inputs = (" ".join(f"w{int(5000 ** random.random())}" for _ in range(12)) for _ in range(count))
        data.write_text("".join(f'{{"input": "{text}", "gold": {make_reply(1)}}}\n' for text in inputs))
        return [*ask, "--examples", data]

    def prepare_events(count: int) -> list[object]:
        set_reply(make_reply(count), 4)
        return [*ask, "--events"]

    cases: list[tuple[str, Callable[[int], list[object]], str, int]] = [
        ("`check`", prepare_check, "items", 100_000),
        ("`batch`, stored replies in CSV", prepare_table, "rows", 200_000),
        ("`export` as CSV", prepare_export, "rows", 200_000),
        ("`ask --attach`", prepare_attachment, "kB", 20_000),
        ("`ask --examples`", prepare_examples, "examples", 100_000),
        ("`ask --events`, in 4-character chunks", prepare_events, "items", 20_000),
    ]
    for name, prepare, unit, large_size in cases:
        cells = [name]
        for size in (10, large_size):
            seconds = min(measure_command(binary, *prepare(size), exit_codes=(0,))[0] for _ in range(2))
            cells.append(f"{size:,} {unit}: {seconds * 1000:.0f} ms")
        print(f"| {' | '.join(cells)} |", flush=True)
