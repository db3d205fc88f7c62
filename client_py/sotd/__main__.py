import sys

from sotd.cli import main

sys.exit(main())
