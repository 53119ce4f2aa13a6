"""End-to-end benchmarks for docs/performance.md. Usage: measure.py [batch] [concurrency] [commands] [build]

Requires pydantic, and `cargo build --release --bin guard` for all but the last.
"""

import asyncio
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from commands import measure_commands
from processes import measure_command

ROOT = Path(__file__).resolve().parents[2]
GUARD = ROOT / "target/release/guard"
PYDANTIC_BATCH = Path(__file__).with_name("pydantic_batch.py")


def measure_batch(work_dir: Path) -> None:
    for row_count in (100_000, 1_000_000):
        with (work_dir / "in.jsonl").open("w") as file:
            for row in range(row_count):
                items = [{"title": f"Send draft {row + n} to the supplier", "priority": "low"} for n in range(row % 7)]
                digest = {"version": 1, "summary": "The budget is due on Friday.", "items": items}
                text = json.dumps({**digest, "confidence": 1.7 if row % 20 == 0 else 0.85})
                file.write(json.dumps({"id": f"row-{row}", "text": text}) + "\n")
        own_runs, peer_runs = [], []
        for _ in range(3):
            own_runs.append(measure_command(GUARD, "batch", "digest", work_dir / "in.jsonl", "--out", work_dir / "a"))
            peer_runs.append(measure_command(sys.executable, PYDANTIC_BATCH, work_dir / "in.jsonl", work_dir / "b"))
            for directory in "ab":
                with (work_dir / directory / "failed.jsonl").open() as failed:
                    assert sum(1 for _ in failed) == row_count // 20
                shutil.rmtree(work_dir / directory)
        (seconds, megabytes), peer_seconds = min(own_runs), min(peer_runs)[0]
        print(
            f"{row_count} stored replies: {seconds:.2f} s and {megabytes} MB; "
            f"pydantic {peer_seconds:.2f} s; {peer_seconds / seconds:.1f}x"
        )


async def measure_concurrency(work_dir: Path) -> None:
    row_count, reply = 6400, json.dumps({"city": "Oslo", "unit": "celsius"})
    body = json.dumps({"choices": [{"message": {"content": reply}, "finish_reason": "stop"}]})

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while await reader.read(1):
            headers = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(headers.split(b"content-length: ")[1].split()[0]))
            await asyncio.sleep(0.1)
            writer.write(f"HTTP/1.1 200 OK\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    os.environ.update(OPENAI_BASE_URL=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", OPENAI_API_KEY="")
    (work_dir / "ask.jsonl").write_text('{"input": "Oslo?"}\n' * row_count)
    options = ("--out", work_dir / "c", "--model", "openai/m", "--concurrency", 64)
    seconds, _ = await asyncio.to_thread(measure_command, GUARD, "batch", "weather", work_dir / "ask.jsonl", *options)
    assert len((work_dir / "c/passed.jsonl").read_text().splitlines()) == row_count
    throughput = row_count / seconds
    print(f"concurrency 64 at 100 ms per call: {throughput:.0f} rows per second, {throughput / 6.4:.0f}% of 640")


LLM_OUTPUT_TEMPLATE = (
    # As a dependency from a registry or git is: Cargo compiles only those from a path incrementally.
    f'llm-output = {{ path = "{ROOT}/guard-core" }}\n[profile.dev.package."*"]\nincremental = false',
    "llm_output::LlmOutput",
    "",
    "llm({})",
    "{}::parse(&text).is_ok()",
)
PEER_TEMPLATE = (
    (
        'serde = { version = "1", features = ["derive"] }\nserde_json = "1"\nschemars = "1"\n'
        'garde = { version = "0.23", features = ["derive"] }'
    ),
    "serde::Serialize, serde::Deserialize, schemars::JsonSchema, garde::Validate",
    "#[garde(allow_unvalidated)]",
    "garde({})",
    "serde_json::from_str::<{}>(&text).is_ok_and(|value| garde::Validate::validate(&value).is_ok())",
)


def measure_build(work_dir: Path) -> None:
    templates = {"llm-output": LLM_OUTPUT_TEMPLATE, "peers": PEER_TEMPLATE}
    for name, (dependencies, derives, attribute, rule, parse) in templates.items():
        schema = "{}::output_schema()" if name == "llm-output" else "schemars::schema_for!({})"
        source = "#![allow(unused)]\n" + ("use llm_output::LlmOutput as _;\n" if name == "llm-output" else "")
        for n in range(100):
            length, bounds = rule.format(f"length(max = {n + 5})"), rule.format(f"range(max = {n + 5})")
            fields = f"#[{length}] name{n}: String, #[{bounds}] count{n}: u32, note: Option<String>, tags: Vec<String>"
            child = f"child: Option<Box<T{n - 1}>>" if n % 4 else "flag: bool"
            source += f"#[derive({derives})] {attribute} struct T{n} {{ {fields}, score: f64, {child} }}\n"
        uses = "".join(
            f'println!("{{}} {{:?}}", {parse.format(f"T{n}")}, {schema.format(f"T{n}")});\n' for n in range(3, 100, 4)
        )
        source += f"fn main() {{ let text = std::env::args().collect::<String>();\n{uses}}}\n"
        crate = work_dir / name
        (crate / "src").mkdir(parents=True)
        (crate / "Cargo.toml").write_text(f'[package]\nname = "m"\nedition = "2024"\n[dependencies]\n{dependencies}\n')
        (crate / "src/main.rs").write_text(source)
        measure_command("cargo", "fetch", "--quiet", cwd=crate)
        clean_seconds, _ = measure_command("cargo", "build", "--quiet", cwd=crate)
        (crate / "src/main.rs").write_text(source.replace("max = 50)", "max = 51)"))
        incremental_seconds, _ = measure_command("cargo", "build", "--quiet", cwd=crate)
        print(f"100 types, {name}: clean build {clean_seconds:.1f} s, after one edit {incremental_seconds:.1f} s")


def main() -> None:
    selected = sys.argv[1:] or ["batch", "concurrency", "commands", "build"]
    with tempfile.TemporaryDirectory() as work_dir:
        if "batch" in selected:
            measure_batch(Path(work_dir))
        if "concurrency" in selected:
            asyncio.run(measure_concurrency(Path(work_dir)))
        if "commands" in selected:
            measure_commands(GUARD, Path(work_dir))
        if "build" in selected:
            measure_build(Path(work_dir))


if __name__ == "__main__":
    main()
