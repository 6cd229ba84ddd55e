"""python -m prism_bringup.emulator"""

from prism_bringup.emulator.node import main

main()
