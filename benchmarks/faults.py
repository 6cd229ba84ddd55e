"""The fault matrix in real time on the emulator: the time to rest, and the change in the tools' distance."""

import tempfile
from pathlib import Path

from cell import Cell, Swayer
from fault_matrix import FAULTS, recover, suffer
from harness import Lab


def main() -> None:
    with tempfile.TemporaryDirectory() as logs, Lab(Path(logs), domain=91) as lab:
        cell = Cell(lab)
        cell.start_bridge()
        swayer = Swayer(cell)
        for name, fault in FAULTS.items():
            seconds, change = suffer(cell, swayer, fault)
            print(f"| {name} | {seconds:.2f} s | {1e3 * change:.1f} mm |", flush=True)
            recover(cell, name)
            if fault.reason is None:
                lab.processes["bridge"].wait()
                cell.start_bridge()


if __name__ == "__main__":
    main()
