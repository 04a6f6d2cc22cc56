"""Peak memory, as the system reports it."""

import resource
import sys


def peak_megabytes() -> float:
    """Of this process, or of its largest finished child."""
    usage = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    peak = max(used.ru_maxrss for used in usage)
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6
