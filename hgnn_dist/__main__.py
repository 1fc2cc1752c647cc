import sys

from hgnn_dist.cli import main

sys.exit(main())
