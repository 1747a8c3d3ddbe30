"""Loading: Census files against folktables, LFWA against Pillow, users' tables against pandas."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import print_table, python
from benchmarks.pools import pool, save
from fairlab.data.builtin.folktables import FIPS
from fairlab.store.places import data_folder

# Each script prints the seconds of its work. Its imports count in neither its time nor its memory.
TIMED = "import time; {}\nstart = time.perf_counter()\n{}\nprint(time.perf_counter() - start)"
PILLOW = """
with tarfile.open({!r}) as archive:
    files = (archive.extractfile(member) for member in archive if member.isfile())
    faces = (Image.open(io.BytesIO(file.read())).crop((61, 61, 189, 189)) for file in files)
    numpy.stack([face.resize((48, 48), Image.Resampling.BILINEAR) for face in faces])
"""


def write_census(data: Path, region: str, rows: int, year: int = 2018) -> Path:
    """A file in the Census Bureau's form: 286 columns, padded codes, letters and empty fields."""
    rng = np.random.default_rng(int(FIPS[region]))

    def codes(low: int, high: int, digits: int = 1, empty: float = 0.0) -> pa.Array:
        spelt = pa.array([f"{code:0{digits}}" for code in range(low, high + 1)])
        return spelt.take(
            pa.array(rng.integers(len(spelt), size=rows), mask=rng.random(rows) < empty)
        )

    columns = {
        "RT": pa.repeat("P", rows),
        "SERIALNO": pa.array([f"{year}HU{row:07}" for row in range(rows)]),
        "SOCP": pa.repeat("1191XX", rows),
        "PWGTP": codes(1, 300, 5),
        "AGEP": codes(0, 94, 2),
        "COW": codes(1, 8, empty=0.05),
        "SCHL": codes(1, 24, 2),
        "MAR": codes(1, 5),
        "OCCP": codes(10, 9830, 4),
        "POBP": codes(1, 554, 3),
        "RELP" if year < 2019 else "RELSHIPP": codes(0, 17, 2),
        "WKHP": codes(1, 99, 2, empty=0.4),
        "SEX": codes(1, 2),
        "RAC1P": codes(1, 9),
        "PINCP": pa.array(rng.integers(120_000, size=rows)),
        **{f"PWGTP{index}": codes(0, 300, 5) for index in range(1, 81)},
    }
    columns |= {f"F{index}": codes(0, 2, empty=0.2) for index in range(286 - len(columns))}
    path = data / "folktables" / str(year) / "1-Year" / f"psam_p{FIPS[region]}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(",".join(columns).encode() + b"\n")
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns), file, options)
    return path


def measure(imports: str, work: str) -> tuple[float, float]:
    done, idle = (python("-c", TIMED.format(imports, job)) for job in (work, "pass"))
    return float(done.output), done.megabytes - idle.megabytes


def versus(name: str, ours: tuple[str, str], theirs: tuple[str, str]) -> list[object]:
    shutil.rmtree(os.environ["FAIRLAB_CACHE"], ignore_errors=True)
    (seconds, memory), (rival, rival_memory) = measure(*ours), measure(*theirs)
    return [name, seconds, rival, rival / seconds, memory, rival_memory]


def first_loads(scratch: Path, archive: Path) -> Iterator[list[object]]:
    regions = list(FIPS)[:10]
    for region in regions:
        write_census(scratch, region, 40_000)
    source = f"ACSDataSource('2018', '1-Year', 'person', {str(scratch / 'folktables')!r})"
    for count in (1, 10):
        yield versus(
            f"Census, {count} x 40,000 rows x 286 columns, against ACSDataSource.get_data",
            (
                "import os, folktables, pyarrow.csv\n"
                "from fairlab.data.builtin.folktables import load\n"
                f"os.environ['FAIRLAB_DATA'] = {str(scratch)!r}",
                f"load(regions={regions[:count]}, max_rows=None)",
            ),
            ("from folktables import ACSDataSource", f"{source}.get_data({regions[:count]})"),
        )
    table = scratch / "table.csv"
    for rows in (20_000, 200_000):
        save(pool(rows, columns=50, sources=100), table)
        yield versus(
            f"A table of {rows:,} rows x 50 columns, against pandas.read_csv, which only parses",
            (
                "import pandas; from fairlab.data.user.table import load",
                f"load({str(table)!r}, 'y', 'group', 'source')",
            ),
            ("import pandas", f"pandas.read_csv({str(table)!r})"),
        )
    if archive.exists():
        yield versus(
            "LFWA at 48 px, against a Pillow loop",
            ("from fairlab.data.builtin.lfwa import load", "load()"),
            ("import io, numpy, tarfile; from PIL import Image", PILLOW.format(str(archive))),
        )


def later_loads() -> Iterator[list[object]]:
    for name in ("adult", "compas", "german", "drugs", "folktables", "lfwa"):
        if (data_folder() / name).is_dir():
            script = f"from fairlab.data.builtin.{name} import load", "load()"
            measure(*script)
            seconds, memory = measure(*script)
            yield [name, 1000 * seconds, memory]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"FAIRLAB_CACHE": f"{scratch}/cache", "FAIRLAB_OFFLINE": "1"}
        print_table(
            "First loads",
            ["Data", "fairlab (s)", "Peer (s)", "Speed-up", "fairlab (MB)", "Peer (MB)"],
            first_loads(Path(scratch), data_folder() / "lfwa" / "lfw.tgz"),
        )
        print_table("Later loads, from the cache", ["Dataset", "Time (ms)", "MB"], later_loads())


if __name__ == "__main__":
    main()
