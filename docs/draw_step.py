"""Draws the median graph replay of a trace as SVG: draw_step.py trace.json > step.svg"""

import json
import sys
from html import escape
from pathlib import Path

LEFT, WIDTH, ROW = 190, 660, 22

events = json.loads(Path(sys.argv[1]).read_text())
replays = sorted((it["dur"], it["ts"]) for it in events if it.get("cat") == "graph")
duration, start = replays[len(replays) // 2]
end = start + 1.01 * duration  # With the download that follows.

# A row for each name, with the host's waits first.
rows: dict[str, list[tuple[float, float]]] = {}
for event in sorted(events, key=lambda it: (it["pid"], it.get("ts", 0))):
    is_work = event["ph"] == "X" and event["cat"] != "graph"
    if is_work and event["ts"] < end and event["ts"] + event["dur"] > start:
        name = event["name"] if event["pid"] else f"host: {event['name']}"
        span = max(event["ts"], start), min(event["ts"] + event["dur"], end)
        rows.setdefault(name, []).append(span)

scale, bottom = WIDTH / (end - start), ROW * len(rows) + 8
size = f'width="{LEFT + WIDTH + 20}" height="{bottom + 24}"'
print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">')
print(f'<rect {size} fill="white"/>')
for millisecond in range(int((end - start) / 1000) + 1):
    x = LEFT + round(millisecond * 1000 * scale)
    print(f'<path d="M{x} 4V{bottom}" stroke="#ddd"/>')
    print(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{millisecond} ms</text>')
for number, (name, spans) in enumerate(rows.items()):
    y, colour = 8 + number * ROW, "#999" if name.startswith("host: ") else "#2a6fb0"
    print(f'<text x="{LEFT - 10}" y="{y + 12}" text-anchor="end">{escape(name)}</text>')
    for first, last in spans:
        place = f'x="{LEFT + (first - start) * scale:.1f}" y="{y}"'
        width = max((last - first) * scale, 1)
        print(f'<rect {place} width="{width:.1f}" height="16" fill="{colour}"/>')
print("</svg>")
