"""Logs unlike the corpus, through `scan` with the built-in pack. Beside it, ripgrep has only the 50 patterns."""

import random
import shutil
from collections.abc import Iterator

from benchmarks.bench import MB, Bench, Row
from benchmarks.inputs import PLANTED, sample, sample_lines, write_logs
from benchmarks.tools import PACK, ripgrep, scan

_PHRASES = (
    "训练步骤 {} 已完成\uff0c正在保存检查点",
    "Эпоха {}: ошибка на проверочной выборке уменьшилась",
    "エポック {} の学習が終わりました 🚀",
    "Schritt {}: Größe der Stichprobe geändert",
    "اكتملت الخطوة {} من التدريب",
    "단계 {} ████████▌░░░ 완료",
)


def _non_english(size: int) -> bytes:
    chance = random.Random(0)
    page = "".join(chance.choice(_PHRASES).format(chance.randrange(10**6)) + "\n" for _ in range(10_000)).encode()
    return (page + PLANTED) * (size // len(page))


def rows(bench: Bench) -> Iterator[Row]:
    def row(work: str, texts: list[bytes]) -> Row:
        logs = write_logs(bench, texts)
        ours, peer = scan(logs, PACK), ripgrep(logs)
        shutil.rmtree(logs.folder)
        return Row(f"{work}, `scan`", ours.cpu, "CPU-s", peer.cpu, "ripgrep", peak=ours.peak, peer_peak=peer.peak)

    lines = sample_lines(bench, bench.scaled(20_000))
    yield row(f"{len(lines):,} files of one line", [line if n % 100 else PLANTED for n, line in enumerate(lines)])

    size = bench.scaled(200 * MB)
    flat = sample(bench, size).replace(PLANTED, b"").translate(bytes.maketrans(b"\r\n", b"  "))
    yield row(f"One line of {size / MB:,.0f} MB", [flat + PLANTED])
    yield row(f"{size / MB:,.0f} MB in six languages", [_non_english(size)])
