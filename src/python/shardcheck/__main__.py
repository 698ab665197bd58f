import sys

from shardcheck.host import main

sys.exit(main())
