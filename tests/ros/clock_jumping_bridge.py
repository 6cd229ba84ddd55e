"""The bridge node. On SIGUSR1 its system clock steps 3 s ahead, and on the next one back."""

import signal
import time

from prism_bridge.node import main

real_time, steps = time.time, []

if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, lambda *_: steps.append(1))
    time.time = lambda: real_time() + 3 * (len(steps) % 2)
    main()
