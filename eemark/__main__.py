"""`python -m eemark`."""

import sys

from eemark.cli.main import main

sys.exit(main())
