"""Programs that stand in for a scheduler's clients. They are alone on the PATH, so the machine's own never run."""

import json
from pathlib import Path

from wqtop.sources.batch.slurm import Row

NOW = 1_700_000_000
SCRIPT = "#!/bin/sh\n# This script was created by sbatch --wrap.\n\nvine_worker -M genome --cores 4 --memory 8000\n"
PENDING = Row(
    JobID="1",
    ArrayJobID="1",
    ArrayTaskID="N/A",
    State="PENDING",
    Reason="Resources",
    Partition="batch",
    SubmitTime=str(NOW),
    StartTime="N/A",
    EndTime="N/A",
    exit_code="0",
    BatchFlag="1",
    BatchHost="n/a",
    tres_alloc="cpu=4,mem=62.50G,node=1,billing=4",
    tres_per_node="N/A",
    Name="wrap",
    WorkDir="/home/user1",
    Command="(null)",
    STDERR="/home/user1/slurm-1.out",
    STDOUT="/home/user1/slurm-1.out",
    UserName="user1",
    RestartCnt="0",
)


def row(number: int = 1, **fields: str) -> Row:
    return PENDING._replace(**{"JobID": str(number), "ArrayJobID": str(number)} | fields)


class Schedulers:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "calls").touch()

    def program(self, name: str, body: str) -> None:
        path = self.folder / name
        path.write_text(f'#!/bin/sh\nPATH=/usr/bin:/bin\ncd {self.folder}\necho {name} "$@" >>calls\n{body}\n')
        path.chmod(0o755)

    def prints(self, name: str, text: str) -> None:
        (self.folder / f"{name}.txt").write_text(text)
        self.program(name, f"exec cat {name}.txt")

    def slurm(self, *rows: Row, script: str = SCRIPT, nodes: str = "batch*|up|16|128000|1:00:00|(null)\n") -> None:
        self.prints("squeue", "".join("\x1f".join(one) + "\x1f\x1e\n" for one in rows))
        self.prints("scontrol", script)
        self.prints("sinfo", nodes)

    def condor(self, *ads: dict[str, object]) -> None:
        usual = {"ClusterId": 7, "JobStatus": 1, "Cmd": "/bin/work_queue_worker", "Args": "-M genome"}
        self.prints("condor_q", json.dumps([usual | {"ProcId": place} | ad for place, ad in enumerate(ads)]))

    def calls(self, name: str = "") -> list[str]:
        return [line for line in (self.folder / "calls").read_text().split("\n") if line and line.startswith(name)]
