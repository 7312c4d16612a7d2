"""HTCondor's real clients without its daemons: `condor.py QUEUE_FILE submit|start|hold ARGUMENT...`.

`submit` is condor_submit, whose jobs go to QUEUE_FILE for `condor_q -jobads`. `start` runs each job that is there, as
a node would, and `hold TEXT` holds those that mention TEXT.
"""

import fcntl
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path


def parse(text):
    ads = (dict(re.findall(r"^(\w+)=(.*)", block, re.MULTILINE)) for block in text.split("\n\n"))
    return [ad for ad in ads if ad]


def submit(ads, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        real = Path(os.environ["WQTOP_HTCONDOR"], "bin/condor_submit")
        subprocess.run([real, "-dry-run", f"{folder}/ads", *arguments], check=True, stdout=subprocess.DEVNULL)
        new = parse(Path(folder, "ads").read_text())
    Path(new[0]["UserLog"].strip('"')).touch()  # a factory ends without it
    cluster = len(ads) + 1
    # The schedd would number them, name their owner, and give each what the first has.
    ads += [new[0] | ad | {"ClusterId": str(cluster), "Owner": f'"{os.environ["LOGNAME"]}"'} for ad in new]
    print(f"{len(new)} job(s) submitted to cluster {cluster}.")


def hold(ads, text):
    for ad in ads:
        if text in ad.get("Args", ""):
            ad |= {"JobStatus": "5", "HoldReason": '"via condor_hold"', "HoldReasonCode": "1"}


def start(ads):
    for ad in (ad for ad in ads if ad["JobStatus"] == "1" and "Args" in ad):
        slot = {"Cpus": ad["RequestCpus"], "Memory": ad["RequestMemory"], "Disk/1024": int(ad["RequestDisk"]) // 1024}
        arguments = re.sub(r"\$\$\(\[TARGET\.(.*?)\]\)", lambda use, slot=slot: str(slot[use[1]]), ad["Args"])
        command = [ad["Cmd"].strip('"'), *shlex.split(arguments)[0].split()]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.Popen(command, cwd=ad["Iwd"].strip('"'), **quiet)
        ad["JobStatus"] = "2"


def main():
    queue, action, *arguments = sys.argv[1:]
    with Path(queue).open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        ads = parse(file.read())
        {"submit": submit, "hold": hold, "start": start}[action](ads, *arguments)
        file.seek(0)
        file.writelines("".join(f"{name}={value}\n" for name, value in ad.items()) + "\n" for ad in ads)
        file.truncate()


if __name__ == "__main__":
    main()
