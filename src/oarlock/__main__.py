"""``python -m oarlock``. The command stands above `paddle`, so nothing may import this file."""

import sys

from paddle._command import main

if __name__ == "__main__":
    sys.exit(main())
